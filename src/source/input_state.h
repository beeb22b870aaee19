/* Private to the input and its readers: the state that they have in common. */
#ifndef SOURCE_INPUT_STATE_H
#define SOURCE_INPUT_STATE_H

#include "source/findings.h"
#include "source/preamble.h"
#include "source/rejects.h"

struct input_state {
    struct input_options options;
    struct operand_table *operands, own_operands;
    struct dataset *dataset; /* if it is the only operand; then `range` is the part to read */
    faro_range range;
    char *name;   /* input->name */
    bool borrows; /* the operands, dataset, key, preamble and findings belong to a whole input */
    bool has_datasets;
    size_t frozen_count;     /* so many operands, from the first, must not change any more */
    bool has_header;         /* in files: a dataset says for itself */
    size_t record_bytes;     /* a guess at their usual size */
    unsigned most_open;      /* sources being read side by side */
    size_t reading_bytes;    /* what the decoder or reader of one may hold */
    bool format_is_known;    /* from an option, a name, a manifest or the text */
    bool separator_is_known; /* from an option, a manifest or the text */
    size_t width;            /* the fields of a table's header or first row, or 0 */
    struct row_checks checks;
    struct preamble preamble;
    struct region first;  /* holds the sample */
    struct bytes sample;  /* the first record and, as far as they have been read, the next */
    uint64_t sample_line; /* of its start */
    bool sample_is_file;  /* and no dataset, which was checked when it was written */
    struct findings *findings, own_findings;
    struct rejects rejects;
    _Atomic bool warned_of_comments;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct source *sources; /* the open ones, in the operands' order */
    size_t next_operand;
    _Atomic uint64_t records, bytes; /* of this pass */
    uint64_t pause_bytes;            /* readers stop once `bytes` reaches this, unless it is 0 */
    bool reserve_taken;              /* by a reader with a larger record than usual */
};

/* Opens operand source->index, and moves past its preamble, which must agree with the input's. */
faro_status input_open_source(const struct input *input, struct worker *worker,
                              struct source *source);
/* Opens a source that was restored from a checkpoint, and moves to where it stood. */
faro_status input_reopen_source(const struct input *input, struct worker *worker,
                                struct source *source);
/* Moves a source's count of bytes to the statistics. */
void input_count_bytes(const struct input *input, struct source *source);
/* Unlinks, closes and frees one of `sources`. */
void input_drop(struct input_state *state, struct source *source);

#endif
