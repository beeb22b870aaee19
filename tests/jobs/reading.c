#include "reading.h"

#include <stdlib.h>

struct stretch {
    struct position position;
    uint64_t serial, count;
    void *bytes;
    size_t size;
};

struct collector {
    struct reading *reading;
    pthread_mutex_t mutex;
    struct turn turn;
    struct stretch *stretches;
    size_t count;
};

static void collect(struct collector *collector, const struct feed_batch *batch)
{
    const struct records *records = &batch->records;
    struct reading *reading = collector->reading;
    size_t size = records->value_at[records->count] - records->value_at[0];
    void *bytes = memcpy(malloc(size), records_value(records, 0).data, size);
    pthread_mutex_lock(&collector->mutex);
    if (collector->count % 1024 == 0)
        collector->stretches =
            reallocarray(collector->stretches, collector->count + 1024, sizeof(struct stretch));
    collector->stretches[collector->count++] =
        (struct stretch){batch->position, batch->serial, records->count, bytes, size};
    size_t used = reading->input->engine->budget.used_bytes + records->count * reading->extra_bytes;
    reading->peak_bytes = MAX(reading->peak_bytes, used);
    pthread_mutex_unlock(&collector->mutex);
}

static faro_status drain(struct collector *collector, struct worker *worker, struct feed *feed)
{
    const struct reading *reading = collector->reading;
    size_t memory_bytes = reading->memory_bytes ?: worker->engine->work_bytes / worker->count;
    for (unsigned taken = 1;; taken++) {
        struct feed_batch batch;
        TRY(feed_next(feed, memory_bytes, &batch));
        if (!batch.records.count)
            return FARO_OK;
        for (uint32_t i = 0; reading->reject && i < batch.records.count; i++)
            if (!memcmp(records_value(&batch.records, i).data, reading->reject,
                        strlen(reading->reject)))
                return feed_reject(feed, i, fail(FARO_E_INPUT, "rejected"));
        collect(collector, &batch);
        if (reading->sequential) {
            TRY(turn_wait(&collector->turn, worker, batch.serial));
            turn_pass(&collector->turn, batch.serial + batch.records.count);
        }
        if (taken == reading->stop_after)
            feed_stop(feed);
    }
}

static faro_status work(struct worker *worker, void *context)
{
    struct collector *collector = context;
    struct input *input = collector->reading->input;
    struct feed_options options = {.key = input->key,
                                   .extra_bytes = collector->reading->extra_bytes};
    struct feed *feed;
    TRY(feed_open(input, worker, &options, &feed));
    faro_status status = drain(collector, worker, feed);
    feed_close(feed);
    return status;
}

static int by_position(const void *a, const void *b)
{
    const struct stretch *x = a, *y = b;
    return position_before(y->position, x->position) - position_before(x->position, y->position);
}

static void join_stretches(const struct collector *collector, uint64_t first_serial)
{
    struct reading *reading = collector->reading;
    if (collector->count)
        qsort(collector->stretches, collector->count, sizeof(struct stretch), by_position);
    FILE *text = open_memstream(&reading->text, &reading->size);
    for (size_t i = 0; i < collector->count; i++) {
        const struct stretch *stretch = &collector->stretches[i];
        if (i && stretch->position.input == stretch[-1].position.input)
            cr_assert_eq(stretch->position.record, stretch[-1].position.record + stretch[-1].count);
        else if (!reading->resumed && (i || !first_serial))
            cr_assert_eq(stretch->position.record, 0);
        if (reading->sequential)
            cr_assert_eq(stretch->serial, first_serial + reading->records);
        fwrite(stretch->bytes, 1, stretch->size, text);
        reading->records += stretch->count;
    }
    fclose(text);
    reading->batches = collector->count;
    cr_assert_eq(input_records(reading->input), first_serial + reading->records);
}

faro_status reading_run(struct reading *reading)
{
    uint64_t first_serial = input_records(reading->input);
    struct collector collector = {reading, PTHREAD_MUTEX_INITIALIZER, TURN_INIT, NULL, 0};
    turn_pass(&collector.turn, first_serial);
    struct faro_engine *engine = reading->input->engine;
    faro_status status = workers_run(engine, engine->workers, work, &collector);
    if (status == FARO_OK)
        join_stretches(&collector, first_serial);
    for (size_t i = 0; i < collector.count; i++)
        free(collector.stretches[i].bytes);
    free(collector.stretches);
    return status;
}

void reading_free(struct reading *reading)
{
    free(reading->text);
}

struct faro_engine *engine_with(struct engine_options options)
{
    struct faro_engine *engine;
    assert_ok(engine_open(&options, &engine));
    return engine;
}

faro_status open_operands(struct faro_engine *engine, const char *const *operands,
                          struct input_options options, struct input **input)
{
    size_t count = 0;
    while (operands[count])
        count++;
    return input_open(engine, operands, count, &options, input);
}
