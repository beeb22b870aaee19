#include "merge/merge.h"

/* The resources that some runs need in one pass. */
struct pass_demand {
    size_t runs;
    size_t streams;
    size_t oversize_bytes; /* beyond a usual block for each */
};

struct pass_planner {
    struct runs *runs;
    struct worker *alone;
    size_t memory_bytes;
    struct pass_demand most;   /* that one pass takes */
    size_t runs_left;          /* it merges until there are no more than this */
    struct open_operands open; /* zeroes once all the runs are there */
};

struct merge_pass_task {
    struct merge *merge;
    struct run merged;
    struct turn turn;
};

static struct pass_demand demand_of(const struct runs *runs, const struct run *run)
{
    bool is_deferred = !run->read && merge_can_defer_large(runs);
    return (struct pass_demand){1, run->read != NULL,
                                is_deferred ? 0 : run_oversize_bytes(runs->job, run)};
}

static struct pass_demand sum(struct pass_demand a, struct pass_demand b)
{
    return (struct pass_demand){a.runs + b.runs, a.streams + b.streams,
                                a.oversize_bytes + b.oversize_bytes};
}

static struct pass_demand total_demand(const struct runs *runs)
{
    struct pass_demand total = {0};
    for (size_t i = 0; i < runs->count; i++)
        total = sum(total, demand_of(runs, &runs->list[i]));
    return total;
}

static bool fits(const struct pass_planner *planner, struct pass_demand demand, size_t most_runs)
{
    const struct pass_demand *most = &planner->most;
    return demand.runs <= 2 || (demand.runs <= most_runs && demand.streams <= most->streams &&
                                demand.oversize_bytes <= most->oversize_bytes);
}

static faro_status open_pass(const struct pass_planner *planner, struct runs *runs,
                             struct merge **merge)
{
    unsigned workers =
        job_workers_for(runs->job, total_demand(runs).streams ? UINT64_MAX : runs->bytes);
    return merge_open_pass(runs, planner->alone ? 1 : workers, planner->memory_bytes,
                           planner->most.oversize_bytes, merge);
}

static faro_status respill_slice(void *context, struct worker *worker, const struct slice *slice)
{
    struct merge_pass_task *pass = context;
    struct spill *merged = &pass->merged.spill, piece = {merged->to_disk, .will_be_spliced = true};
    faro_status status = spill_append(worker, &piece, &slice->records);
    status = status ?: turn_wait(&pass->turn, worker, slice->ticket);
    status = status ?: spill_splice(worker->job, merged, &piece);
    status = status ?: block_list_compact(worker, &merged->blocks, false);
    if (status)
        spill_free(worker->job, &piece);
    else
        turn_pass(&pass->turn, slice->ticket + 1);
    return status;
}

static faro_status respill(struct worker *worker, void *context)
{
    struct merge_pass_task *pass = context;
    return merge_each_slice(pass->merge, worker, respill_slice, pass) ?: spill_flush(worker);
}

static faro_status merge_into_run(const struct pass_planner *planner, struct runs *group,
                                  struct merge_pass_task *pass)
{
    TRY(open_pass(planner, group, &pass->merge));
    faro_status status = planner->alone
                             ? respill(planner->alone, pass)
                             : workers_run(group->job, merge_workers(pass->merge), respill, pass);
    merge_close(pass->merge);
    return status;
}

/* Replaces the runs from `begin` up to `end` by one. */
static faro_status merge_group(const struct pass_planner *planner, size_t begin, size_t end,
                               bool from_cache)
{
    struct runs group, *runs = planner->runs;
    struct merge_pass_task pass = {.merged = {.position = runs->list[begin].position,
                                              .spill.to_disk = runs->to_disk || runs->is_growing}};
    for (size_t i = begin; i < end; i++) {
        pass.merged.records += runs->list[i].records;
        pass.merged.merges = MAX(pass.merged.merges, runs->list[i].merges + !from_cache);
    }
    TRY(runs_extract(runs, begin, end, &group));
    faro_status status = merge_into_run(planner, &group, &pass);
    runs_free(&group);
    /* Streams may have had no records. */
    if (status || spill_has_ended(&pass.merged.spill))
        spill_free(runs->job, &pass.merged.spill);
    else
        runs_put_back(runs, begin, &pass.merged);
    return status;
}

/* Whether no run will ever come between this one and the one before. */
static bool follows(const struct pass_planner *planner, const struct run *run)
{
    const struct open_operands *open = &planner->open;
    return !open->first ||
           open->first(open->context, run[-1].position.input) >= run->position.input;
}

