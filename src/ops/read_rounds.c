#include "ops/read_rounds.h"

#include "merge/merge.h"

/* An input of unknown size is assumed to be this many times the budget. */
#define UNKNOWN_BUDGETS 4000
/* A round ends after this many times the budget in any case, so that lists are compacted. */
#define ROUND_BUDGETS 16

static size_t fan_in(const struct read_rounds *rounds)
{
    const struct job *job = rounds->runs->job;
    return runs_fan_in(job, rounds->merge_bytes + job_spare_bytes(job, 0));
}

/* Smaller blocks let a merge take more runs, but a disk reads them more slowly. */
void rounds_fit_blocks(struct job *job, size_t merge_bytes, uint64_t runs)
{
    size_t least_bytes =
        CLAMP(job->engine->cache.slab_bytes / BLOCKS_PER_SLAB / 2, 16 * KIB, 64 * KIB);
    while (job->block_bytes > least_bytes && runs_fan_in(job, merge_bytes) < runs)
        job->block_bytes /= 2;
}

void rounds_open(struct read_rounds *rounds)
{
    struct job *job = rounds->runs->job;
    uint64_t input_bytes = rounds->input->size_bytes;
    if (input_bytes == INPUT_SIZE_UNKNOWN)
        input_bytes = (uint64_t)UNKNOWN_BUDGETS * job->budget->plan_bytes;
    /* Records fill about half of a batch's memory, and keys may make them half as long again. */
    uint64_t runs = 3 * (input_bytes / MIN(job->work_bytes / rounds->workers, BATCH_BYTES_MAX));
    rounds_fit_blocks(job, rounds->merge_bytes + job_spare_bytes(job, 0), runs);
}

/* Whether the rest of the input needs runs as long as the budget, for one pass to take them all. */
static bool needs_long_runs(const struct read_rounds *rounds)
{
    struct runs *runs = rounds->runs;
    const struct job *job = runs->job;
    pthread_mutex_lock(&runs->mutex);
    /* A worker that is told to stop still makes runs of what it has read ahead. */
    double count = (double)(runs->count + 4 * (size_t)rounds->workers);
    pthread_mutex_unlock(&runs->mutex);
    double done = (double)job->stats.done_bytes, total = (double)rounds->input->stored_bytes;
    if (!rounds->input->stored_bytes)
        return count >= (double)fan_in(rounds) / (runs->prefers_short_runs ? 1 : 8);
    double rest_bytes = (double)runs->bytes * MAX(total - done, 0) / MAX(done, 1);
    /* A long run is about three quarters of the budget. It is better to begin them too early. */
    double run_bytes = 0.6 * (double)(job->owns_engine ? job->budget->plan_bytes : job->work_bytes);
    return count + rest_bytes / run_bytes >= 0.9 * (double)fan_in(rounds);
}

bool rounds_due(struct read_rounds *rounds, size_t batch_bytes)
{
    const struct runs *runs = rounds->runs;
    const struct budget *budget = runs->job->budget;
    uint64_t bytes = runs->bytes - rounds->began_bytes;
    if (rounds->due || bytes < runs->job->work_bytes / 4 * 3)
        return rounds->due;
    /* Each worker may add one more run, and then their merge needs some room too. */
    size_t used_bytes =
        budget->used_bytes - MIN(runs->job->engine->cache.idle_bytes, budget->used_bytes);
    bool full = used_bytes + rounds->workers * batch_bytes > budget->plan_bytes ||
                bytes > budget->plan_bytes;
    if (runs->makes_long_runs
            ? full
            : bytes / ROUND_BUDGETS > budget->plan_bytes || needs_long_runs(rounds))
        rounds->due = true;
    return rounds->due;
}

static faro_status compact_lists(struct worker *worker, void *context)
{
    struct runs *runs = context;
    for (struct run *run = runs->list; run < runs->list + runs->count; run++)
        if (!run->is_listed)
            TRY(block_list_compact(worker, &run->spill.blocks, true));
    return FARO_OK;
}

static uint64_t first_open(const void *input, uint64_t from)
{
    return input_first_open(input, from);
}

faro_status rounds_end(struct read_rounds *rounds)
{
    struct runs *runs = rounds->runs;
    struct open_operands open = {first_open, rounds->input};
    rounds->count += rounds->due;
    if (!rounds->count)
        return FARO_OK;
    runs->is_growing = true;
    if (runs->makes_long_runs)
        TRY(merge_cached(runs, open));
    bool ended = input_ended(rounds->input),
         starts = !runs->makes_long_runs && !ended && needs_long_runs(rounds);
    runs->makes_long_runs |= starts;
    runs->job->spills.reuses_memory = runs->makes_long_runs && !ended;
    /* Evict the earlier runs from memory, to leave it for the short ones. */
    if (starts || ended)
        TRY(slab_cache_empty(&runs->job->engine->cache, starts));
    /* Runs that are listed in a journal must stay as they are. */
    if (runs->count >= 2 * fan_in(rounds) && !runs->to_disk)
        TRY(merge_early(runs, runs->count - fan_in(rounds) + 1, open));
    runs->is_growing = false;
    rounds->began_bytes = runs->bytes;
    return workers_run(runs->job, 1, compact_lists, runs);
}

faro_status rounds_merge_early(struct runs *runs, const struct input *input, size_t runs_left)
{
    runs->is_growing = true;
    TRY(merge_early(runs, runs_left, (struct open_operands){first_open, input}));
    runs->is_growing = false;
    return workers_run(runs->job, 1, compact_lists, runs);
}
