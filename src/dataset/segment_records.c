#include "dataset/segment_records.h"

#include "format/scan.h"

#define STORED_KEY_AT (LENGTH_PREFIX_BYTES + sizeof(uint32_t))

void stream_context_free(struct stream_context *context)
{
    cutter_free(&context->cutter);
    record_buffer_free(&context->stored_keys);
}

void record_stream_start(struct record_stream *stream, struct stream_context *context,
                         struct stored_range segment, bool keyed)
{
    stream->context = context;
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
    return stream->context->segments->files.dataset;
}

static faro_status fail_in_segment(const struct record_stream *stream, faro_status status)
{
    const char *name = member_files_name(&stream->context->segments->files, stream->segment.member);
    return fail_at(status, "%s: partition %u", name, stream->segment.partition);
}

/* Reads more bytes after the partial record. The buffer doubles if that record fills it. */
static faro_status refill(struct record_stream *stream)
{
    struct faro_engine *engine = dataset_of(stream)->engine;
    size_t left = stream->end - stream->begin, done;
    size_t most = engine->record_limit_bytes + STORED_KEY_AT;
    if (left >= most)
        return fail_in_segment(stream, engine_refuse_record(engine));
    size_t size = MIN(MAX(stream->context->batch_bytes / 2, 2 * left), most);
    stream->context->met_long_record |= size > stream->context->batch_bytes;
    if (left)
        memmove(stream->pending.data, stream->pending.data + stream->begin, left);
    if (stream->pending.size > 2 * size)
        region_shrink(&stream->pending, size);
    TRY(region_reserve(&stream->pending, &engine->budget, size));
    TRY(segment_stream_read(&stream->bytes, stream->context->segments, stream->pending.data + left,
                            size - left, &done));
    stream->begin = 0;
    stream->end = left + done;
    return FARO_OK;
}

/* Takes whole records from the pending bytes: up to half of a batch, or one longer record. */
static faro_status cut(struct record_stream *stream, struct records *records)
{
    struct stream_context *context = stream->context;
    struct record_cutter *cutter = &context->cutter;
    const struct format *format = &dataset_of(stream)->manifest.schema.format;
    *records = (struct records){0};
    if (stream->begin == stream->end)
        return FARO_OK;
    struct bytes rest = {stream->pending.data + stream->begin, stream->end - stream->begin};
    size_t first = (stream->bytes.ended ? scan_first_of_rest : scan_first)(format, rest);
    if (!first)
        return FARO_OK;
    size_t size = MAX(first, MIN(rest.size, context->batch_bytes / 2));
    cutter->budget = &dataset_of(stream)->engine->budget;
    cutter->format = format;
    cutter->key = stream->keyed ? context->key : NULL;
    cutter->extra_bytes =
        cutter->key ? 0 : 2 * RECORD_OFFSET_BYTES; /* leaves room for stored keys */
    cutter->verbatim = true;
    cutter_start(cutter, stream->pending.data + stream->begin, size, 1);
    const struct stored_schema *rows = dataset_of(stream)->manifest.stored_schema;
    faro_status status = rows ? stored_rows_check(rows, (struct bytes){rest.data, size}) : FARO_OK;
    status = status ?: cutter_next(cutter, context->batch_bytes / 3, records);
    if (status != FARO_OK)
        return fail_in_segment(stream, status);
    /* Only the start of the next shows that a FASTA record has ended. */
    if (format->kind == FORMAT_FASTA && records->count > 1)
        records->count--;
    return FARO_OK;
}

/* For records that hold their keys. Keeps as many as have them within a quarter of a batch. */
static faro_status add_stored_keys(const struct record_stream *stream, struct records *records)
{
    struct record_buffer *keys = &stream->context->stored_keys;
    keys->budget = &dataset_of(stream)->engine->budget;
    record_buffer_clear(keys);
    while (keys->count < records->count && keys->key_bytes < stream->context->batch_bytes / 4) {
        struct bytes record = records_value(records, keys->count);
        size_t size = load_be32(record.data + LENGTH_PREFIX_BYTES);
        if (STORED_KEY_AT + size > record.size)
            return fail_in_segment(stream, fail(FARO_E_CORRUPT, "a key is longer than its record"));
        TRY(record_buffer_append(keys, (struct bytes){record.data + STORED_KEY_AT, size},
                                 (struct bytes){record.data, 0}));
    }
    records->keys = keys->keys.data;
    records->key_at = (const uint32_t *)keys->key_at.data;
    records->count = keys->count;
    return FARO_OK;
}

/* A merge has many streams, and they cannot each keep the room that a long record took. */
static void shrink_buffers(struct record_stream *stream)
{
    size_t usual_bytes = stream->context->batch_bytes, left = stream->end - stream->begin;
    region_shrink(&stream->context->cutter.keys.keys, usual_bytes);
    region_shrink(&stream->context->stored_keys.keys, usual_bytes);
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
        TRY(segment_stream_start(&stream->bytes, stream->context->segments, stream->segment));
    stream->started = true;
    TRY(cut(stream, records));
    while (!records->count && !stream->bytes.ended) {
        TRY(refill(stream));
        TRY(cut(stream, records));
    }
    if (!records->count && stream->begin < stream->end)
        return fail_in_segment(stream, fail(FARO_E_CORRUPT, "it ends within a record"));
    if (!records->count)
        return FARO_OK;
    if (stream->keyed && !stream->context->key)
        TRY(add_stored_keys(stream, records));
    stream->begin += records->value_at[records->count];
    TRY(records_copy(records, &dataset_of(stream)->engine->budget, buffer, records));
    shrink_buffers(stream);
    return FARO_OK;
}