/* The end of the group to merge that starts at `begin`. `all` is the demand of all the runs. */
static size_t group_end(const struct pass_planner *planner, size_t begin, unsigned merges,
                        struct pass_demand all)
{
    const struct runs *runs = planner->runs;
    struct pass_demand others = all, group = {0}, merged = {.runs = 1};
    for (const struct run *run = runs->list + begin; run < runs->list + runs->count; run++) {
        struct pass_demand next = demand_of(runs, run);
        if ((group.runs >= 2 && fits(planner, sum(others, merged), planner->runs_left)) ||
            run->merges > merges || (group.runs && !follows(planner, run)) ||
            !fits(planner, sum(group, next), planner->most.runs))
            break;
        group = sum(group, next);
        merged.oversize_bytes = MAX(merged.oversize_bytes, next.oversize_bytes);
        others = (struct pass_demand){others.runs - 1, others.streams - next.streams,
                                      others.oversize_bytes - next.oversize_bytes};
    }
    return begin + group.runs;
}

static unsigned most_merges(const struct runs *runs)
{
    unsigned most = 0;
    for (size_t i = 0; i < runs->count; i++)
        most = MAX(most, runs->list[i].merges);
    return most;
}

/* Sweeps over the runs, those that have been merged least first, until few enough are left. */
static faro_status merge_down(const struct pass_planner *planner)
{
    struct runs *runs = planner->runs;
    struct pass_demand all = total_demand(runs);
    for (unsigned merges = 0; merges <= most_merges(runs); merges++) {
        for (size_t begin = 0; begin < runs->count; begin++) {
            if (fits(planner, all, planner->runs_left))
                return FARO_OK;
            size_t end = group_end(planner, begin, merges, all),
                   others = runs->count - (end - begin);
            if (end - begin < 2)
                continue;
            TRY(merge_group(planner, begin, end, false));
            begin -= runs->count == others;
            all = total_demand(runs);
        }
    }
    return FARO_OK;
}

static struct pass_planner planner_of(struct runs *runs, struct worker *alone, size_t memory_bytes)
{
    struct job *job = runs->job;
    size_t largest = 0;
    for (size_t i = 0; i < runs->count; i++)
        largest = MAX(largest, runs->list[i].read ? job->record_limit_bytes
                                                  : run_oversize_bytes(job, &runs->list[i]));
    size_t oversize_bytes = 2 * job->record_limit_bytes / (alone ? alone->count : 1);
    /* The reserve is worth taking, though it evicts spills, if it saves a pass. */
    if (!alone && runs->count > runs_fan_in(job, memory_bytes) &&
        (!largest || merge_can_defer_large(runs))) {
        size_t spare_bytes = job_spare_bytes(job, largest);
        memory_bytes += spare_bytes;
        oversize_bytes -= MIN(spare_bytes, oversize_bytes);
    }
    size_t fan_in = runs_fan_in(job, memory_bytes);
    return (struct pass_planner){runs,
                                 alone,
                                 memory_bytes,
                                 {fan_in, runs->max_open ?: SIZE_MAX, oversize_bytes},
                                 .runs_left = fan_in};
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
    struct stats *stats = &runs->job->stats;
    struct pass_planner planner = planner_of(runs, alone, memory_bytes);
    TRY(merge_down(&planner));
    unsigned earlier = most_merges(runs);
    count_passes(stats, earlier + (earlier || stats->spill_bytes));
    return open_pass(&planner, runs, merge);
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

faro_status merge_cached(struct runs *runs, struct open_operands open)
{
    struct pass_planner planner = planner_of(runs, NULL, runs->job->work_bytes);
    planner.open = open;
    for (size_t begin = 0; begin < runs->count; begin++) {
        struct pass_demand group = {0};
        for (const struct run *run = runs->list + begin; run < runs->list + runs->count; run++) {
            struct pass_demand more = sum(group, demand_of(runs, run));
            if (!run->is_short || (group.runs && !follows(&planner, run)) ||
                !fits(&planner, more, planner.most.runs))
                break;
            group = more;
        }
        if (group.runs)
            TRY(merge_group(&planner, begin, begin + group.runs, true));
    }
    return FARO_OK;
}

faro_status merge_early(struct runs *runs, size_t runs_left, struct open_operands open)
{
    struct pass_planner planner = planner_of(runs, NULL, runs->job->work_bytes);
    planner.runs_left = runs_left;
    planner.open = open;
    return merge_down(&planner);
}

faro_status merge_early_alone(struct runs *runs, struct worker *worker, size_t memory_bytes,
                              size_t runs_left)
{
    struct pass_planner planner = planner_of(runs, worker, memory_bytes);
    planner.runs_left = runs_left;
    return spill_flush(worker) ?: merge_down(&planner);
}
