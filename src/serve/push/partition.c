#include "serve/push/partition.h"

#include <stdlib.h>

#include "dataset/map_format.h"
#include "serve/push/roaring.h"

/* Spark's default. A reducer fetches a chunk at a time, and falls back a chunk at a time. */
#define CHUNK_BYTES_MIN (2 * MIB)
/* Enough to make opening the file a small part of each write. */
#define BUFFER_BYTES_MAX (64 * KIB)

faro_status merge_check_room(const struct budget *budget, size_t bytes)
{
    if (budget->used_bytes + bytes > budget->limit_bytes / 8 * 7)
        return fail(FARO_E_MEMORY, "there is no room for it; raise the server's {memory}");
    return FARO_OK;
}

static faro_status table_reserve(struct budget *budget, struct merge_table *table, size_t size)
{
    if (size <= table->capacity)
        return FARO_OK;
    size_t capacity = MAX(size, table->capacity + table->capacity / 2);
    size_t more = capacity - table->capacity;
    TRY(budget_charge(budget, more));
    uint8_t *data = realloc(table->data, capacity);
    if (!data) {
        budget_release(budget, more);
        return fail_memory();
    }
    memset(data + table->capacity, 0, more);
    table->data = data;
    table->capacity = capacity;
    return FARO_OK;
}

static void table_free(struct budget *budget, struct merge_table *table)
{
    budget_release(budget, table->capacity);
    free(table->data);
}

static faro_status reserve_bit(struct budget *budget, struct merge_table *bits, int32_t number)
{
    size_t size = MAX(bits->size, round_up(number / 8 + 1, 8));
    TRY(table_reserve(budget, bits, size));
    bits->size = size;
    return FARO_OK;
}

void partition_flush(struct partition_memory *memory, struct merged_partition *partition)
{
    if (!partition->buffer)
        return;
    TAILQ_REMOVE(&memory->filling, partition, in_filling);
    memory->buffer_bytes -= partition->buffer->capacity;
    merged_writer_submit(&memory->writer, partition->buffer);
    partition->buffer = NULL;
}

void partition_free_tables(struct partition_memory *memory, struct merged_partition *partition)
{
    table_free(memory->tables, &partition->maps);
    table_free(memory->tables, &partition->chunk_maps);
    table_free(memory->tables, &partition->index);
    table_free(memory->tables, &partition->meta);
}

bool partition_has(const struct merged_partition *partition, int32_t map)
{
    return (size_t)map / 8 < partition->maps.size && partition->maps.data[map / 8] >> map % 8 & 1;
}

static faro_status end_chunk(struct partition_memory *memory, struct merged_partition *partition)
{
    struct merge_table *index = &partition->index, *meta = &partition->meta;
    struct bytes maps = merge_table_bytes(&partition->chunk_maps);
    struct wire_writer measure = {.size = meta->size};
    roaring_put(&measure, maps);
    TRY(table_reserve(memory->tables, meta, measure.size));
    TRY(table_reserve(memory->tables, index, index->size + MAP_WORD_BYTES));

    roaring_put(&(struct wire_writer){meta->data, meta->capacity, meta->size}, maps);
    meta->size = measure.size;
    store_be64(index->data + index->size, partition->size);
    index->size += MAP_WORD_BYTES;
    memset(partition->chunk_maps.data, 0, maps.size);
    partition->chunk_start = partition->size;
    return FARO_OK;
}

/* Small enough for every partition to have a buffer, since each map pushes to all in turn. */
static size_t buffer_capacity(const struct partition_memory *memory)
{
    size_t share = CLAMP(memory->buffer_bytes_max / memory->partition_count, 1, BUFFER_BYTES_MAX);
    return (size_t)1 << (bit_width(share) - 1);
}

