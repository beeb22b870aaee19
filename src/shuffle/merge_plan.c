/* Merges neighbouring runs, as few as will do, until one pass can take what is left. */
#include "shuffle/merge_pass.h"

/* What runs ask of a pass. */
struct demand {
    size_t runs;
    size_t streams;
    size_t oversize_bytes; /* beyond a usual block for each */
};

struct planner {
    struct runs *runs;
    struct worker *alone;
    size_t memory_bytes;
    struct demand most;
};

struct pass {
    struct merge *merge;
    struct run merged;
    struct turn turn;
};

static struct demand demand_of(const struct faro_engine *engine, const struct run *run)
{
    size_t usual_bytes = spill_load_bytes(engine);
    return (struct demand){1, run->read != NULL,
                           MAX(run->spill.largest_load_bytes, usual_bytes) - usual_bytes};
}

static struct demand sum(struct demand a, struct demand b)
{
    return (struct demand){a.runs + b.runs, a.streams + b.streams,
                           a.oversize_bytes + b.oversize_bytes};
}

static struct demand total_demand(const struct runs *runs, size_t from)
{
    struct demand total = {0};
    for (size_t i = from; i < runs->count; i++)
        total = sum(total, demand_of(runs->engine, &runs->list[i]));
    return total;
}

static bool fits(const struct planner *planner, struct demand demand)
{
    const struct demand *most = &planner->most;
    return demand.runs <= 2 || (demand.runs <= most->runs && demand.streams <= most->streams &&
                                demand.oversize_bytes <= most->oversize_bytes);
}

static unsigned workers_for(const struct planner *planner, const struct runs *runs)
{
    if (planner->alone)
        return 1;
    return engine_workers_for(runs->engine,
                              total_demand(runs, 0).streams ? UINT64_MAX : runs->bytes);
}

static faro_status respill_slices(struct worker *worker, struct pass *pass, struct slice *slice,
                                  struct spill *piece)
{
    for (;;) {
        TRY(merge_next(pass->merge, worker, slice));
        if (!slice->records.count)
            return spill_flush(worker);
        TRY(spill_append(worker, piece, &slice->records));
        TRY(turn_wait(&pass->turn, worker, slice->ticket));
        TRY(spill_splice(worker->engine, &pass->merged.spill, piece));
        turn_pass(&pass->turn, slice->ticket + 1);
    }
}

static faro_status respill(struct worker *worker, void *context)
{
    struct pass *pass = context;
    struct slice slice = {0};
    struct spill piece = {.to_disk = pass->merged.spill.to_disk};
    faro_status status = respill_slices(worker, pass, &slice, &piece);
    slice_close(&slice);
    spill_free(worker->engine, &piece);
    return status;
}

/* Merges all of `group` into one run of `out`. */
static faro_status merge_group(const struct planner *planner, struct runs *group, struct runs *out)
{
    struct pass pass = {
        .merged = {.position = group->list[0].position, .spill = {.to_disk = group->to_disk}},
        .turn = TURN_INIT,
    };
    unsigned workers = workers_for(planner, group);
    TRY(merge_open_pass(group, workers, planner->memory_bytes, &pass.merge));
    faro_status status = planner->alone ? respill(planner->alone, &pass)
                                        : workers_run(group->engine, workers, respill, &pass);
    merge_close(pass.merge);
    if (status)
        spill_free(group->engine, &pass.merged.spill);
    return status ?: runs_adopt(out, &pass.merged);
}

/* How many runs from `from` on to merge next, when `others` is what all the runs now ask. */
static size_t group_size(const struct planner *planner, size_t from, struct demand others)
{
    const struct runs *runs = planner->runs;
    struct demand group = {0}, merged = {.runs = 1};
    while (from + group.runs < runs->count &&
           (group.runs < 2 || !fits(planner, sum(others, merged)))) {
        struct demand next = demand_of(runs->engine, &runs->list[from + group.runs]);
        if (!fits(planner, sum(group, next)))
            break;
        group = sum(group, next);
        merged.oversize_bytes = MAX(merged.oversize_bytes, next.oversize_bytes);
        others = (struct demand){others.runs - 1, others.streams - next.streams,
                                 others.oversize_bytes - next.oversize_bytes};
    }
    return group.runs;
}

static faro_status move_runs(struct runs *runs, size_t from, size_t count, struct runs *to)
{
    for (size_t i = from; i < from + count; i++)
        TRY(runs_adopt(to, &runs->list[i]));
    return FARO_OK;
}

/* One sweep over the runs, into `next`. It stops merging as soon as everything fits. */
static faro_status sweep(const struct planner *planner, struct runs *next)
{
    struct runs *runs = planner->runs;
    for (size_t from = 0; from < runs->count;) {
        struct demand all = sum(total_demand(next, 0), total_demand(runs, from));
        if (fits(planner, all) || from + 1 == runs->count)
            return move_runs(runs, from, runs->count - from, next);
        size_t count = group_size(planner, from, all);
        struct runs group = runs_like(runs);
        faro_status status = move_runs(runs, from, count, &group);
        status = status ?: merge_group(planner, &group, next);
        runs_free(&group);
        TRY(status);
        from += count;
    }
    return FARO_OK;
}

static void count_passes(struct stats *stats, uint64_t passes)
{
    /* Merges that run side by side, or one after another, each see only a part of the records. */
    uint64_t most = stats->merge_passes;
    while (most < passes && !atomic_compare_exchange_weak(&stats->merge_passes, &most, passes))
        continue;
}

faro_status merge_open(struct runs *runs, struct worker *alone, size_t memory_bytes,
                       struct merge **merge)
{
    struct faro_engine *engine = runs->engine;
    struct planner planner = {
        runs, alone, memory_bytes,
        .most = {
            .runs = merge_fan_in(engine, memory_bytes),
            .streams = runs->max_open ?: SIZE_MAX,
            .oversize_bytes = 2 * engine->record_limit_bytes / (alone ? alone->count : 1),
        }};
    uint64_t passes = 0;
    for (; !fits(&planner, total_demand(runs, 0)); passes++) {
        struct runs next = runs_like(runs);
        faro_status status = sweep(&planner, &next);
        runs_free(runs);
        status = status ?: move_runs(&next, 0, next.count, runs);
        runs_free(&next);
        TRY(status);
    }
    count_passes(&engine->stats, passes + (passes || engine->stats.spill_bytes));
    return merge_open_pass(runs, workers_for(&planner, runs), memory_bytes, merge);
}
