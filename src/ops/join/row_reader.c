#include "ops/join/row_reader.h"

#include "base/profiler.h"

uint64_t row_source_bytes(const struct row_source *source, bool *known)
{
    *known = source->spill || source->input->size_bytes != INPUT_SIZE_UNKNOWN;
    if (source->spill)
        return source->spill->bytes;
    return *known ? source->input->size_bytes : source->input_bytes;
}

bool row_source_ended(const struct row_source *source)
{
    return source->spill ? spill_has_ended(source->spill) : input_ended(source->input);
}

static faro_status start_load(struct row_reader *reader)
{
    struct row_source *source = reader->source;
    faro_status status = FARO_OK;
    profiler_lock(&source->mutex, HOLD_INPUT);
    if (!spill_has_ended(source->spill) && !source->failed) {
        reader->turn ^= 1;
        status = spill_read_start(reader->worker, source->spill, &reader->buffers[reader->turn],
                                  &reader->reading);
        reader->loading = !status;
        source->failed = status;
    }
    profiler_unlock(&source->mutex);
    return status;
}

static faro_status check_key(void *context, struct bytes record, struct key_buffer *keys)
{
    const struct row_reader *reader = context;
    struct bytes unused;
    return key_of_record(reader->renderer.key->spec, record, keys, &unused);
}

faro_status row_reader_open(struct row_reader *reader, const struct join *join,
                            struct row_source *source, struct worker *worker, size_t extra_bytes)
{
    const struct join_key *key = &join->keys[source->side];

    *reader = (struct row_reader){.source = source, .worker = worker};
    if (source->spill)
        return FARO_OK;
    reader->batch_bytes = join->memory.batch_bytes;
    reader->piece_bytes = join->memory.piece_bytes;
    reader->renderer = (struct renderer){
        .layout = &join->layout, .key = key, .side = source->side, .worker = worker};
    struct batch_options options = {key->checked ? NULL : key->spec, extra_bytes,
                                    .check = key->checked ? check_key : NULL, .context = reader};
    reader->empty_keys = &join->empty_keys[source->side];
    return batch_reader_open(source->input, worker, &options, &reader->batches);
}

void row_reader_close(struct row_reader *reader)
{
    if (reader->loading) {
        /* Something else has failed, and its message is the one to keep. */
        struct failure first = {0};
        struct records unused;
        failure_keep(&first, FARO_E_CANCELLED);
        spill_read_finish(reader->worker, reader->source->spill, &reader->reading, &unused);
        failure_raise(&first);
    }
    region_free(&reader->buffers[0]);
    region_free(&reader->buffers[1]);
    batch_reader_close(reader->batches);
    reader->source->members_met |= reader->renderer.members_met;
}

static faro_status next_loaded(struct row_reader *reader, struct records *rows)
{
    struct row_source *source = reader->source;
    struct job *job = reader->worker->job;

    TRY(worker_check(reader->worker));
    if (!reader->loading)
        TRY(start_load(reader));
    if (!reader->loading)
        return FARO_OK;

    reader->loading = false;
    TRY(spill_read_finish(reader->worker, source->spill, &reader->reading, rows));
    job->stats.done_bytes += records_bytes(rows) + rows->count * RECORD_OFFSET_BYTES;
    if (source->spill->largest_load_bytes > spill_load_bytes(job)) {
        reader->turn ^= 1; /* there is no room for two long records: use the same buffer again */
        return FARO_OK;
    }
    TRY(start_load(reader));
    io_submit(reader->worker->queue);
    return FARO_OK;
}

static uint64_t count_empty_keys(const struct join_key *key, const struct records *rows)
{
    uint64_t count = 0;
    for (uint32_t i = 0; key->empty_size && i < rows->count; i++)
        if (UNLIKELY(rows->key_at[i + 1] - rows->key_at[i] == key->empty_size))
            count += memcmp(rows->keys + rows->key_at[i], key->empty, key->empty_size) == 0;
    return count;
}

static faro_status next_rendered(struct row_reader *reader, struct records *rows)
{
    const struct records *records = &reader->batch.records;

    if (reader->next == records->count) {
        reader->next = 0;
        TRY(batch_reader_next(reader->batches, reader->batch_bytes, &reader->batch));
        if (!records->count)
            return FARO_OK;
        reader->source->input_bytes += records->value_at[records->count] - records->value_at[0];
    }
    reader->position = reader->batch.position;
    reader->position.record += reader->next;
    faro_status status =
        render_rows(&reader->renderer, &reader->batch, reader->piece_bytes, &reader->next, rows);
    if (status != FARO_OK)
        return status == FARO_E_INPUT ? batch_reader_reject(reader->batches, reader->next, status)
                                      : status;
    *reader->empty_keys += count_empty_keys(reader->renderer.key, rows);
    return batch_reader_take_notes(reader->batches, 0, reader->renderer.key->spec,
                                   &reader->worker->keys);
}

/* Collects blocks into a piece. An oversize row is not copied, but returned ahead of them. */
static faro_status next_collected(struct row_reader *reader, struct records *rows)
{
    struct record_buffer *collected = &reader->worker->rows;
    if (!reader->collecting)
        record_buffer_clear(collected);
    reader->collecting = true;
    do {
        rows->count = 0;
        TRY(next_loaded(reader, rows));
        if (rows->count && records_bytes(rows) > spill_load_bytes(reader->worker->job))
            return FARO_OK;
        TRY(record_buffer_append_all(collected, rows));
    } while (rows->count && record_buffer_bytes(collected, 0) < reader->piece_bytes);
    reader->collecting = false;
    *rows = record_buffer_records(collected);
    return FARO_OK;
}

faro_status row_reader_next(struct row_reader *reader, struct records *rows)
{
    rows->count = 0;
    if (reader->batches)
        return next_rendered(reader, rows);
    return reader->piece_bytes ? next_collected(reader, rows) : next_loaded(reader, rows);
}