static void fill_buffer(struct partition_memory *memory, struct merged_partition *partition,
                        struct bytes part)
{
    struct merged_write *buffer = partition->buffer;
    memcpy(buffer->data + buffer->size, part.data, part.size);
    buffer->size += part.size;
    if (buffer->size == buffer->capacity)
        partition_flush(memory, partition);
}

static faro_status append_bytes(struct partition_memory *memory, struct merged_partition *partition,
                                struct bytes block)
{
    struct merged_write *buffer = partition->buffer, *next = NULL;
    struct bytes front = take_front(&block, buffer ? buffer->capacity - buffer->size : 0);
    if (block.size) {
        size_t capacity = (size_t)1 << bit_width(MAX(block.size, buffer_capacity(memory)) - 1);
        TRY(merge_check_room(memory->writer.budget, capacity));
        TRY(merged_write_create(&memory->writer, &partition->files, ".data",
                                partition->size + front.size, capacity, &next));
    }
    if (buffer)
        fill_buffer(memory, partition, front);
    if (next) {
        partition->buffer = next;
        memory->buffer_bytes += next->capacity;
        TAILQ_INSERT_TAIL(&memory->filling, partition, in_filling);
        fill_buffer(memory, partition, block);
    }
    partition->size += front.size + block.size;
    while (memory->buffer_bytes > memory->buffer_bytes_max)
        partition_flush(memory, TAILQ_FIRST(&memory->filling));
    return FARO_OK;
}

faro_status partition_append(struct partition_memory *memory, struct merged_partition *partition,
                             int32_t map, struct bytes block)
{
    if (map >= PARTITION_MAPS_MAX)
        return fail(FARO_E_LIMIT, "its map is beyond the limit of %d", PARTITION_MAPS_MAX);
    TRY(reserve_bit(memory->tables, &partition->maps, map));
    TRY(reserve_bit(memory->tables, &partition->chunk_maps, map));
    TRY(append_bytes(memory, partition, block));
    partition->maps.data[map / 8] |= 1 << map % 8;
    partition->chunk_maps.data[map / 8] |= 1 << map % 8;
    /* If this fails for lack of memory, the chunk just grows longer. */
    if (partition->size - partition->chunk_start >= CHUNK_BYTES_MIN)
        end_chunk(memory, partition);
    return FARO_OK;
}

/* `put` adds the last chunk as it writes, so that finalizing need not grow the tables. */
static faro_status write_table(struct partition_memory *memory, struct merged_partition *partition,
                               const char *suffix,
                               void (*put)(struct wire_writer *, const struct merged_partition *))
{
    struct merged_write *write;
    struct wire_writer measure = {0};
    put(&measure, partition);
    /* A higher threshold than the one for pushes, which could otherwise starve this. */
    merged_writer_await_room(&memory->writer, memory->buffer_bytes_max / 2 * 3);
    TRY(merged_write_create(&memory->writer, &partition->files, suffix, 0, measure.size, &write));
    write->size = measure.size;
    put(&(struct wire_writer){write->data, write->size, 0}, partition);
    merged_writer_submit(&memory->writer, write);
    return FARO_OK;
}

static void put_meta(struct wire_writer *out, const struct merged_partition *partition)
{
    wire_put_bytes(out, merge_table_bytes(&partition->meta));
    if (partition->chunk_start < partition->size)
        roaring_put(out, merge_table_bytes(&partition->chunk_maps));
}

static void put_index(struct wire_writer *out, const struct merged_partition *partition)
{
    wire_put_i64(out, 0);
    wire_put_bytes(out, merge_table_bytes(&partition->index));
    if (partition->chunk_start < partition->size)
        wire_put_i64(out, partition->size);
}

faro_status partition_write_meta(struct partition_memory *memory,
                                 struct merged_partition *partition)
{
    return write_table(memory, partition, ".meta", put_meta);
}

faro_status partition_write_index(struct partition_memory *memory,
                                  struct merged_partition *partition)
{
    return write_table(memory, partition, ".index", put_index);
}
