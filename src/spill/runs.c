#include "spill/runs.h"

#include <stdlib.h>

/* Up to this many runs, a merge's slices stay in that cache too. */
#define RUNS_PREFERRED 256

struct runs runs_like(const struct runs *runs)
{
    return (struct runs){.job = runs->job,
                         .order = runs->order,
                         .fold = runs->fold,
                         .to_disk = runs->to_disk,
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
    return CLAMP(memory_bytes / 2 / (spill_load_bytes(job) + PAGE_BYTES), 4, FAN_IN_MAX);
}

size_t runs_batch_bytes(const struct runs *runs, size_t memory_bytes, unsigned workers,
                        uint64_t input_bytes)
{
    size_t most = MIN(memory_bytes / workers, BATCH_BYTES_MAX);
    /* An input of unknown size is taken to be a quarter done. */
    uint64_t expected = input_bytes && input_bytes != UINT64_MAX ? input_bytes : 4 * runs->bytes;
    size_t fan_in = MIN(runs_fan_in(runs->job, runs->job->work_bytes), RUNS_PREFERRED);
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
    bool wanted = !status && (run->read || run->spill.block_count);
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

faro_status runs_add(struct runs *runs, struct worker *worker, const struct records *batch,
                     struct position position)
{
    struct records parts[2];
    struct selection sorted;
    struct run run = {position, batch->count, .spill = {.to_disk = runs->to_disk}};
    TRY(runs_sort(runs, worker, batch, parts, &sorted));
    return adopt_if_written(runs, &run, spill_append(worker, &run.spill, &sorted));
}

faro_status runs_add_segments(struct runs *runs, struct worker *worker,
                              const struct selection *selection, struct position position)
{
    struct run run = {position, selection->count, .spill = {.to_disk = runs->to_disk}};
    return adopt_if_written(runs, &run, spill_append_segments(worker, &run.spill, selection));
}

static faro_status move_front(struct runs *runs, uint64_t bytes, struct runs *front)
{
    size_t count = 0;
    uint64_t taken = 0;
    while (count < runs->count && (!count || taken < bytes))
        taken += runs->list[count++].spill.bytes;
    if (!count)
        return FARO_OK;
    TRY(make_room(front, count));
    memcpy(front->list, runs->list, count * sizeof *runs->list);
    memmove(runs->list, runs->list + count, (runs->count - count) * sizeof *runs->list);
    front->count = count;
    front->bytes = taken;
    runs->count -= count;
    runs->bytes -= taken;
    return FARO_OK;
}

faro_status runs_take(struct runs *runs, uint64_t bytes, struct runs *front)
{
    *front = runs_like(runs);
    pthread_mutex_lock(&runs->mutex);
    faro_status status = move_front(runs, bytes, front);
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
