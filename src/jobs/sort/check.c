/*
 * sort -c. Workers check their batches side by side, then take turns, in input order, to check the
 * seam with the batch before and to report. So the first report is the earliest disorder.
 */
#include "jobs/sort/sort.h"

#include "jobs/feed.h"

/* Small enough to stay in the processor's cache between encoding and comparing. */
#define CHECK_BATCH_BYTES MIB

struct check {
    const struct sort_job *job;
    struct order order;
    struct turn turn;

    /* These belong to whoever has the turn. */
    struct arena previous; /* the last record so far */
    bool disorder;
};

static bool in_order(const struct check *check, const struct records *a, size_t a_at,
                     const struct records *b, size_t b_at)
{
    return order_compare(&check->order, a, a_at, b, b_at) < (check->job->unique ? 0 : 1);
}

static faro_status check_batch(struct check *check, struct worker *worker, struct feed *feed,
                               const struct feed_batch *batch)
{
    const struct records *records = &batch->records;
    uint32_t good = 1;
    while (good < records->count && in_order(check, records, good - 1, records, good))
        good++;

    TRY(turn_wait(&check->turn, worker, batch->serial));
    if (check->previous.count) {
        struct records previous = arena_records(&check->previous);
        if (!in_order(check, &previous, 0, records, 0))
            good = 0;
    }
    if (good < records->count) {
        const struct format *format = &check->job->input->format;
        struct bytes record = format_content(format, records_value(records, good));
        check->disorder = true;
        return feed_blame(feed, good,
                          fail(FARO_E_INPUT, "disorder: %.*s", (int)record.size, record.data));
    }
    arena_clear(&check->previous);
    TRY(arena_append(&check->previous, records_key(records, good - 1),
                     records_value(records, good - 1)));
    turn_pass(&check->turn, batch->serial + records->count);
    return FARO_OK;
}

static faro_status check_batches(struct check *check, struct worker *worker, struct feed *feed)
{
    size_t batch_bytes = MIN(worker->engine->work_bytes / worker->count, CHECK_BATCH_BYTES);
    for (;;) {
        struct feed_batch batch;
        TRY(feed_next(feed, batch_bytes, &batch));
        if (!batch.records.count)
            return FARO_OK;
        TRY(check_batch(check, worker, feed, &batch));
    }
}

static faro_status check_work(struct worker *worker, void *context)
{
    struct check *check = context;
    struct feed_options options = {.key = sort_encoded_key(check->job)};
    struct feed *feed;
    TRY(feed_open(check->job->input, worker, &options, &feed));
    faro_status status = check_batches(check, worker, feed);
    feed_close(feed);
    return status;
}

faro_status sort_check(const struct sort_job *job, bool *disorder)
{
    struct faro_engine *engine = job->input->engine;
    struct check check = {
        .job = job,
        .order = key_spec_order(job->key),
        .turn = TURN_INIT,
        .previous = {.budget = &engine->budget},
    };
    stats_phase(&engine->stats, "check", job->input->stored_bytes);
    faro_status status =
        workers_run(engine, engine_workers_for(engine, job->input->size_bytes), check_work, &check);
    arena_free(&check.previous);
    *disorder = check.disorder && status == FARO_E_INPUT;
    return *disorder ? FARO_OK : status ?: input_finish(job->input);
}
