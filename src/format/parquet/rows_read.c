#include "format/parquet/rows_read.h"

#include "format/row.h"

/* The memory for a piece's cells. The wider the rows, the fewer a piece has. */
#define PIECE_BYTES (512 * KIB)
/* A cell up to this size is copied as one vector, if that stays within its row. */
#define SHORT_CELL_BYTES 16

static const struct row_leaf *leaf_of(const struct row_decoder *decoder, size_t column)
{
    return &decoder->schema->leaves[decoder->leaves[column]];
}

static faro_status blame(const struct row_decoder *decoder, size_t column, faro_status status)
{
    return fail_at(status, "column %s",
                   row_schema_path(decoder->schema, leaf_of(decoder, column)->node).text);
}

size_t row_decoder_own_bytes(uint32_t leaf_count)
{
    return leaf_count * sizeof(struct column_decoder) +
           MIN(PIECE_BYTES, leaf_count * DECODE_COUNT_MAX * sizeof(struct pending_cell));
}

static void find_repeated_nodes(const struct row_schema *schema, const struct row_leaf *leaf,
                                uint8_t *definitions)
{
    for (const struct row_node *node = &schema->nodes[leaf->node]; node->max_repetition;
         node = &schema->nodes[node->parent])
        if (node->repetition == NODE_REPEATED)
            definitions[node->max_repetition] = node->max_definition;
}

/* memory: | columns | the pending cells of each that varies | space for one column's values | */
static faro_status make_columns(struct row_decoder *decoder)
{
    size_t varying = 0, widest = 0;
    decoder->fixed_bytes = ROW_SIZE_BYTES;
    for (size_t i = 0; i < decoder->leaf_count; i++) {
        const struct row_leaf *leaf = leaf_of(decoder, i);
        varying += !leaf->cell_bytes;
        widest = MAX(widest, leaf->width);
        decoder->fixed_bytes += leaf->cell_bytes;
    }
    size_t pending_bytes = varying * sizeof(struct pending_cell);
    size_t rows = CLAMP(PIECE_BYTES / (decoder->fixed_bytes + pending_bytes), 1, DECODE_COUNT_MAX);
    size_t space_at = decoder->leaf_count * sizeof *decoder->columns + rows * pending_bytes;
    size_t space_bytes = MAX(DECODE_COPY_BYTES, MIN(rows * widest, MAX(PIECE_BYTES, widest)));
    struct budget *budget = decoder->source->file.budget;
    TRY(region_reserve(&decoder->memory, budget, space_at + space_bytes));

    decoder->piece_rows = rows;
    decoder->columns = (struct column_decoder *)decoder->memory.data;
    struct pending_cell *cells = (struct pending_cell *)(decoder->columns + decoder->leaf_count);
    for (size_t i = 0; i < decoder->leaf_count; i++) {
        decoder->columns[i] = (struct column_decoder){
            .pages = {decoder->source, .values = {budget, .leaf = leaf_of(decoder, i)}},
            .space = decoder->memory.data + space_at,
            .cells = cells,
            .cell_limit_bytes = decoder->row_limit_bytes};
        find_repeated_nodes(decoder->schema, leaf_of(decoder, i),
                            decoder->columns[i].least_definitions);
        cells += leaf_of(decoder, i)->cell_bytes ? 0 : rows;
    }
    return FARO_OK;
}

void row_decoder_free(struct row_decoder *decoder)
{
    for (size_t i = 0; decoder->columns && i < decoder->leaf_count; i++)
        column_decoder_free(&decoder->columns[i]);
    region_free(&decoder->memory);
    decoder->columns = NULL;
    decoder->page_bytes = 0;
    decoder->is_over_limit = false;
}

faro_status row_decoder_start(struct row_decoder *decoder, const struct column_chunk *chunks,
                              uint64_t rows)
{
    /* Buffers only grow, and the last row group may have had its large pages in other columns. */
    if (decoder->page_bytes > decoder->page_limit_bytes / 4 * 3)
        row_decoder_free(decoder);
    if (!decoder->columns)
        TRY(make_columns(decoder));
    decoder->is_over_limit = false;
    for (size_t i = 0; i < decoder->leaf_count; i++)
        column_decoder_start(&decoder->columns[i], &chunks[decoder->leaves[i]], rows);
    return FARO_OK;
}

void row_decoder_skip(struct row_decoder *decoder, uint64_t rows)
{
    for (size_t i = 0; i < decoder->leaf_count; i++)
        column_decoder_skip(&decoder->columns[i], rows);
}

