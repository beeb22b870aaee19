/* Arrow streams through the library, from a producer that counts what has been released. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "format/arrow/abi.h"
#include "support/support.h"

SANDBOX_SUITE(arrow_stream);

#define PADDING_BYTES 200
#define STRIDE 7919 /* a prime, so that ids are a permutation */

/* Its columns are "id", and "text" of PADDING_BYTES that start with the id. */
struct producer {
    int64_t batch_rows, batch_count;
    int64_t failing_batch; /* from 1, or 0 for none */
    int64_t made, most_held;
    _Atomic int64_t released;
    int stream_releases;
};

struct made_batch {
    struct producer *producer;
    struct ArrowArray columns[2], *children[2];
    const void *buffers[3][2];
    int64_t values[];
};

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    static struct ArrowSchema id = {"l", "id", .release = release_schema};
    static struct ArrowSchema text = {"w:200", "text", .release = release_schema};
    static struct ArrowSchema *children[] = {&id, &text};
    (void)stream;
    *out = (struct ArrowSchema){"+s", "", .n_children = 2, children, .release = release_schema};
    return 0;
}

static void release_batch(struct ArrowArray *array)
{
    ((struct made_batch *)array->private_data)->producer->released++;
    free(array->private_data);
    array->release = NULL;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    struct producer *producer = stream->private_data;
    int64_t rows = producer->batch_rows;
    out->release = NULL;
    if (producer->made + 1 == producer->failing_batch)
        return EIO;
    if (producer->made == producer->batch_count)
        return 0;
    struct made_batch *batch = calloc(1, sizeof *batch + rows * (8 + PADDING_BYTES));
    uint8_t *texts = (uint8_t *)(batch->values + rows);
    for (int64_t i = 0; i < rows; i++) {
        batch->values[i] = (producer->made * rows + i) * STRIDE % (rows * producer->batch_count);
        store_le64(texts + i * PADDING_BYTES, batch->values[i]);
    }
    batch->producer = producer;
    batch->buffers[0][1] = batch->values;
    batch->buffers[1][1] = texts;
    for (int i = 0; i < 2; i++)
        *(batch->children[i] = &batch->columns[i]) =
            (struct ArrowArray){rows, .n_buffers = 2, .buffers = batch->buffers[i]};
    *out = (struct ArrowArray){rows,
                               .n_buffers = 1,
                               .n_children = 2,
                               .buffers = batch->buffers[2],
                               .children = batch->children,
                               .release = release_batch,
                               .private_data = batch};
    int64_t held = ++producer->made - producer->released;
    producer->most_held = MAX(producer->most_held, held);
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return "the well is dry";
}

static void release_stream(struct ArrowArrayStream *stream)
{
    ((struct producer *)stream->private_data)->stream_releases++;
    stream->release = NULL;
}

static struct ArrowArrayStream stream_of(struct producer *producer)
{
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream,
                                     producer};
}

static void assert_all_released(const struct producer *producer)
{
    cr_assert_eq(producer->released, producer->made);
    cr_assert_eq(producer->stream_releases, 1);
}

static faro_engine *open_engine(void)
{
    faro_engine *engine;
    faro_engine_options options = {sizeof options, .memory_bytes = 8 * MIB};
    assert_ok(faro_engine_open(&options, &engine));
    return engine;
}

static faro_usage usage_of(const faro_engine *engine)
{
    faro_usage usage = {.size = sizeof usage};
    assert_ok(faro_engine_usage(engine, &usage));
    return usage;
}

static faro_job *sort_of(faro_engine *engine, struct ArrowArrayStream in,
                         struct ArrowArrayStream *out)
{
    faro_job *job;
    assert_ok(faro_job_create(engine, "sort", &job));
    assert_ok(faro_job_set(job, "by", "id"));
    assert_ok(faro_job_add_input_arrow(job, &in, "numbers"));
    cr_assert_null(in.release);
    assert_ok(faro_job_output_arrow(job, out));
    return job;
}

/* Releases the batch, and returns the id that should follow it. */
static int64_t check_batch(struct ArrowArray *batch, int64_t id)
{
    const int64_t *ids = batch->children[0]->buffers[1];
    const uint8_t *texts = batch->children[1]->buffers[1];
    bool agrees = true;
    for (int64_t i = 0; i < batch->length; i++, id++)
        agrees &= ids[i] == id && (int64_t)load_le64(texts + i * PADDING_BYTES) == id;
    cr_assert(agrees);
    batch->release(batch);
    return id;
}

static int64_t check_rest(struct ArrowArrayStream *stream)
{
    for (int64_t id = 0;;) {
        struct ArrowArray batch;
        cr_assert_eq(stream->get_next(stream, &batch), 0, "%s", stream->get_last_error(stream));
        if (!batch.release)
            return id;
        id = check_batch(&batch, id);
    }
}

