/*
 * Turns the columns of a row group into rows (format/row.h).
 *
 * It works in pieces of a few hundred rows, which stay in the cache. The cells of varying size are
 * found first, which tells where each row starts. Then one column after another is written.
 */
#ifndef FORMAT_PARQUET_ROWS_READ_H
#define FORMAT_PARQUET_ROWS_READ_H

#include "format/parquet/column_read.h"
#include "format/row_output.h"

/* Set the first group and zero the rest. */
struct row_decoder {
    struct page_source *source;
    const struct row_schema *schema; /* the file's */
    const uint32_t *leaves;          /* those that are read, in rising order */
    uint32_t leaf_count;
    size_t row_limit_bytes;
    size_t page_limit_bytes; /* for the pages of all columns together */

    bool is_over_limit; /* of pages: it has stopped, and must be started again */

    struct region memory;
    struct column_decoder *columns;
    size_t piece_rows, fixed_bytes, page_bytes;
};

/* What it needs beside its pages, for so many leaves. */
size_t row_decoder_own_bytes(uint32_t leaf_count);

/* `chunks` are those of all the schema's leaves. */
faro_status row_decoder_start(struct row_decoder *decoder, const struct column_chunk *chunks,
                              uint64_t rows);
/* It may be started again. */
void row_decoder_free(struct row_decoder *decoder);

/* Neither may be asked for more rows than the group has left. A message names the column. */
void row_decoder_skip(struct row_decoder *decoder, uint64_t rows);
faro_status row_decoder_read(struct row_decoder *decoder, struct row_output *output);

#endif
