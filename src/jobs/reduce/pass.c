/* Drives partials through the combiners and the merge, and divides the memory between them. */
#include "jobs/reduce/pass.h"

#include "jobs/reduce/combiner.h"
#include "jobs/reduce/partials.h"
#include "jobs/reduce/state.h"
#include "shuffle/merge.h"

/* A batch that stays in the second-level cache leaves the most of it to the table's hot keys. */
#define FEED_BYTES (2 * MIB)
#define PORT_BYTES (256 * KIB)

struct team_pass {
    struct passes *passes;
    struct input *input;
    struct runs *runs;
    struct merge *merge;
};

static size_t share_of(const struct worker *worker)
{
    return worker->engine->work_bytes / worker->count;
}

size_t pass_port_bytes(const struct worker *worker)
{
    return MIN(PORT_BYTES, share_of(worker) / 16);
}

struct runs pass_runs(const struct passes *passes)
{
    return (struct runs){.engine = passes->engine, .fold = state_fold(passes->query)};
}

static faro_status feed_combiner(struct partials *partials, struct combiner *combiner)
{
    for (;;) {
        struct records stretch;
        TRY(partials_next(partials, &stretch));
        if (!stretch.count)
            return FARO_OK;
        TRY(combiner_add(combiner, stretch));
    }
}

/*
 * Combines what this worker gets of `input`, into `runs`. Given `rows`, groups that all fit in the
 * table are written there instead.
 */
static faro_status combine(struct passes *passes, struct worker *worker, struct input *input,
                           struct runs *runs, size_t memory_bytes, struct rows *rows)
{
    size_t feed_bytes = MIN(FEED_BYTES, memory_bytes / 4);
    struct combiner combiner = {0};
    struct partials partials;

    faro_status status = partials_open(&partials, passes->query, input, worker, feed_bytes);
    if (!status)
        status = combiner_open(&combiner, passes->query, runs, worker, memory_bytes - feed_bytes);
    if (!status)
        status = feed_combiner(&partials, &combiner);
    passes->columns_met |= partials.columns_met;
    partials_close(&partials);
    if (!status)
        status = rows && combiner_holds_all(&combiner) ? rows_write_table(rows, &combiner.table)
                                                       : combiner_finish(&combiner);
    passes->passed_on += combiner.passed_on;
    passes->bypassed += combiner.bypassed;
    combiner_close(&combiner);
    return status;
}

static faro_status write_slices(struct merge *merge, struct worker *worker, struct rows *rows,
                                bool sorted, struct slice *slice)
{
    for (;;) {
        TRY(merge_next(merge, worker, slice));
        if (!slice->records.count)
            return FARO_OK;
        if (sorted)
            port_begin(&rows->port, slice->ticket);
        TRY(rows_write_partials(rows, &slice->records));
        if (sorted)
            TRY(port_end(&rows->port, slice->ticket + 1));
    }
}

static faro_status write_merged(struct merge *merge, struct worker *worker, struct rows *rows,
                                bool sorted)
{
    struct slice slice = {0};
    faro_status status = write_slices(merge, worker, rows, sorted, &slice);
    slice_close(&slice);
    return status;
}

/* A total has its row even when there are no records. */
static faro_status add_empty_total(const struct query *query, struct worker *worker,
                                   struct runs *runs)
{
    struct arena arena = {.budget = &worker->engine->budget};
    struct state nothing = {0};
    faro_status status = state_pack(query, (struct bytes){0}, &nothing, &arena);
    if (!status) {
        struct records partial = arena_records(&arena);
        status = runs_add(runs, worker, &partial, worker->position);
    }
    arena_free(&arena);
    return status;
}

static faro_status combine_in_team(struct worker *worker, void *context)
{
    struct team_pass *pass = context;
    const struct query *query = pass->passes->query;
    if (query->grouping == GROUPING_TOTAL && worker->index == 0)
        TRY(add_empty_total(query, worker, pass->runs));
    return combine(pass->passes, worker, pass->input, pass->runs, share_of(worker), NULL);
}

faro_status pass_combine(struct passes *passes, struct input *input, struct runs *runs)
{
    struct team_pass pass = {.passes = passes, .input = input, .runs = runs};
    return workers_run(passes->engine, engine_workers_for(passes->engine, input->size_bytes),
                       combine_in_team, &pass);
}

static faro_status merge_in_team(struct worker *worker, void *context)
{
    struct team_pass *pass = context;
    struct passes *passes = pass->passes;
    /* In order, a slice's rows should fit in the port, or workers would print in turn. */
    size_t piece_bytes = passes->sorted ? share_of(worker) / 8 : pass_port_bytes(worker);
    struct rows rows;

    faro_status status = rows_open(&rows, passes->query, passes->output, worker, piece_bytes);
    if (!status)
        status = write_merged(pass->merge, worker, &rows, passes->sorted);
    if (!status)
        status = port_finish(&rows.port);
    rows_close(&rows);
    return status;
}

/* The budget has room for one outsize row at a time, and a port keeps what it has once needed. */
static bool has_outsize_rows(const struct runs *runs)
{
    size_t usual_bytes = runs->engine->work_bytes / runs->engine->workers / 8;
    for (size_t i = 0; i < runs->count; i++)
        if (runs->list[i].spill.largest_load_bytes > MAX(usual_bytes, OUTSIZE_BYTES))
            return true;
    return false;
}

faro_status pass_merge(struct passes *passes, struct runs *runs)
{
    struct faro_engine *engine = passes->engine;
    struct team_pass pass = {.passes = passes};
    bool one_worker = has_outsize_rows(runs);

    TRY(merge_open(runs, NULL, engine->work_bytes / 8 * 5, &pass.merge));
    stats_phase(&engine->stats, "merge", merge_total_bytes(pass.merge));
    faro_status status =
        workers_run(engine, one_worker ? 1 : merge_workers(pass.merge), merge_in_team, &pass);
    merge_close(pass.merge);
    return status;
}

static faro_status merge_alone(struct runs *runs, struct worker *worker, size_t memory_bytes,
                               struct rows *rows)
{
    struct merge *merge;
    TRY(worker_rest(worker));
    TRY(merge_open(runs, worker, memory_bytes, &merge));
    faro_status status = write_merged(merge, worker, rows, false);
    merge_close(merge);
    return status;
}

faro_status pass_alone(struct passes *passes, struct worker *worker, struct input *input,
                       struct rows *rows)
{
    size_t port_bytes = output_port_bytes(passes->output, pass_port_bytes(worker));
    size_t memory_bytes = share_of(worker) - MIN(port_bytes, share_of(worker) / 2);
    struct runs runs = pass_runs(passes);

    faro_status status = combine(passes, worker, input, &runs, memory_bytes, rows);
    if (!status && runs.count)
        status = merge_alone(&runs, worker, memory_bytes, rows);
    runs_free(&runs);
    return status;
}
