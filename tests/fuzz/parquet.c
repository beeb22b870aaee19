/*
 * Parquet is read or refused, and the rows that come out are whole.
 *
 * The target parquet_footer takes a file. parquet_page takes a column chunk, and what a footer
 * would say of it:
 *
 *     | type | repetitions of a leaf and of its group | codec | rows | more entries | pages |
 */
#include <fcntl.h>
#include <unistd.h>

#include "format/parquet/rows_read.h"
#include "format/row.h"
#include "fuzz/fuzz.h"
#include "source/batch_reader.h"

#define PATH "fuzz.parquet"
/* A few bytes may stand for any number of rows. */
#define BATCHES_MAX 3
#define ROOM_BYTES (16 * KIB)

static void check_value(const struct row_leaf *leaf, struct leaf_value value)
{
    uint8_t text[SCALAR_TEXT_BYTES];
    require(value.definition <= leaf->max_definition && value.repetition <= leaf->max_repetition);
    if (!leaf_value_is_null(leaf, &value) && leaf->type.kind > SCALAR_STRING)
        scalar_print(leaf->type, value.bytes, text);
}

static void check_rows(const struct row_schema *schema, const uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        const uint8_t *row_end = at + ROW_SIZE_BYTES + load_be32(at);
        at += ROW_SIZE_BYTES;
        for (uint32_t i = 0; i < schema->leaf_count; i++) {
            const struct row_leaf *leaf = &schema->leaves[i];
            if (!leaf->max_repetition) {
                check_value(leaf, cell_take(leaf, &at));
                continue;
            }
            struct bytes elements = cell_take_elements(&at);
            require(elements.size && !*elements.data);
            while (elements.size)
                check_value(leaf, element_take(leaf, &elements));
        }
        require(at == row_end);
    }
    require(at == end);
}

static void read_batches(struct input *input)
{
    struct worker worker;
    struct batch_reader *reader;
    struct input_batch batch;
    require_ok(worker_open(input->job, &worker));
    require_ok(
        batch_reader_open(input, &worker, &(struct batch_options){.key = input->key}, &reader));
    for (int i = 0; i < BATCHES_MAX && batch_reader_next(reader, ROOM_BYTES, &batch) == FARO_OK &&
                    batch.records.count;
         i++)
        check_rows(input->format.schema, batch.records.values + batch.records.value_at[0],
                   batch.records.values + batch.records.value_at[batch.records.count]);
    batch_reader_close(reader);
    worker_close(&worker);
}

void fuzz_parquet_footer(struct bytes file)
{
    struct job *job = fuzz_job_open(FARO_CODEC_NONE);
    struct operand_list operands = {0};
    struct input *input = NULL;
    fuzz_write_file(PATH, file);
    require_ok(operand_list_add(&operands, &(struct operand_origin){PATH, .fd = -1}));
    if (input_open(job, &operands, &(struct input_options){0}, &input) == FARO_OK)
        read_batches(input);
    input_close(input);
    operand_list_free(&operands);
    require(job->budget->used_bytes == 0);
    fuzz_job_close(job);
}

static void make_schema(struct bytes *input, struct row_schema *schema)
{
    static const struct row_node leaves[] = {
        {.type.kind = SCALAR_BOOL, .width = 1},   {.type.kind = SCALAR_INT, .width = 4},
        {.type.kind = SCALAR_INT, .width = 8},    {.type.kind = SCALAR_BINARY, .width = 20},
        {.type.kind = SCALAR_STRING, .width = 0}, {.type.kind = SCALAR_DECIMAL_BE, .width = 0},
    };
    struct row_node leaf = leaves[fuzz_take_byte(input) % COUNT_OF(leaves)];
    unsigned repetitions = fuzz_take_byte(input);
    struct row_node group = {"group", repetitions / 3 % 3, .kind = NODE_STRUCT};
    leaf.name = "leaf";
    leaf.repetition = repetitions % 3;
    require_ok(row_schema_add_leaf(schema, &group) ?: row_schema_add(schema, 1, &leaf));
}

/* Reads the last `rows` into `room`. Returns their size, or 0 if they are refused. */
static size_t read_last_rows(struct row_decoder *decoder, const struct column_chunk *chunk,
                             uint64_t all_rows, uint64_t rows, struct region *room)
{
    require_ok(region_reserve(room, &fuzz_budget, MIB / 4));
    struct row_output output = {room->data, room->data + room->size, .rows = rows};
    require_ok(row_decoder_start(decoder, chunk, all_rows));
    row_decoder_skip(decoder, all_rows - rows);
    if (row_decoder_read(decoder, &output) != FARO_OK || output.rows)
        return 0;
    check_rows(decoder->schema, room->data, output.at);
    return output.at - room->data;
}

/* Skipping rows leads to the same rows as reading them. */
void fuzz_parquet_page(struct bytes input)
{
    static struct region all, last;
    struct budget budget = {4 * MIB, .limit_bytes = 4 * MIB};
    struct row_schema schema = {0};
    make_schema(&input, &schema);
    struct column_chunk chunk = {.codec = fuzz_take_byte(&input) % PAGE_CODECS};
    uint64_t rows = 1 + 4 * fuzz_take_byte(&input), more = 4 * fuzz_take_byte(&input);
    chunk.value_count = rows + (schema.leaves->max_repetition ? more : 0);
    fuzz_write_file(PATH, input);

    struct page_source source = {.file.budget = &budget, .coder.budget = &budget};
    window_set_file(&source.file, open(PATH, O_RDONLY | O_CLOEXEC), 0, input.size);
    struct row_decoder decoder = {&source, &schema, (uint32_t[]){0},
                                  1,       MIB,     .page_limit_bytes = SIZE_MAX};
    size_t all_bytes = read_last_rows(&decoder, &chunk, rows, rows, &all);
    size_t last_bytes = read_last_rows(&decoder, &chunk, rows, rows / 3 + 1, &last);
    require(!all_bytes || (last_bytes && last_bytes <= all_bytes &&
                           memcmp(all.data + all_bytes - last_bytes, last.data, last_bytes) == 0));
    close(source.file.fd);
    row_decoder_free(&decoder);
    page_source_free(&source);
    row_schema_free(&schema);
    require(budget.used_bytes == 0);
}