Test(arrow_stream, a_long_stream_is_spilled_and_released_as_it_is_read)
{
    faro_engine *engine = open_engine();
    struct producer producer = {.batch_rows = 500, .batch_count = 400};
    struct ArrowArrayStream out;
    faro_job *job = sort_of(engine, stream_of(&producer), &out);
    cr_assert_eq(producer.made, 0);
    cr_assert_eq(check_rest(&out), 200000);
    cr_assert_eq(check_rest(&out), 0);
    cr_assert_lt(producer.most_held, 100);
    cr_assert_gt(usage_of(engine).spill_bytes, 0);
    assert_all_released(&producer);

    const char *json;
    faro_progress progress = {.size = sizeof progress};
    assert_ok(faro_job_report(job, FARO_REPORT_STATISTICS, &json));
    assert_ok(faro_job_progress(job, &progress));
    cr_assert(progress.records_in == 200000 && progress.records_out == 200000);
    out.release(&out);
    faro_job_destroy(job);
    faro_engine_close(engine);
}

Test(arrow_stream, a_dropped_stream_frees_all_and_its_batches_outlast_the_engine)
{
    faro_engine *engine = open_engine();
    struct producer producer = {.batch_rows = 60000, .batch_count = 1};
    struct ArrowArrayStream out;
    struct ArrowArray batch;
    faro_job *job = sort_of(engine, stream_of(&producer), &out);
    cr_assert_eq(out.get_next(&out, &batch), 0);
    cr_assert_lt(batch.length, 60000);
    uint64_t busy_bytes = usage_of(engine).memory_bytes;
    out.release(&out);
    cr_assert_lt(usage_of(engine).memory_bytes, busy_bytes / 2);
    assert_all_released(&producer);
    faro_job_destroy(job);
    faro_engine_close(engine);
    check_batch(&batch, 0);
}

static void *destroy(void *job)
{
    faro_job_destroy(job);
    return NULL;
}

Test(arrow_stream, the_stream_keeps_its_job_alive_and_may_feed_another)
{
    struct producer producer = {.batch_rows = 10, .batch_count = 300};
    struct ArrowArrayStream between, out;
    pthread_t thread;
    faro_job_destroy(sort_of(NULL, stream_of(&producer), &between));
    cr_assert_eq(pthread_create(&thread, NULL, destroy, sort_of(NULL, between, &out)), 0);
    cr_assert_eq(check_rest(&out), 3000);
    out.release(&out);
    pthread_join(thread, NULL);
    assert_all_released(&producer);
}

Test(arrow_stream, a_failure_or_a_cancel_reaches_the_consumer)
{
    for (int64_t failing = 0; failing < 200; failing += 99) {
        struct producer producer = {1000, 300, .failing_batch = failing};
        struct ArrowArrayStream out;
        struct ArrowArray batch;
        faro_job *job = sort_of(NULL, stream_of(&producer), &out);
        if (!failing)
            faro_job_cancel(job);
        for (int i = 0; i < 2; i++)
            cr_assert_eq(out.get_next(&out, &batch), failing ? EIO : ECANCELED);
        cr_assert_str_eq(out.get_last_error(&out),
                         failing ? "numbers: the well is dry" : "cancelled");
        assert_all_released(&producer);
        faro_job_destroy(job);
        out.release(&out);
    }
}

Test(arrow_stream, a_stream_is_released_even_by_a_job_that_cannot_start)
{
    struct producer first = {.batch_rows = 1}, second = {.batch_rows = 1};
    struct ArrowArrayStream in = stream_of(&first), out;
    faro_job *job;
    assert_ok(faro_job_create(NULL, "sort", &job));
    assert_ok(faro_job_set(job, "by", "nope"));
    assert_ok(faro_job_add_input_arrow(job, &in, "first"));
    assert_fails(faro_job_output_arrow(job, &out), FARO_E_INPUT, "nope");
    cr_assert_null(out.release);
    in = stream_of(&second);
    cr_assert_neq(faro_job_add_input_arrow(job, &in, "second"), FARO_OK);
    assert_all_released(&first);
    assert_all_released(&second);
    faro_job_destroy(job);
}

/* The sample has every layout, so a sanitizer sees each of them go out and come in. */
Test(arrow_stream, the_golden_dataset_passes_through_a_stream)
{
    char path[PATH_MAX];
    struct ArrowArrayStream rows;
    faro_job *cat, *sort;
    snprintf(path, sizeof path, "%s/tests/data/golden-arrow/dataset", getenv("FARO_SOURCE"));
    assert_ok(faro_job_create(NULL, "cat", &cat));
    assert_ok(faro_job_add_input(cat, path));
    assert_ok(faro_job_output_arrow(cat, &rows));
    assert_ok(faro_job_create(NULL, "sort", &sort));
    assert_ok(faro_job_add_input_arrow(sort, &rows, "rows"));
    assert_ok(faro_job_set(sort, "by", "id"));
    assert_ok(faro_job_set(sort, "output", "out.jsonl"));
    assert_ok(faro_job_run(sort));
    faro_job_destroy(sort);
    faro_job_destroy(cat);
    assert_shell("cmp out.jsonl %s/../rows.jsonl", path);
}
