/*
 * Makes batches of chunks, and divides a feed's memory between the two. What records cost beyond
 * their own bytes is known only once they are batched, so each chunk is sized by the one before.
 */
#include "jobs/feed.h"

#include <stdlib.h>

#include "jobs/feed_chunk.h"
#include "jobs/input_sample.h"
#include "record/batch.h"

/* Keeps a chunk that is a little denser than the last from leaving a tiny second batch. */
#define COST_MARGIN 1.1
/* Long records cost next to nothing, but short ones may follow, and need room for real batches. */
#define COST_LEAST 0.15
/* A bit for each byte. */
#define COST_OF_SCREEN 0.125

struct feed {
    struct chunker chunker;
    struct batcher batcher;
    struct position position; /* of the last batch */
    uint64_t serial;
    struct records records;

    size_t batch_bytes;      /* the batcher's allowance for this chunk */
    size_t most_batch_bytes; /* the most it has used since it last gave its memory back */
    /* Of this chunk so far, or a guess before the first. */
    uint64_t value_bytes, cost_bytes;
};

static size_t cost_of_record(const struct batcher *batcher)
{
    return batcher->extra_bytes + sizeof(uint32_t) * (batcher->key ? 2 : 1);
}

faro_status feed_open(struct input *input, struct worker *worker,
                      const struct feed_options *options, struct feed **opened)
{
    struct feed *feed = malloc(sizeof *feed);
    if (!feed)
        return fail_memory();
    *feed = (struct feed){.chunker = {.input = input, .worker = worker, .screen.job = *options},
                          .batcher = {.budget = &input->engine->budget,
                                      .format = &input->format,
                                      .key = options->key,
                                      .checks = &input->supply->checks,
                                      .extra_bytes = options->extra_bytes,
                                      .record_limit_bytes = input->engine->record_limit_bytes},
                          .value_bytes = input->supply->record_bytes};
    feed->cost_bytes = cost_of_record(&feed->batcher);
    if (options->key && key_spec_has_keys(options->key))
        feed->cost_bytes += feed->value_bytes;
    *opened = feed;
    return FARO_OK;
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    batcher_free(&feed->batcher);
    chunker_free(&feed->chunker);
    free(feed);
}

void feed_stop(struct feed *feed)
{
    feed->chunker.stopped = true;
}

faro_status feed_blame(struct feed *feed, uint32_t ordinal, faro_status status)
{
    struct position position = {feed->position.input, feed->position.record + ordinal};
    feed->chunker.worker->position = position;
    return input_blame(feed->chunker.input, position.input, batcher_line(&feed->batcher, ordinal),
                       status);
}

faro_status feed_reject(struct feed *feed, uint32_t ordinal, faro_status status)
{
    struct position position = {feed->position.input, feed->position.record + ordinal};
    if (status == FARO_E_INPUT)
        sample_advise(feed->chunker.input, position,
                      feed->records.count ? records_value(&feed->records, ordinal)
                                          : batcher_rest(&feed->batcher));
    return feed_blame(feed, ordinal, status);
}

faro_status feed_take_notes(struct feed *feed, const struct key_spec *key,
                            struct key_buffer *buffer)
{
    return findings_add_keys(feed->chunker.input, feed->position.input, key, buffer);
}

/* What is left of a feed's memory after its part of the decoders'. */
static size_t usable_bytes(const struct feed *feed, size_t memory_bytes)
{
    const struct supply *supply = feed->chunker.input->supply;
    unsigned feeds = supply->borrows ? 1 : feed->chunker.worker->count;
    size_t decoding_bytes = supply->reading_bytes * MIN(supply->most_open, feeds) / feeds;
    return memory_bytes - MIN(decoding_bytes, memory_bytes / 4 * 3);
}

static faro_status take_chunk(struct feed *feed, size_t memory_bytes, bool *ended)
{
    struct chunker *chunker = &feed->chunker;
    memory_bytes = usable_bytes(feed, memory_bytes);
    double cost = COST_MARGIN * (double)feed->cost_bytes / (double)feed->value_bytes;
    cost = MAX(cost, COST_LEAST) + (chunker->input->is_screened ? COST_OF_SCREEN : 0);
    /* With read-ahead, only half of the buffers' bytes are being batched. */
    if (chunker->ahead.source)
        cost /= 2;
    size_t buffer_bytes = (size_t)((double)memory_bytes / (1 + cost));
    size_t batch_bytes = memory_bytes - buffer_bytes;
    if (chunker->has_reserve || feed->most_batch_bytes > batch_bytes + memory_bytes / 8) {
        batcher_free(&feed->batcher);
        feed->most_batch_bytes = 0;
    }

    struct chunk chunk;
    TRY(chunker_next(chunker, buffer_bytes, &chunk));
    *ended = !chunk.size;
    if (*ended)
        return FARO_OK;
    size_t held_bytes = chunker->has_reserve ? buffer_bytes : chunker_bytes(chunker);
    feed->batch_bytes = MAX(memory_bytes - MIN(held_bytes, memory_bytes), batch_bytes / 2 + 1);
    feed->position = chunk.position;
    feed->serial = chunk.serial;
    batcher_start(&feed->batcher, chunk.data, chunk.size, chunk.line);
    feed->batcher.dropped = chunk.dropped;
    return FARO_OK;
}

/* Learns from a batch what its records cost. */
static void measure(struct feed *feed, const struct records *records, bool opens_chunk)
{
    size_t value_bytes = records->value_at[records->count] - records->value_at[0];
    size_t cost_bytes =
        records_bytes(records) - value_bytes + records->count * cost_of_record(&feed->batcher);
    feed->value_bytes = value_bytes + (opens_chunk ? 0 : feed->value_bytes);
    feed->cost_bytes = cost_bytes + (opens_chunk ? 0 : feed->cost_bytes);
    feed->most_batch_bytes = MAX(feed->most_batch_bytes, cost_bytes);
}

faro_status feed_next(struct feed *feed, size_t memory_bytes, struct feed_batch *batch)
{
    struct worker *worker = feed->chunker.worker;
    bool opens_chunk = false, ended;
    feed->position.record += feed->records.count;
    feed->serial += feed->records.count;
    feed->records.count = 0;
    *batch = (struct feed_batch){0};
    for (;;) {
        if (feed->batch_bytes) {
            worker->position = feed->position;
            TRY(worker_check(worker));
            faro_status status = batcher_next(&feed->batcher, feed->batch_bytes, &batch->records);
            if (status != FARO_OK)
                return feed_reject(feed, 0,
                                   feed->batcher.over_limit ? engine_refuse_record(worker->engine)
                                                            : status);
            TRY(findings_add_batch(feed->chunker.input, feed->position.input, &feed->batcher));
            if (batch->records.count)
                break;
            feed->batch_bytes = 0;
        }
        TRY(take_chunk(feed, memory_bytes, &ended));
        if (ended) {
            /* Past every record, so that another worker's bad one ends any later wait. */
            worker->position = (struct position){UINT64_MAX, UINT64_MAX};
            return FARO_OK;
        }
        opens_chunk = true;
    }
    measure(feed, &batch->records, opens_chunk);
    feed->records = batch->records;
    batch->position = feed->position;
    batch->serial = feed->serial;
    worker->engine->stats.records_in += feed->records.count;
    return FARO_OK;
}