static size_t held_bytes(const struct column_decoder *column)
{
    return page_cursor_bytes(&column->pages) + MIN(column->elements.size, 2 * DECODE_COPY_BYTES);
}

/* Lowers *count to what every column has ready. */
static faro_status prepare(struct row_decoder *decoder, size_t *count)
{
    /* Cells that are left over go first, so that the columns fall into step again. */
    for (size_t i = 0; i < decoder->leaf_count; i++)
        *count = MIN(*count, decoder->columns[i].cell_count ?: *count);
    for (size_t i = 0; i < decoder->leaf_count && !decoder->is_over_limit; i++) {
        struct column_decoder *column = &decoder->columns[i];
        decoder->page_bytes -= held_bytes(column);
        faro_status status = column_decoder_prepare(column, count);
        decoder->page_bytes += held_bytes(column);
        if (status)
            return blame(decoder, i, status);
        decoder->is_over_limit = decoder->page_bytes > decoder->page_limit_bytes;
    }
    return FARO_OK;
}

static void add_sizes(const struct column_decoder *column, size_t count, uint64_t *restrict sizes)
{
    const struct pending_cell *cells = column->cells + column->first_cell;
    for (size_t i = 0; i < count; i++) {
        uint32_t head = cells[i].size + cells[i].level;
        sizes[i] += cells[i].size + (LIKELY(head < 0x80) ? 1 : howmany(bit_width(head), 7));
    }
}

/* Measures the rows, and places those that fit. */
static faro_status lay_out(const struct row_decoder *decoder, struct row_output *output,
                           size_t *count, uint32_t *starts)
{
    uint64_t sizes[DECODE_COUNT_MAX];
    for (size_t i = 0; i < *count; i++)
        sizes[i] = decoder->fixed_bytes + output->suffix.size;
    for (size_t i = 0; i < decoder->leaf_count; i++)
        if (decoder->columns[i].cell_count)
            add_sizes(&decoder->columns[i], *count, sizes);

    return row_output_lay_out(output, sizes, decoder->row_limit_bytes, SIZE_MAX, count, starts);
}

/* Writes cell i at base + at[i] + offset, and moves at[i] past it. */
static void put_varying(struct column_decoder *column, size_t count, uint8_t *restrict base,
                        size_t offset, uint32_t *restrict at, const uint32_t *ends)
{
    const struct pending_cell *cells = column->cells + column->first_cell;
    for (size_t i = 0; i < count; i++) {
        struct pending_cell cell = cells[i];
        uint8_t *out = varint_put(base + at[i] + offset, cell.size + cell.level);
        if (cell.size <= SHORT_CELL_BYTES && out + SHORT_CELL_BYTES <= base + ends[i])
            memcpy(out, cell.data, SHORT_CELL_BYTES);
        else
            memcpy(out, cell.data, cell.size);
        at[i] = out + cell.size - base;
    }
    column->first_cell += count;
    column->cell_count -= count;
}

static faro_status put_rows(struct row_decoder *decoder, const struct row_output *output,
                            size_t count, const uint32_t *starts)
{
    uint32_t at[DECODE_COUNT_MAX];
    size_t offset = ROW_SIZE_BYTES;
    memcpy(at, starts, count * sizeof *at);
    for (size_t i = 0; i < decoder->leaf_count; i++) {
        struct column_decoder *column = &decoder->columns[i];
        if (column->cell_count) {
            put_varying(column, count, output->at, offset, at, starts + 1);
            offset = 0;
            continue;
        }
        faro_status status = column_decoder_put_fixed(column, count, output->at + offset, at);
        if (status)
            return blame(decoder, i, status);
        offset += leaf_of(decoder, i)->cell_bytes;
    }
    for (size_t i = 0; output->suffix.size && i < count; i++)
        memcpy(output->at + at[i] + offset, output->suffix.data, output->suffix.size);
    return FARO_OK;
}

faro_status row_decoder_read(struct row_decoder *decoder, struct row_output *output)
{
    output->next_row_bytes = 0;
    while (output->rows && !output->next_row_bytes) {
        uint32_t starts[DECODE_COUNT_MAX + 1];
        size_t count = MIN(output->rows, decoder->piece_rows);
        TRY(prepare(decoder, &count));
        if (decoder->is_over_limit)
            break;
        TRY(lay_out(decoder, output, &count, starts));
        if (count)
            TRY(put_rows(decoder, output, count, starts));
        output->at += starts[count];
        output->rows -= count;
    }
    return FARO_OK;
}
