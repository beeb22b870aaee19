#include "merge/merge.h"

/* What runs ask of a pass. */
struct pass_demand {
    size_t runs;
    size_t streams;
    size_t oversize_bytes; /* beyond a usual block for each */
};

struct pass_planner {
    struct runs *runs;
    struct worker *alone;
    size_t memory_bytes;
    struct pass_demand most;
};

struct merge_pass_task {
    struct merge *merge;
    struct run merged;
    struct turn turn;
};

static struct pass_demand demand_of(const struct job *job, const struct run *run)
{
    size_t usual_bytes = spill_load_bytes(job);
    return (struct pass_demand){1, run->read != NULL,
                                MAX(run->spill.largest_load_bytes, usual_bytes) - usual_bytes};
}

static struct pass_demand sum(struct pass_demand a, struct pass_demand b)
{
    return (struct pass_demand){a.runs + b.runs, a.streams + b.streams,
                                a.oversize_bytes + b.oversize_bytes};
}

static struct pass_demand total_demand(const struct runs *runs, size_t from)
{
    struct pass_demand total = {0};
    for (size_t i = from; i < runs->count; i++)
        total = sum(total, demand_of(runs->job, &runs->list[i]));
    return total;
}

static bool fits(const struct pass_planner *planner, struct pass_demand demand)
{
    const struct pass_demand *most = &planner->most;
    return demand.runs <= 2 || (demand.runs <= most->runs && demand.streams <= most->streams &&
                                demand.oversize_bytes <= most->oversize_bytes);
}

static unsigned workers_for(const struct pass_planner *planner, const struct runs *runs)
{
    if (planner->alone)
        return 1;
    return job_workers_for(runs->job, total_demand(runs, 0).streams ? UINT64_MAX : runs->bytes);
}

static faro_status spill_slice(void *context, struct worker *worker, const struct slice *slice)
{
    struct merge_pass_task *pass = context;
    struct spill piece = {.to_disk = pass->merged.spill.to_disk};
    faro_status status = spill_append(worker, &piece, &slice->records);
    status = status ?: turn_wait(&pass->turn, worker, slice->ticket);
    status = status ?: spill_splice(worker->job, &pass->merged.spill, &piece);
    if (status)
        spill_free(worker->job, &piece);
    else
        turn_pass(&pass->turn, slice->ticket + 1);
    return status;
}

static faro_status respill(struct worker *worker, void *context)
{
    struct merge_pass_task *pass = context;
    return merge_each_slice(pass->merge, worker, spill_slice, pass) ?: spill_flush(worker);
}

/* Merges all of `group` into one run of `out`. */
static faro_status merge_group(const struct pass_planner *planner, struct runs *group,
                               struct runs *out)
{
    struct merge_pass_task pass = {
        .merged = {.position = group->list[0].position, .spill = {.to_disk = group->to_disk}},
    };
    unsigned workers = workers_for(planner, group);
    TRY(merge_open_pass(group, workers, planner->memory_bytes, &pass.merge));
    faro_status status = planner->alone ? respill(planner->alone, &pass)
                                        : workers_run(group->job, workers, respill, &pass);
    merge_close(pass.merge);
    if (status)
        spill_free(group->job, &pass.merged.spill);
    return status ?: runs_adopt(out, &pass.merged);
}

/* How many runs from `from` on to merge next, when `others` is what all the runs now ask. */
static size_t group_size(const struct pass_planner *planner, size_t from, struct pass_demand others)
{
    const struct runs *runs = planner->runs;
    struct pass_demand group = {0}, merged = {.runs = 1};
    while (from + group.runs < runs->count &&
           (group.runs < 2 || !fits(planner, sum(others, merged)))) {
        struct pass_demand next = demand_of(runs->job, &runs->list[from + group.runs]);
        if (!fits(planner, sum(group, next)))
            break;
        group = sum(group, next);
        merged.oversize_bytes = MAX(merged.oversize_bytes, next.oversize_bytes);
        others = (struct pass_demand){others.runs - 1, others.streams - next.streams,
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
static faro_status sweep(const struct pass_planner *planner, struct runs *next)
{
    struct runs *runs = planner->runs;
    for (size_t from = 0; from < runs->count;) {
        struct pass_demand all = sum(total_demand(next, 0), total_demand(runs, from));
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
    struct job *job = runs->job;
    struct pass_planner planner = {
        runs, alone, memory_bytes,
        .most = {
            .runs = runs_fan_in(job, memory_bytes),
            .streams = runs->max_open ?: SIZE_MAX,
            .oversize_bytes = 2 * job->record_limit_bytes / (alone ? alone->count : 1),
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
    count_passes(&job->stats, passes + (passes || job->stats.spill_bytes));
    return merge_open_pass(runs, workers_for(&planner, runs), memory_bytes, merge);
}

faro_status merge_alone(struct runs *runs, struct worker *worker, size_t memory_bytes,
                        slice_fn *visit, void *context)
{
    struct merge *merge;
    TRY(merge_open(runs, worker, memory_bytes, &merge));
    faro_status status = merge_each_slice(merge, worker, visit, context);
    merge_close(merge);
    return status;
}
