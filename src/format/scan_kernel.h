/* The loops that look at every byte of a text format, built once for each kind of processor. */
#ifndef FORMAT_SCAN_KERNEL_H
#define FORMAT_SCAN_KERNEL_H

#include "format/row_check.h"
#include "format/scan.h"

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

const struct scan_kernel *scan_kernel(void);

/* The kernel's `index`, for every format. In FASTA, the chunk's end ends a record. */
void scan_slice(const struct format *format, const struct row_checks *checks, struct bytes chunk,
                struct scan_slice *slice);

/*
 * Fails if a quote in a CSV record never closes, or closes on a later line in mid-field, which is
 * how a lone quote shows when another follows. That quote is *lines below the record's first line.
 * Also fails for FASTA without a name line.
 */
faro_status scan_check_record(const struct format *format, struct bytes record, uint64_t *lines);

/* Whether what follows the last whole record does no harm: blank lines, too few for lines:N. */
bool scan_is_padding(const struct format *format, struct bytes rest);

#endif
