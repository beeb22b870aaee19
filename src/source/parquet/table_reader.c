#include "source/parquet/table_reader.h"

#include <stdlib.h>

void table_reader_init(struct table_reader *reader, const struct input *input, size_t memory_bytes,
                       size_t spare_bytes)
{
    const struct parquet_table *table = input->state->table;
    struct budget *budget = input->job->budget;
    *reader = (struct table_reader){
        .input = input,
        .memory_bytes = memory_bytes,
        .spare_bytes = spare_bytes,
        .source = {.file = {budget, .fd = -1}, .coder.budget = budget},
        .decoder = {&reader->source, &table->first.schema, table->leaves, table->leaf_count,
                    .row_limit_bytes = input->job->record_limit_bytes},
    };
}

static void close_file(struct table_reader *reader)
{
    staged_rows_free(&reader->staged);
    if (reader->file)
        parquet_file_close(reader->file, &reader->source.file);
    free(reader->file);
    reader->file = NULL;
}

void table_reader_release(struct table_reader *reader)
{
    close_file(reader);
    row_decoder_free(&reader->decoder);
    page_source_free(&reader->source);
    region_free(&reader->chunks);
}

static faro_status open_file(struct table_reader *reader, size_t index)
{
    const struct input_state *state = reader->input->state;
    const struct parquet_table *table = state->table;
    close_file(reader);
    TRY(region_reserve(&reader->chunks, reader->input->job->budget,
                       table->first.schema.leaf_count * sizeof(struct column_chunk)));
    TRY(operand_table_load(state->operands, index, &reader->file));
    reader->position = (struct position){index, 0};
    reader->later_groups = reader->file->row_groups;
    reader->group_number = reader->group_end = 0;
    reader->folder_bytes = hive_columns_put(&table->hive, &table->schema,
                                            operand_folders(reader->file), reader->folder_cells) -
                           reader->folder_cells;
    return parquet_file_open(reader->file, &reader->source.file);
}

static struct column_chunk *chunks_of(const struct table_reader *reader)
{
    return (struct column_chunk *)reader->chunks.data;
}

static faro_status start_group(struct table_reader *reader, size_t page_limit_bytes)
{
    staged_rows_free(&reader->staged);
    reader->position.record = reader->group_begin;
    reader->decoder.page_limit_bytes = page_limit_bytes;
    return row_decoder_start(&reader->decoder, chunks_of(reader),
                             reader->group_end - reader->group_begin);
}

static faro_status move_to(struct table_reader *reader, uint64_t row)
{
    while (row >= reader->group_end) {
        uint64_t rows;
        reader->group_number++;
        TRY(row_group_read(&reader->source.file, reader->decoder.schema, &reader->later_groups,
                           chunks_of(reader), &rows));
        reader->group_begin = reader->group_end;
        reader->group_end += rows;
        if (row < reader->group_end)
            TRY(start_group(reader, reader->memory_bytes + reader->spare_bytes));
    }
    uint64_t rows = row - reader->position.record;
    reader->position.record = row;
    if (reader->staged.stripe_count)
        return staged_rows_skip(&reader->staged, rows);
    row_decoder_skip(&reader->decoder, rows);
    return FARO_OK;
}

/* The pages of all columns have proved too large together. */
static faro_status stage_rest_of_group(struct table_reader *reader, struct worker *worker)
{
    uint64_t row = reader->position.record;
    row_decoder_free(&reader->decoder);
    TRY(staged_rows_open(
        &reader->staged, worker,
        &(struct staging){&reader->decoder, chunks_of(reader), row - reader->group_begin,
                          reader->group_end - reader->group_begin, reader->memory_bytes}));
    return reader->staged.stripe_count ? FARO_OK
                                       : start_group(reader, SIZE_MAX) ?: move_to(reader, row);
}

static faro_status read_in_group(struct table_reader *reader, struct worker *worker, uint64_t row,
                                 struct row_output *output)
{
    TRY(move_to(reader, row));
    uint64_t wanted = output->rows, in_group = MIN(wanted, reader->group_end - row);
    const uint8_t *start = output->at;
    output->rows = in_group;
    TRY(reader->staged.stripe_count ? staged_rows_read(&reader->staged, output)
                                    : row_decoder_read(&reader->decoder, output));
    TRY(nesting_check_rows(&reader->input->state->table->nesting,
                           (struct bytes){start, output->at - start}));
    reader->position.record += in_group - output->rows;
    output->rows += wanted - in_group;
    return reader->decoder.is_over_limit && worker ? stage_rest_of_group(reader, worker) : FARO_OK;
}

faro_status table_reader_read(struct table_reader *reader, struct worker *worker,
                              struct position from, struct row_output *output)
{
    if (!reader->file || reader->position.input != from.input ||
        reader->position.record > from.record)
        TRY(open_file(reader, from.input));
    output->suffix = (struct bytes){reader->folder_cells, reader->folder_bytes};
    output->next_row_bytes = 0;
    for (uint64_t row = from.record; row < reader->file->rows && output->rows &&
                                     !output->next_row_bytes && !reader->decoder.is_over_limit;
         row = reader->position.record)
        TRY_AT(read_in_group(reader, worker, row, output), "%s: row group %u", reader->file->name,
               reader->group_number);
    return FARO_OK;
}
