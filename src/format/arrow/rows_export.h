/*
 * Turns typed rows (format/row.h) into Arrow's batches, a column at a time, in pieces that stay in
 * the cache. Each batch has dictionaries of its own.
 */
#ifndef FORMAT_ARROW_ROWS_EXPORT_H
#define FORMAT_ARROW_ROWS_EXPORT_H

#include "format/arrow/fields.h"

/* Set the first group and zero the rest. It is for one thread at a time. */
struct arrow_exporter {
    const struct arrow_fields *fields;
    size_t padding_limit_bytes; /* for what a batch has beneath null lists of fixed size */

    /* Set to an ordered dictionary that got a value which is not in its known order. */
    const struct arrow_field *disordered;

    size_t row_limit; /* if not 0: batches have lately had to end early */
    struct field_builder *builders;
};

/*
 * Makes a batch of one or more rows from the front of `rows`, which take under 2 GiB and are
 * followed by SLACK_BYTES. It ends early where a dictionary's indexes would overflow.
 */
faro_status arrow_rows_export(struct arrow_exporter *exporter, struct bytes *rows,
                              struct ArrowArray *batch);
void arrow_exporter_free(struct arrow_exporter *exporter);

#endif
