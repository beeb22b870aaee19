/*
 * What becomes of records on their way out: some of their columns are kept, or typed rows are
 * printed as text, or both in that order. Each record makes exactly one.
 *
 * A conversion is shared between threads. Each of them has a converter.
 */
#ifndef FORMAT_CONVERSION_H
#define FORMAT_CONVERSION_H

#include "format/projection.h"
#include "format/row_text.h"
#include "sort/entry.h"

struct conversion {
    const struct format *from;
    const struct projection *projection; /* either may be NULL */
    const struct row_text *text;
    bool only_checks; /* a batch stays as it is, and is converted only to find its bad records */

    /* For JSON: whether any record has come, and a bit for each column that one has had. */
    _Atomic bool has_begun;
    _Atomic uint64_t found;
};

/* What it makes of some records takes at most about this many times their bytes. */
size_t conversion_growth(const struct conversion *conversion);
/* Fails if there were records, and none had one of the projection's columns. */
faro_status conversion_check_found(const struct conversion *conversion);

struct converter {
    struct conversion *conversion;
    struct record_buffer made; /* by the last call */

    /* Private. */
    struct record_buffer projected;
    struct row_text_space space;
    uint64_t found;
};

struct converter converter_for(struct conversion *conversion, struct budget *budget);
/* Gives back the memory. The converter stays usable. Takes zeroes. */
void converter_free(struct converter *converter);
/* The same, if it holds much more than `bytes`, as it does after an oversize record. */
void converter_trim(struct converter *converter, size_t bytes);

/*
 * All records given here are followed by SLACK_BYTES. A failure's message names no place, and
 * made.count is then how many came before the bad record.
 */

/* Replaces the values of a batch, and leaves it its keys. */
faro_status convert_batch(struct converter *converter, struct records *batch);
/* Each takes records off the front of `rest`, until it has made `bytes` of them or more. */
faro_status convert_bytes(struct converter *converter, struct bytes *rest, size_t bytes);
faro_status convert_selection(struct converter *converter, struct selection *rest, bool with_keys,
                              size_t bytes);

#endif
