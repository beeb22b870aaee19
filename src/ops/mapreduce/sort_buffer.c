#include "ops/mapreduce/sort_buffer.h"

#include "format/byte_masks.h"
#include "key/partition_hash.h"
#include "sort/gather.h"

/* Lines are cut and given their partitions in portions that stay in the processor's cache. */
#define PORTION_RECORDS 2048
#define PORTION_BYTES (32 * KIB)

faro_status sort_buffer_flush(struct sort_buffer *buffer)
{
    struct records lines = record_buffer_records(&buffer->batch.buffer);
    if (!lines.count)
        return FARO_OK;
    TRY(region_grow(&buffer->sort_space, buffer->worker->job->budget,
                    lines.count * KEY_SORT_BYTES));
    uint64_t *entries = key_sort(&(struct order){0}, &lines, false, buffer->sort_space.data);
    TRY(buffer->take_sorted(buffer->context, &(struct selection){&lines, entries, lines.count}));
    caller_batch_clear(&buffer->batch, buffer->limit_bytes);
    region_shrink(&buffer->sort_space, buffer->batch.capacity * KEY_SORT_BYTES);
    return FARO_OK;
}

void sort_buffer_free(struct sort_buffer *buffer)
{
    caller_batch_free(&buffer->batch);
    cutter_free(&buffer->cutter);
    region_free(&buffer->sort_space);
}

static faro_status make_room(struct sort_buffer *buffer, size_t key_size, size_t value_size)
{
    struct caller_batch *batch = &buffer->batch;
    batch->buffer.budget = buffer->worker->job->budget;
    batch->sort_bytes = KEY_SORT_BYTES;
    TRY(caller_batch_grow(batch, key_size, value_size, buffer->limit_bytes));
    if (caller_batch_has_room(batch, key_size, value_size))
        return FARO_OK;
    TRY(sort_buffer_flush(buffer));
    return caller_batch_grow(batch, key_size, value_size, buffer->limit_bytes);
}

/* Adds a line whose value is `value` and `end_size` more bytes, for the caller to write at *end. */
static ALWAYS_INLINE faro_status add_line(struct sort_buffer *buffer, uint32_t partition,
                                          struct bytes key, struct bytes value, size_t end_size,
                                          uint8_t **end)
{
    struct record_buffer *lines = &buffer->batch.buffer;
    size_t prefix_bytes = buffer->prefix_bytes, key_size = prefix_bytes + key.size;
    /* One byte more, so that there is a region even if every key is empty. */
    if (UNLIKELY(!caller_batch_has_room(&buffer->batch, key_size + 1, value.size + end_size)))
        TRY(make_room(buffer, key_size + 1, value.size + end_size));
    uint8_t *key_at = lines->keys.data + lines->key_bytes;
    uint8_t *value_at = lines->values.data + lines->value_bytes;
    record_buffer_commit(lines, key_size, value.size + end_size);
    store_be32(key_at, (uint32_t)((uint64_t)partition << 8 * (4 - prefix_bytes)));
    copy_loosely(key_at + prefix_bytes, key.data, key.size);
    copy_loosely(value_at, value.data, value.size);
    *end = value_at + value.size;
    return FARO_OK;
}

static ALWAYS_INLINE size_t find_separator(struct bytes text, uint8_t separator)
{
    for (size_t at = 0; at < text.size; at += 64) {
        uint64_t found = match64(text.data + at, separator);
        if (found)
            return MIN(at + __builtin_ctzll(found), text.size);
    }
    return text.size;
}

