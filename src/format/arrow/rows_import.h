/*
 * Turns Arrow's batches into typed rows (format/row.h). Any threads may work on one batch at once.
 *
 * It goes in pieces of a few hundred rows, which stay in the cache. The cells of varying size are
 * measured first, which tells where each row starts. Then one column after another is written.
 */
#ifndef FORMAT_ARROW_ROWS_IMPORT_H
#define FORMAT_ARROW_ROWS_IMPORT_H

#include "format/arrow/fields.h"
#include "format/row_output.h"

/* Fails unless the batch has the arrays, buffers and lengths that the fields call for. */
faro_status arrow_batch_check(const struct arrow_fields *fields, const struct ArrowArray *batch);

/* The rest take a batch that has been checked. This guesses the mean size of its rows. */
size_t arrow_batch_row_bytes(const struct arrow_fields *fields, const struct ArrowArray *batch);

/* Adds rows from `first` on, until `output` has enough or is full. A message names the column. */
faro_status arrow_rows_import(const struct arrow_fields *fields, const struct ArrowArray *batch,
                              int64_t first, size_t row_limit_bytes, struct row_output *output);

#endif
