/*
 * The preamble is what stands above an operand's records. In order, that is a byte-order
 * mark, the lines that --skip-lines drops, comments or a "sep=" line, and the header.
 */
#ifndef SOURCE_PREAMBLE_H
#define SOURCE_PREAMBLE_H

#include "source/source.h"

static inline struct bytes preamble_comments(const struct preamble *preamble)
{
    return (struct bytes){preamble->text.data + preamble->mark_bytes,
                          preamble->size - preamble->header_bytes - preamble->mark_bytes};
}

static inline struct bytes preamble_header(const struct preamble *preamble)
{
    return (struct bytes){preamble->text.data + preamble->size - preamble->header_bytes,
                          preamble->header_bytes};
}

/*
 * Consumes the preamble of a source that has just been opened. `undecided` is the source's input
 * while that has not yet detected its dialect, and else NULL.
 */
faro_status preamble_read(struct source *source, const struct worker *worker,
                          struct input *undecided, struct preamble *preamble);
/* For a later operand: fails if its columns differ from the first's; warns if its comments do. */
faro_status preamble_check(const struct source *source, const struct preamble *preamble);

/* Appends comment lines to `moved`, but for a VCF's #CHROM line, which the input has already. */
faro_status preamble_move_comments(const struct input *input, struct bytes lines,
                                   struct preamble *moved);
/* Puts those below the comments that `preamble` has, and above the line that names the columns. */
faro_status preamble_insert_comments(const struct input *input, struct preamble *preamble,
                                     const struct preamble *moved);

/* Opens operand source->index, and moves past its preamble, which must agree with the input's. */
faro_status input_open_source(const struct input *input, struct worker *worker,
                              struct source *source);

#endif