/* As in Hadoop, a line without a separator is all key, and gains one if a command is to read it. */
static faro_status add_split_lines(struct sort_buffer *buffer, struct records records)
{
    const struct mapreduce *mapreduce = buffer->mapreduce;
    const struct format format = mapreduce->format;
    const bool is_read = mapreduce->commands[ROLE_COMBINER] || mapreduce->commands[ROLE_REDUCER];
    const uint32_t partitions = buffer->prefix_bytes ? mapreduce->partitions : 1;
    const uint64_t reciprocal = UINT64_MAX / partitions;
    for (uint32_t i = 0; i < records.count; i++) {
        struct bytes line = format_content(&format, records_value(&records, i));
        struct bytes key = {line.data, find_separator(line, format.separator)};
        struct bytes rest = {line.data + key.size, line.size - key.size};
        uint32_t partition =
            partitions > 1 ? partition_of_hash(partition_hash(key, 0), partitions, reciprocal) : 0;
        bool adds_separator = is_read && !rest.size;
        uint8_t *end;
        TRY(add_line(buffer, partition, key, rest, 1 + adds_separator, &end));
        end[0] = format.separator;
        end[adds_separator] = '\n';
    }
    return FARO_OK;
}

static faro_status add_keyed_records(struct sort_buffer *buffer, const struct records *records)
{
    const struct mapreduce *mapreduce = buffer->mapreduce;
    uint32_t partitions[PORTION_RECORDS] = {0}, done;
    for (uint32_t begin = 0; begin < records->count; begin += PORTION_RECORDS) {
        struct records portion =
            records_range(records, begin, MIN(begin + PORTION_RECORDS, records->count));
        if (buffer->prefix_bytes)
            TRY(key_partition(mapreduce->key, &portion, mapreduce->partitions,
                              &buffer->worker->keys, partitions, &done));
        uint8_t *end;
        for (uint32_t i = 0; i < portion.count; i++)
            TRY(add_line(buffer, partitions[i], records_key(&portion, i),
                         records_value(&portion, i), 0, &end));
    }
    return FARO_OK;
}

faro_status sort_buffer_add(struct sort_buffer *buffer, const struct records *records)
{
    return buffer->mapreduce->order ? add_keyed_records(buffer, records)
                                    : add_split_lines(buffer, *records);
}

static faro_status blame_line(const struct sort_buffer *buffer, const struct command *command,
                              faro_status status)
{
    struct bytes rest = cutter_rest(&buffer->cutter);
    if (buffer->cutter.over_limit)
        status = engine_refuse_record(buffer->worker->job->engine);
    else if (status == FARO_E_INPUT)
        message_prefix("in its line %s",
                       quoted_text((struct bytes){rest.data, find_separator(rest, '\n')}).text);
    return command_blame(command, status);
}

faro_status sort_buffer_add_output(struct sort_buffer *buffer, const struct command *command,
                                   uint8_t *data, size_t size)
{
    struct record_cutter *cutter = &buffer->cutter;
    cutter->budget = buffer->worker->job->budget;
    cutter->format = &buffer->mapreduce->format;
    cutter->key = buffer->mapreduce->order;
    cutter->record_limit_bytes = buffer->worker->job->record_limit_bytes;
    for (cutter_start(cutter, data, size, 1); cutter_rest(cutter).size;) {
        struct records records;
        faro_status status = cutter_next(cutter, PORTION_BYTES, &records);
        if (status)
            return blame_line(buffer, command, status);
        TRY(sort_buffer_add(buffer, &records));
    }
    return FARO_OK;
}

uint32_t sorted_partition(const struct selection *sorted, size_t index, unsigned prefix_bytes)
{
    return prefix_bytes ? load_be32(selection_key(sorted, index).data) >> 8 * (4 - prefix_bytes)
                        : 0;
}

size_t sorted_find(const struct selection *sorted, uint64_t partition, unsigned prefix_bytes)
{
    size_t low = 0, high = sorted->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sorted_partition(sorted, middle, prefix_bytes) < partition)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

faro_status sorted_write(const struct selection *lines, unsigned prefix_bytes,
                         struct command *command)
{
    const struct selection sorted = *lines; /* a copy that the stores below cannot alias */
    for (size_t i = 0; i < sorted.count; i++) {
        gather_prefetch(&sorted, i, true);
        TRY(command_write_line(command, sorted_head(command->mapreduce, &sorted, i, prefix_bytes),
                               selection_value(&sorted, i)));
    }
    return FARO_OK;
}
