#include "ops/mapreduce/sort_buffer.h"

#include "format/byte_masks.h"
#include "key/partition_hash.h"
#include "ops/mapreduce/recent_lines.h"
#include "sort/gather.h"

/* Lines are cut and given their partitions in portions that stay in the processor's cache. */
#define PORTION_RECORDS 128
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
    if (buffer->recent_lines.data)
        memset(buffer->recent_lines.data, 0, buffer->recent_lines.size);
    return FARO_OK;
}

void sort_buffer_free(struct sort_buffer *buffer)
{
    caller_batch_free(&buffer->batch);
    cutter_free(&buffer->cutter);
    region_free(&buffer->sort_space);
    region_free(&buffer->recent_lines);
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

/* Adds a line, and gives the room for its value, which is followed by SLACK_BYTES. */
static ALWAYS_INLINE faro_status add_line(struct sort_buffer *buffer, uint32_t partition,
                                          struct bytes key, size_t value_size, uint8_t **value)
{
    struct record_buffer *lines = &buffer->batch.buffer;
    size_t prefix_bytes = buffer->prefix_bytes, key_size = prefix_bytes + key.size;
    /* One byte more, so that there is a region even if every key is empty. */
    if (UNLIKELY(!caller_batch_has_room(&buffer->batch, key_size + 1, value_size)))
        TRY(make_room(buffer, key_size + 1, value_size));
    uint8_t *key_at = lines->keys.data + lines->key_bytes;
    *value = lines->values.data + lines->value_bytes;
    record_buffer_commit(lines, key_size, value_size);
    store_be32(key_at, (uint32_t)((uint64_t)partition << 8 * (4 - prefix_bytes)));
    copy_loosely(key_at + prefix_bytes, key.data, key.size);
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

struct split_line {
    struct bytes text; /* without its end */
    size_t key_size;
    uint64_t hash;
    struct recent_line *slot;
};

/* As in Hadoop, a line without a separator is all key, and gains one if a command is to read it. */
static inline bool adds_separators(const struct mapreduce *mapreduce)
{
    return mapreduce->commands[ROLE_COMBINER] || mapreduce->commands[ROLE_REDUCER];
}

static ALWAYS_INLINE faro_status add_split_line(struct sort_buffer *buffer,
                                                const struct split_line *line, uint64_t reciprocal)
{
    const struct mapreduce *mapreduce = buffer->mapreduce;
    struct recent_line recent = recent_line_of(line->text);
    if (recent_line_count(line->slot, &recent, buffer->batch.buffer.values.data))
        return FARO_OK;
    struct bytes key = {line->text.data, line->key_size};
    struct bytes rest = {key.data + key.size, line->text.size - key.size};
    bool adds_separator = !rest.size && adds_separators(mapreduce);
    uint64_t hash = mapreduce->rules->hash == HASH_HADOOP ? hadoop_hash(key) : line->hash;
    uint8_t *value;
    TRY(add_line(buffer, partition_of_hash(hash, mapreduce->partitions, reciprocal), key,
                 1 + rest.size + adds_separator + 1, &value));
    recent.copies_at = value - buffer->batch.buffer.values.data;
    *line->slot = recent;
    *value++ = 1;
    copy_loosely(value, rest.data, rest.size);
    value[rest.size] = mapreduce->format.separator;
    value[rest.size + adds_separator] = '\n';
    return FARO_OK;
}

/* In two passes, so that each line's slot has time to arrive in the processor's cache. */
static faro_status add_split_lines(struct sort_buffer *buffer, struct records portion)
{
    const struct format *format = &buffer->mapreduce->format;
    struct recent_line *slots = (struct recent_line *)buffer->recent_lines.data;
    size_t slot_count = (size_t)1 << bit_width(buffer->recent_lines.size / sizeof *slots / 2);
    struct split_line lines[PORTION_RECORDS];
    for (uint32_t i = 0; i < portion.count; i++) {
        struct bytes text = format_content(format, records_value(&portion, i));
        struct bytes key = {text.data, find_separator(text, format->separator)};
        uint64_t hash = partition_hash(key, 0);
        lines[i] = (struct split_line){text, key.size, hash, &slots[hash >> 32 & (slot_count - 1)]};
        __builtin_prefetch(lines[i].slot);
    }
    uint64_t reciprocal = UINT64_MAX / buffer->mapreduce->partitions;
    for (uint32_t i = 0; i < portion.count; i++)
        TRY(add_split_line(buffer, &lines[i], reciprocal));
    return FARO_OK;
}

/* Gives the line the end that add_split_line() would. */
static faro_status add_keyed_line(struct sort_buffer *buffer, uint32_t partition, struct bytes key,
                                  struct bytes line)
{
    const struct format *format = &buffer->mapreduce->format;
    struct bytes text = format_content(format, line);
    bool adds_separator =
        adds_separators(buffer->mapreduce) && find_separator(text, format->separator) == text.size;
    uint8_t *value;
    TRY(add_line(buffer, partition, key, text.size + adds_separator + 1, &value));
    copy_loosely(value, text.data, text.size);
    value[text.size] = format->separator;
    value[text.size + adds_separator] = '\n';
    return FARO_OK;
}

static faro_status add_keyed_records(struct sort_buffer *buffer, struct records portion)
{
    const struct mapreduce *mapreduce = buffer->mapreduce;
    uint32_t partitions[PORTION_RECORDS] = {0}, done;
    if (buffer->prefix_bytes)
        TRY(key_partition(mapreduce->key, &portion, mapreduce->partitions, &buffer->worker->keys,
                          partitions, &done));
    for (uint32_t i = 0; i < portion.count; i++) {
        struct bytes key = records_key(&portion, i), record = records_value(&portion, i);
        if (mapreduce->has_hadoop_lines) {
            TRY(add_keyed_line(buffer, partitions[i], key, record));
            continue;
        }
        uint8_t *value;
        TRY(add_line(buffer, partitions[i], key, record.size, &value));
        copy_loosely(value, record.data, record.size);
    }
    return FARO_OK;
}

/* The cache takes a sixteenth of the worker's memory at most, and little for a small input. */
static faro_status open_recent_lines(struct sort_buffer *buffer)
{
    const struct mapreduce *mapreduce = buffer->mapreduce;
    uint64_t bytes = MIN(mapreduce_worker_bytes(mapreduce) / 16, mapreduce->input->size_bytes);
    bytes = CLAMP(bytes, PAGE_BYTES, RECENT_LINES_MAX * sizeof(struct recent_line));
    return region_reserve(&buffer->recent_lines, mapreduce->job->budget,
                          (size_t)1 << bit_width(bytes / 2));
}

faro_status sort_buffer_add(struct sort_buffer *buffer, const struct records *records)
{
    bool is_keyed = buffer->mapreduce->order;
    if (!is_keyed && !buffer->recent_lines.data)
        TRY(open_recent_lines(buffer));
    for (uint32_t begin = 0; begin < records->count; begin += PORTION_RECORDS) {
        struct records portion =
            records_range(records, begin, MIN(begin + PORTION_RECORDS, records->count));
        TRY(is_keyed ? add_keyed_records(buffer, portion) : add_split_lines(buffer, portion));
    }
    /* A line that is larger than the buffer's limit must be gone before another worker meets one.
     */
    const struct record_buffer *lines = &buffer->batch.buffer;
    return lines->key_bytes + lines->value_bytes > buffer->limit_bytes ? sort_buffer_flush(buffer)
                                                                       : FARO_OK;
}

/* {format} describes the input, so for a command's lines suggest a separator instead. */
static void replace_format_advice(void)
{
    const char *message = message_get(),
               *wrong = strstr(message, spell_options("{format csv}").text);
    if (wrong)
        message_set(0, "%.*s{field-separator ','}", (int)(wrong - message), message);
}

static faro_status blame_line(const struct sort_buffer *buffer, const struct script *script,
                              faro_status status)
{
    struct bytes rest = cutter_rest(&buffer->cutter);
    if (buffer->cutter.over_limit) {
        status = engine_refuse_record(buffer->worker->job->engine);
    } else if (status == FARO_E_INPUT) {
        replace_format_advice();
        message_prefix("in its line %s",
                       quoted_text((struct bytes){rest.data, find_separator(rest, '\n')}).text);
    }
    return script_blame(script, status);
}

faro_status sort_buffer_add_output(struct sort_buffer *buffer, const struct script *script,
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
            return blame_line(buffer, script, status);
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
                         struct script *script)
{
    const struct selection sorted = *lines; /* a copy that the stores below cannot alias */
    for (size_t i = 0; i < sorted.count; i++) {
        gather_prefetch(&sorted, i, true);
        struct sorted_line line = sorted_line(script->mapreduce, &sorted, i, prefix_bytes);
        while (line.copies--)
            TRY(script_write_line(script, line.head, line.tail));
    }
    return FARO_OK;
}
