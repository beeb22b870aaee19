/* Drives partials through the combiners and the merge, and divides the memory between them. */
#include "ops/reduce/pass.h"

#include "ops/phases.h"
#include "ops/reduce/aggregates.h"
#include "ops/reduce/combiner.h"
#include "ops/reduce/partials.h"

/* A batch that stays in the second-level cache leaves the most of it to the table's hot keys. */
#define BATCH_BYTES (2 * MIB)

struct team_pass {
    struct reduce *reduce;
    struct input *input;
    struct runs *runs;
};

static size_t share_of(const struct worker *worker)
{
    return worker->job->work_bytes / worker->count;
}

size_t pass_writer_bytes(const struct worker *worker)
{
    return MIN(2 * UNORDERED_PIECE_BYTES, share_of(worker) / 8);
}

struct runs pass_runs(const struct reduce *reduce)
{
    return (struct runs){.job = reduce->job, .fold = state_fold(&reduce->query)};
}

static faro_status fill_combiner(struct partials *partials, struct combiner *combiner)
{
    for (;;) {
        struct records chunk;
        TRY(partials_next(partials, &chunk));
        if (!chunk.count)
            return FARO_OK;
        TRY(combiner_add(combiner, chunk));
    }
}

/*
 * Combines what this worker gets of `input`, into `runs`. Given a `writer`, groups that all fit in
 * the table are written there instead.
 */
static faro_status combine(struct reduce *reduce, struct worker *worker, struct input *input,
                           struct runs *runs, size_t memory_bytes, struct sink_writer *writer)
{
    size_t batch_bytes = MIN(BATCH_BYTES, memory_bytes / 4);
    struct combiner combiner = {0};
    struct partials partials;

    faro_status status = partials_open(&partials, &reduce->query, input, worker, batch_bytes);
    if (!status)
        status = combiner_open(&combiner, &reduce->query, runs, worker, memory_bytes - batch_bytes);
    if (!status)
        status = fill_combiner(&partials, &combiner);
    reduce->columns_met |= partials.columns_met;
    partials_close(&partials);
    if (!status)
        status = writer && combiner_holds_all(&combiner)
                     ? rows_write_table(&reduce->query, &combiner.table, writer)
                     : combiner_finish(&combiner);
    reduce->passed_on += combiner.passed_on;
    reduce->bypassed += combiner.bypassed;
    combiner_close(&combiner);
    return status;
}

static faro_status write_partials(void *reduce, const struct slice *slice,
                                  struct sink_writer *writer)
{
    return rows_write_partials(&((struct reduce *)reduce)->query, &slice->records, writer);
}

/* A total has its row even when there are no records. */
static faro_status add_empty_total(const struct query *query, struct worker *worker,
                                   struct runs *runs)
{
    struct record_buffer buffer = {.budget = worker->job->budget};
    struct state nothing = {0};
    faro_status status = state_pack(query, (struct bytes){0}, &nothing, &buffer);
    if (!status) {
        struct records partial = record_buffer_records(&buffer);
        status = runs_add(runs, worker, &partial, worker->position);
    }
    record_buffer_free(&buffer);
    return status;
}

static faro_status combine_in_team(struct worker *worker, void *context)
{
    struct team_pass *pass = context;
    const struct query *query = &pass->reduce->query;
    if (query->grouping == GROUPING_TOTAL && worker->index == 0)
        TRY(add_empty_total(query, worker, pass->runs));
    return combine(pass->reduce, worker, pass->input, pass->runs, share_of(worker), NULL);
}

faro_status pass_combine(struct reduce *reduce, struct input *input, struct runs *runs)
{
    struct team_pass pass = {.reduce = reduce, .input = input, .runs = runs};
    return workers_run(reduce->job, job_workers_for(reduce->job, input->size_bytes),
                       combine_in_team, &pass);
}

faro_status pass_merge(struct reduce *reduce, struct runs *runs)
{
    return merge_phase_run(&(struct merge_phase){.runs = runs,
                                                 .sink = reduce->sink,
                                                 .write = write_partials,
                                                 .context = reduce,
                                                 .unordered = !reduce->sorted,
                                                 .builds_rows = true});
}

faro_status pass_alone(struct reduce *reduce, struct input *input, struct sink_writer *writer)
{
    struct worker *worker = writer->worker;
    size_t memory_bytes = share_of(worker) - pass_writer_bytes(worker);
    struct runs runs = pass_runs(reduce);
    struct merge_phase merging = {.runs = &runs,
                                  .memory_bytes = memory_bytes,
                                  .write = write_partials,
                                  .context = reduce,
                                  .unordered = true};

    faro_status status = combine(reduce, worker, input, &runs, memory_bytes, writer);
    if (!status && runs.count)
        status = worker_release_memory(worker) ?: merge_phase_run_alone(&merging, writer);
    runs_free(&runs);
    return status;
}
