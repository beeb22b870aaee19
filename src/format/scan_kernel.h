/* The loops that look at every byte of a text format, built once for each kind of processor. */
#ifndef FORMAT_SCAN_KERNEL_H
#define FORMAT_SCAN_KERNEL_H

#include "format/row_check.h"

enum quoting {
    QUOTING_POSSIBLE, /* at a field's start, or after a closing quote: a quote here opens */
    QUOTING_NONE,     /* in an unquoted field: a quote here is data */
    QUOTING_OPEN,
    QUOTING_ESCAPED, /* open, and just after an escape */
    QUOTING_STATES,
};

/* The rules of CSV's quotes, a byte at a time. */
static inline enum quoting quoting_after(const struct format *format, enum quoting quoting,
                                         uint8_t byte)
{
    if (quoting == QUOTING_OPEN && byte == '"')
        return QUOTING_POSSIBLE;
    if (quoting == QUOTING_OPEN && byte == format->escape && byte)
        return QUOTING_ESCAPED;
    if (quoting >= QUOTING_OPEN || (quoting == QUOTING_POSSIBLE && byte == '"'))
        return QUOTING_OPEN;
    return byte == format->separator || byte == format->terminator ? QUOTING_POSSIBLE
                                                                   : QUOTING_NONE;
}

/* What a chunk holds, given the state that it starts in. */
struct scan_outcome {
    uint32_t records, cut;
    enum quoting quoting;
};

/* Few and short enough that the records are still in the first cache when their keys are made. */
#define SLICE_RECORDS 1024
#define SLICE_BYTES (16 * KIB)

/* Where some records, and any blank lines among them, start and end. */
struct scan_slice {
    uint32_t count;
    bool irregular;      /* there may be blank lines, or terminators in quotes */
    unsigned suspicions; /* for row_check() */
    uint32_t at[1 + SLICE_RECORDS + 64];
};

struct scan_kernel {
    uint64_t (*count)(struct bytes bytes, uint8_t byte);
    /*
     * Carries `outcome` over the chunk's bytes from `begin`, a multiple of 64, up to `end`. The
     * chunk's first line never counts as blank. Returns how many terminators it passed.
     */
    uint32_t (*tally)(const struct format *format, const uint8_t *chunk, size_t begin, size_t end,
                      struct scan_outcome *outcome);
    /*
     * Fills `slice` from the record that starts at slice->at[0]; with none, if that is not whole.
     * `checks` may be NULL.
     */
    void (*index)(const struct format *format, const struct row_checks *checks, struct bytes chunk,
                  struct scan_slice *slice);
};

extern const struct scan_kernel scan_kernel_portable, scan_kernel_avx2;

#endif
