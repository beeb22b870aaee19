#include "spill/runs.h"

#include <stdlib.h>

/* Up to this many runs, a merge's slices stay in the processor's cache. */
#define RUNS_PREFERRED 256

struct runs runs_like(const struct runs *runs)
{
    return (struct runs){.job = runs->job,
                         .order = runs->order,
                         .fold = runs->fold,
                         .to_disk = runs->to_disk,
                         .is_growing = runs->is_growing,
                         .max_open = runs->max_open};
}

void runs_free(struct runs *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        spill_free(runs->job, &runs->list[i].spill);
    if (runs->capacity)
        budget_release(runs->job->budget, runs->capacity * sizeof *runs->list);
    free(runs->list);
    runs->list = NULL;
    runs->count = runs->capacity = 0;
    runs->bytes = 0;
}

size_t runs_fan_in(const struct job *job, size_t memory_bytes)
{
    /* The rest is for slices and for reading ahead. */
    return CLAMP(memory_bytes / 3 * 2 / runs_resident_bytes(job), 4, FAN_IN_MAX);
}

size_t runs_batch_bytes(const struct runs *runs, size_t memory_bytes, unsigned workers,
                        uint64_t input_bytes)
{
    size_t most = MIN(memory_bytes / workers, BATCH_BYTES_MAX);
    /* An input of unknown size is taken to be a quarter done. */
    uint64_t expected = input_bytes && input_bytes != UINT64_MAX ? input_bytes : 4 * runs->bytes;
    if (runs->makes_long_runs)
        expected = runs->job->budget->plan_bytes;
    size_t fan_in = MIN(runs_fan_in(runs->job, runs->job->work_bytes / 2), RUNS_PREFERRED);
    /* Records fill about half of a batch's memory. Powers of two keep it from changing often. */
    uint64_t needed = (uint64_t)1 << bit_width(2 * (expected / fan_in));
    return CLAMP(needed, MIN(CACHED_BATCH_BYTES, most / 4), most);
}

faro_status runs_sort(const struct runs *runs, struct worker *worker, const struct records *batch,
                      struct records parts[2], struct selection *sorted)
{
    size_t count = batch->count;
    TRY(region_reserve(&worker->sort_space, runs->job->budget, count * KEY_SORT_BYTES));
    parts[0] = *batch;
    uint64_t *entries = key_sort(&runs->order, batch, runs->fold.enabled, worker->sort_space.data);
    if (runs->fold.enabled)
        TRY(fold_entries(&runs->fold, parts, 1, entries, &count, &worker->folded));
    *sorted = (struct selection){parts, entries, count};
    return FARO_OK;
}

static faro_status make_room(struct runs *runs, size_t capacity)
{
    size_t charge = (capacity - runs->capacity) * sizeof *runs->list;
    TRY(budget_charge(runs->job->budget, charge));
    struct run *list = reallocarray(runs->list, capacity, sizeof *list);
    if (!list) {
        budget_release(runs->job->budget, charge);
        return fail_memory();
    }
    runs->list = list;
    runs->capacity = capacity;
    return FARO_OK;
}

static faro_status insert(struct runs *runs, const struct run *run)
{
    if (runs->count == runs->capacity)
        TRY(make_room(runs, runs->capacity + runs->capacity / 2 + 8));
    size_t at = runs->count++;
    for (; at && position_before(run->position, runs->list[at - 1].position); at--)
        runs->list[at] = runs->list[at - 1];
    runs->list[at] = *run;
    runs->bytes += run->spill.bytes;
    return FARO_OK;
}

/* Takes over `run` if `status`, that of writing it, is good. */
static faro_status adopt_if_written(struct runs *runs, struct run *run, faro_status status)
{
    bool wanted = !status && (run->read || !spill_has_ended(&run->spill));
    if (wanted) {
        pthread_mutex_lock(&runs->mutex);
        status = insert(runs, run);
        pthread_mutex_unlock(&runs->mutex);
    }
    if (status || !wanted)
        spill_free(runs->job, &run->spill);
    run->spill = (struct spill){.to_disk = run->spill.to_disk};
    return status;
}

faro_status runs_adopt(struct runs *runs, struct run *run)
{
    return adopt_if_written(runs, run, FARO_OK);
}

static struct run new_run(const struct runs *runs, struct position position, uint64_t records)
{
    return (struct run){position, records, .is_short = runs->makes_long_runs,
                        .spill.to_disk = runs->to_disk && !runs->makes_long_runs};
}

faro_status runs_add(struct runs *runs, struct worker *worker, const struct records *batch,
                     struct position position)
{
    struct records parts[2];
    struct selection sorted;
    TRY(runs_sort(runs, worker, batch, parts, &sorted));
    return runs_add_sorted(runs, worker, &sorted, position, batch->count);
}

faro_status runs_add_sorted(struct runs *runs, struct worker *worker,
                            const struct selection *sorted, struct position position,
                            uint64_t records)
{
    struct run run = new_run(runs, position, records);
    return adopt_if_written(runs, &run, spill_append(worker, &run.spill, sorted));
}

faro_status runs_add_segments(struct runs *runs, struct worker *worker,
                              const struct selection *selection, struct position position)
{
    struct run run = new_run(runs, position, selection->count);
    return adopt_if_written(runs, &run, spill_append_segments(worker, &run.spill, selection));
}

faro_status runs_extract(struct runs *runs, size_t begin, size_t end, struct runs *taken)
{
    *taken = runs_like(runs);
    if (begin == end)
        return FARO_OK;
    TRY(make_room(taken, end - begin));
    for (size_t i = begin; i < end; i++) {
        taken->list[taken->count++] = runs->list[i];
        taken->bytes += runs->list[i].spill.bytes;
    }
    memmove(runs->list + begin, runs->list + end, (runs->count - end) * sizeof *runs->list);
    runs->count -= taken->count;
    runs->bytes -= taken->bytes;
    return FARO_OK;
}

void runs_put_back(struct runs *runs, size_t begin, const struct run *run)
{
    memmove(runs->list + begin + 1, runs->list + begin, (runs->count++ - begin) * sizeof *run);
    runs->list[begin] = *run;
    runs->bytes += run->spill.bytes;
}

faro_status runs_take(struct runs *runs, uint64_t bytes, struct runs *front)
{
    pthread_mutex_lock(&runs->mutex);
    size_t count = 0;
    for (uint64_t taken = 0; count < runs->count && (!count || taken < bytes);)
        taken += runs->list[count++].spill.bytes;
    faro_status status = runs_extract(runs, 0, count, front);
    pthread_mutex_unlock(&runs->mutex);
    return status;
}

unsigned runs_readers(const struct runs *runs, unsigned workers)
{
    size_t largest = 1;
    for (size_t i = 0; i < runs->count; i++)
        largest = MAX(largest, runs->list[i].spill.largest_load_bytes);
    return CLAMP(runs->job->record_limit_bytes / largest, 1, workers);
}
