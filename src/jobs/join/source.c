/* Shares out one side's rows among workers. */
#include "jobs/join/source.h"

#define NO_BLOCK SIZE_MAX

uint64_t source_bytes(const struct source *source, bool *known)
{
    *known = source->spill || source->input->size_bytes != INPUT_SIZE_UNKNOWN;
    if (source->spill)
        return source->spill->bytes;
    return *known ? source->input->size_bytes : source->input_bytes;
}

bool source_ended(const struct source *source)
{
    return source->spill ? source->next_block >= source->spill->block_count
                         : input_ended(source->input);
}

static faro_status start_load(struct tap *tap)
{
    const struct spill *spill = tap->source->spill;
    size_t block = tap->source->next_block++;

    if (block >= spill->block_count)
        return FARO_OK;
    tap->turn ^= 1;
    TRY(spill_load_start(tap->worker, spill, block, &tap->buffers[tap->turn], &tap->load));
    tap->loading = block;
    return FARO_OK;
}

static faro_status check_key(void *context, struct bytes record, struct key_buffer *keys)
{
    const struct tap *tap = context;
    struct bytes unused;
    return key_of_record(tap->renderer.key->spec, record, keys, &unused);
}

faro_status tap_open(struct tap *tap, const struct join *join, struct source *source,
                     struct worker *worker, size_t extra_bytes)
{
    const struct join_key *key = &join->keys[source->side];

    *tap = (struct tap){.source = source, .worker = worker, .loading = NO_BLOCK};
    if (source->spill)
        return FARO_OK;
    tap->feed_bytes = join->memory.feed_bytes;
    tap->piece_bytes = join->memory.piece_bytes;
    renderer_open(&tap->renderer, &join->shape, key, source->side);
    struct feed_options options = {key->checked ? NULL : key->spec, extra_bytes,
                                   key->checked ? check_key : NULL, tap};
    tap->empty_keys = &join->empty_keys[source->side];
    return feed_open(source->input, worker, &options, &tap->feed);
}

void tap_close(struct tap *tap)
{
    if (tap->loading != NO_BLOCK) {
        /* Something else has failed, and its message is the one to keep. */
        struct failure first = {0};
        struct records unused;
        failure_keep(&first, FARO_E_CANCELLED);
        spill_load_finish(tap->worker, &tap->load, &unused);
        failure_raise(&first);
    }
    region_free(&tap->buffers[0]);
    region_free(&tap->buffers[1]);
    feed_close(tap->feed);
    tap->source->members_met |= tap->renderer.members_met;
    renderer_close(&tap->renderer);
}

static faro_status next_loaded(struct tap *tap, struct records *rows)
{
    struct source *source = tap->source;
    struct faro_engine *engine = tap->worker->engine;

    TRY(worker_check(tap->worker));
    if (tap->loading == NO_BLOCK)
        TRY(start_load(tap));
    size_t block = tap->loading;
    if (block == NO_BLOCK)
        return FARO_OK;

    tap->loading = NO_BLOCK;
    TRY(spill_load_finish(tap->worker, &tap->load, rows));
    spill_drop(engine, source->spill, block);
    engine->stats.done_bytes += records_bytes(rows) + rows->count * ROW_OFFSET_BYTES;
    if (source->spill->largest_load_bytes > spill_load_bytes(engine)) {
        tap->turn ^= 1; /* there is no room for two long records: use the same buffer again */
        return FARO_OK;
    }
    TRY(start_load(tap));
    io_submit(tap->worker->queue);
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

static faro_status next_rendered(struct tap *tap, struct records *rows)
{
    const struct records *records = &tap->batch.records;

    /* What a long record needed must go before the feed lets another worker have one. */
    renderer_shed(&tap->renderer, tap->piece_bytes);
    if (tap->next == records->count) {
        tap->next = 0;
        TRY(feed_next(tap->feed, tap->feed_bytes, &tap->batch));
        if (!records->count)
            return FARO_OK;
        tap->source->input_bytes += records->value_at[records->count] - records->value_at[0];
    }
    tap->position = tap->batch.position;
    tap->position.record += tap->next;
    faro_status status =
        render_rows(&tap->renderer, &tap->batch, tap->piece_bytes, &tap->next, rows);
    if (status != FARO_OK)
        return status == FARO_E_INPUT ? feed_reject(tap->feed, tap->next, status) : status;
    *tap->empty_keys += count_empty_keys(tap->renderer.key, rows);
    return feed_take_notes(tap->feed, tap->renderer.key->spec, &tap->renderer.buffer);
}

faro_status tap_next(struct tap *tap, struct records *rows)
{
    rows->count = 0;
    return tap->feed ? next_rendered(tap, rows) : next_loaded(tap, rows);
}
