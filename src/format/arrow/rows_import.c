#include "format/arrow/rows_import.h"

#include "format/arrow/column_import.h"
#include "format/row.h"

/* Once a piece's rows take this much, it ends. */
#define PIECE_BYTES (256 * KIB)
#define SAMPLES 8
#define SAMPLE_ROWS 8

static faro_status measure(const struct arrow_fields *fields, const struct ArrowArray *batch,
                           int64_t first, size_t count, uint64_t *sizes)
{
    const struct row_schema *schema = fields->schema;
    uint64_t fixed_bytes = ROW_SIZE_BYTES;
    for (uint32_t i = 0; i < schema->leaf_count; i++)
        fixed_bytes += schema->leaves[i].cell_bytes;
    for (size_t i = 0; i < count; i++)
        sizes[i] = fixed_bytes;
    for (uint32_t i = 0; i < schema->variable_count; i++) {
        struct arrow_column column;
        arrow_column_find(&column, fields, batch, schema->variables[i]);
        arrow_column_measure(&column, first, count, sizes);
        TRY(arrow_column_check(fields, &column));
    }
    return FARO_OK;
}

size_t arrow_batch_row_bytes(const struct arrow_fields *fields, const struct ArrowArray *batch)
{
    uint64_t sizes[SAMPLE_ROWS], bytes = 0, rows = 0;
    int64_t step = MAX(batch->length / SAMPLES, SAMPLE_ROWS);
    for (int64_t first = 0; first < batch->length; first += step) {
        size_t count = MIN(batch->length - first, SAMPLE_ROWS);
        (void)measure(fields, batch, first, count, sizes); /* the import will say what is wrong */
        for (size_t i = 0; i < count; i++, rows++)
            bytes += sizes[i];
    }
    return rows ? howmany(bytes, rows) : 1;
}

faro_status arrow_rows_import(const struct arrow_fields *fields, const struct ArrowArray *batch,
                              int64_t first, size_t row_limit_bytes, struct row_output *output)
{
    struct row_piece piece = {.first_row = first, .count = ROW_PIECE_ROWS};
    uint64_t sizes[ROW_PIECE_ROWS];
    for (output->next_row_bytes = 0; output->rows && !output->next_row_bytes;) {
        piece.count = MIN(output->rows, MIN(2 * piece.count, ROW_PIECE_ROWS));
        piece.base = output->at + ROW_SIZE_BYTES;
        TRY(measure(fields, batch, piece.first_row, piece.count, sizes));
        TRY(row_output_lay_out(output, sizes, row_limit_bytes, PIECE_BYTES, &piece.count,
                               piece.starts));
        output->at += piece.starts[piece.count];
        memcpy(piece.at, piece.starts, piece.count * sizeof *piece.at);
        for (uint32_t leaf = 0; leaf < fields->schema->leaf_count; leaf++) {
            struct arrow_column column;
            arrow_column_find(&column, fields, batch, leaf);
            arrow_column_put(&column, &piece);
            TRY(arrow_column_check(fields, &column));
        }
        piece.first_row += (int64_t)piece.count;
        output->rows -= piece.count;
    }
    return FARO_OK;
}
