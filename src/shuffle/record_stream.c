#include "shuffle/record_stream.h"

#include "record/scan.h"

#define STORED_KEY_AT (LENGTH_PREFIX_BYTES + sizeof(uint32_t))

void record_cutter_free(struct record_cutter *cutter)
{
    region_free(&cutter->value_at);
    region_free(&cutter->key_at);
    key_buffer_free(&cutter->keys);
}

void record_stream_start(struct record_stream *stream, struct record_cutter *cutter,
                         struct stretch segment, bool keyed)
{
    stream->cutter = cutter;
    stream->segment = segment;
    stream->keyed = keyed;
    stream->started = false;
}

void record_stream_close(struct record_stream *stream)
{
    segment_stream_close(&stream->bytes);
    region_free(&stream->pending);
}

static const struct dataset *dataset_of(const struct record_stream *stream)
{
    return stream->cutter->segments->files.dataset;
}

static faro_status blame_segment(const struct record_stream *stream, faro_status status)
{
    const char *name = member_files_name(&stream->cutter->segments->files, stream->segment.member);
    return fail_at(status, "%s: partition %u", name, stream->segment.partition);
}

/* Reads on, after what is left of a record, into a buffer that doubles if that record fills it. */
static faro_status refill(struct record_stream *stream)
{
    struct faro_engine *engine = dataset_of(stream)->engine;
    size_t left = stream->end - stream->begin, done;
    size_t most = engine->record_limit_bytes + STORED_KEY_AT;
    if (left >= most)
        return blame_segment(stream, engine_refuse_record(engine));
    size_t size = MIN(MAX(stream->cutter->batch_bytes / 2, 2 * left), most);
    stream->cutter->met_long_record |= size > stream->cutter->batch_bytes;
    if (left)
        memmove(stream->pending.data, stream->pending.data + stream->begin, left);
    if (stream->pending.size > 2 * size)
        region_shrink(&stream->pending, size);
    TRY(region_reserve(&stream->pending, &engine->budget, size));
    TRY(segment_stream_read(&stream->bytes, stream->cutter->segments, stream->pending.data + left,
                            size - left, &done));
    stream->begin = 0;
    stream->end = left + done;
    return FARO_OK;
}

/* Finds whole records at the front of the pending bytes; their offsets take an eighth of a batch.
 */
static faro_status cut(struct record_stream *stream, struct records *records)
{
    struct record_cutter *cutter = stream->cutter;
    const struct dataset *dataset = dataset_of(stream);
    size_t most = cutter->batch_bytes / 8 / (2 * sizeof(uint32_t));
    TRY(region_reserve(&cutter->value_at, &dataset->engine->budget, (most + 1) * sizeof(uint32_t)));
    TRY(region_reserve(&cutter->key_at, &dataset->engine->budget, (most + 1) * sizeof(uint32_t)));
    uint32_t *value_at = (uint32_t *)cutter->value_at.data;
    *records = (struct records){.value_at = value_at};
    if (stream->begin == stream->end)
        return FARO_OK;

    records->values = stream->pending.data + stream->begin;
    size_t size = stream->end - stream->begin;
    for (size_t at = 0; records->count < most && at < size && at < cutter->batch_bytes / 2;) {
        struct bytes rest = {records->values + at, size - at};
        const struct format *format = &dataset->manifest.schema.format;
        size_t length =
            stream->bytes.ended ? scan_first_of_rest(format, rest) : scan_first(format, rest);
        if (!length)
            break;
        value_at[++records->count] = at += length;
    }
    return FARO_OK;
}

/* Like key_encode(), for keys that the records hold as they are. */
static faro_status copy_stored_keys(const struct records *records, size_t room_bytes,
                                    struct key_buffer *buffer, uint32_t *key_ends, uint32_t *done)
{
    for (*done = 0; *done < records->count && buffer->used < room_bytes; ++*done) {
        struct bytes record = records_value(records, *done);
        size_t size = load_be32(record.data + LENGTH_PREFIX_BYTES);
        if (STORED_KEY_AT + size > record.size)
            return fail(FARO_E_CORRUPT, "a key is longer than its record");
        TRY(region_grow(&buffer->keys, buffer->budget, buffer->used + size + 1));
        memcpy(buffer->keys.data + buffer->used, record.data + STORED_KEY_AT, size);
        key_ends[*done] = buffer->used += size;
    }
    return FARO_OK;
}

/* Keeps as many of the records as have their keys within a quarter of a batch. */
static faro_status add_keys(const struct record_stream *stream, struct records *records)
{
    struct record_cutter *cutter = stream->cutter;
    struct key_buffer *keys = &cutter->keys;
    uint32_t *key_at = (uint32_t *)cutter->key_at.data, done;
    size_t room_bytes = cutter->batch_bytes / 4;
    keys->budget = &dataset_of(stream)->engine->budget;
    keys->used = 0;
    faro_status status =
        cutter->key ? key_encode(cutter->key, records, 0, room_bytes, keys, key_at + 1, &done)
                    : copy_stored_keys(records, room_bytes, keys, key_at + 1, &done);
    if (status != FARO_OK)
        return blame_segment(stream, status);
    *records = (struct records){records->values, records->value_at, keys->keys.data, key_at, done};
    return FARO_OK;
}

static void *put(uint8_t **at, const void *data, size_t size)
{
    void *start = memcpy(*at, data, size);
    *at += size;
    return start;
}

static faro_status move_into(struct region *buffer, struct budget *budget, struct records *records)
{
    size_t table_bytes = (records->count + 1) * sizeof(uint32_t);
    TRY(region_reserve(buffer, budget, 2 * table_bytes + records_bytes(records)));
    uint8_t *at = buffer->data;
    records->value_at = put(&at, records->value_at, table_bytes);
    if (records->key_at) {
        records->key_at = put(&at, records->key_at, table_bytes);
        records->keys = put(&at, records->keys, records->key_at[records->count]);
    }
    records->values = put(&at, records->values, records->value_at[records->count]);
    return FARO_OK;
}

/* A merge has many streams, and they cannot each keep the room that a long record took. */
static void shed_long_record(struct record_stream *stream)
{
    size_t usual_bytes = stream->cutter->batch_bytes, left = stream->end - stream->begin;
    region_shrink(&stream->cutter->keys.keys, usual_bytes);
    region_shrink(&stream->cutter->keys.spare, usual_bytes);
    if (stream->pending.size <= 2 * MAX(usual_bytes, left))
        return;
    memmove(stream->pending.data, stream->pending.data + stream->begin, left);
    region_shrink(&stream->pending, MAX(usual_bytes / 2, left));
    stream->begin = 0;
    stream->end = left;
}

faro_status record_stream_next(struct record_stream *stream, struct region *buffer,
                               struct records *records)
{
    if (!stream->started)
        TRY(segment_stream_start(&stream->bytes, stream->cutter->segments, stream->segment));
    stream->started = true;
    TRY(cut(stream, records));
    while (!records->count && !stream->bytes.ended) {
        TRY(refill(stream));
        TRY(cut(stream, records));
    }
    if (!records->count && stream->begin < stream->end)
        return blame_segment(stream, fail(FARO_E_CORRUPT, "it ends within a record"));
    if (!records->count)
        return FARO_OK;
    if (stream->keyed)
        TRY(add_keys(stream, records));
    stream->begin += records->value_at[records->count];
    TRY(move_into(buffer, &dataset_of(stream)->engine->budget, records));
    shed_long_record(stream);
    return FARO_OK;
}
