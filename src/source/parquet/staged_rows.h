/*
 * For a row group whose pages do not all fit in memory at once, as with thousands of columns.
 *
 * Some columns at a time are decoded into a *stripe* of partial rows, in a temporary file. Whole
 * rows are then put together from all the stripes, each of which needs only a small buffer.
 */
#ifndef SOURCE_PARQUET_STAGED_ROWS_H
#define SOURCE_PARQUET_STAGED_ROWS_H

#include "format/parquet/rows_read.h"
#include "runtime/worker.h"

/* All zeroes is none. */
struct staged_rows {
    struct region stripes;
    size_t stripe_count;
    size_t row_limit_bytes;
    int fd;
};

/* The rows of a group from `begin` up to its `end`, and the columns of `model`. */
struct staging {
    const struct row_decoder *model;
    const struct column_chunk *chunks;
    uint64_t begin, end;
    size_t memory_bytes;
};

/* Makes no stripes if one column is so large that they would save little. Free it in any case. */
faro_status staged_rows_open(struct staged_rows *staged, struct worker *worker,
                             const struct staging *staging);
void staged_rows_free(struct staged_rows *staged);

/* As a row decoder's. */
faro_status staged_rows_skip(struct staged_rows *staged, uint64_t rows);
faro_status staged_rows_read(struct staged_rows *staged, struct row_output *output);

#endif
