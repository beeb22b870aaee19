#include "ops/sort/sorter.h"

#include <stdlib.h>

#include "base/thread.h"
#include "sort/gather.h"

static struct sorter_slot *slot_of(struct faro_sorter *sorter, uint64_t batch)
{
    return &sorter->slots[batch % (sorter->workers + 1)];
}

/* *slot is NULL when there will be no more. */
static faro_status take_batch(struct faro_sorter *sorter, struct worker *worker,
                              struct sorter_slot **slot)
{
    faro_status status = worker_check(worker);
    pthread_mutex_lock(&sorter->mutex);
    while (!status && sorter->taken == sorter->filled && !sorter->draining)
        status = worker_wait(worker, &sorter->changed, &sorter->mutex);
    *slot = sorter->taken < sorter->filled ? slot_of(sorter, sorter->taken++) : NULL;
    pthread_mutex_unlock(&sorter->mutex);
    return status;
}

static faro_status add_run(struct faro_sorter *sorter, struct worker *worker,
                           const struct sorter_slot *slot)
{
    struct records batch = record_buffer_records(&slot->batch.buffer);
    lease_take_permit(&sorter->job.lease);
    faro_status status = runs_add(&sorter->runs, worker, &batch, slot->position);
    if (!status && leases_outnumber_workers(&sorter->job.lease))
        status = worker_release_memory(worker);
    lease_return_permit(&sorter->job.lease);
    return status;
}

static faro_status sort_batches(struct worker *worker, void *context)
{
    struct faro_sorter *sorter = context;
    for (;;) {
        struct sorter_slot *slot;
        TRY(take_batch(sorter, worker, &slot));
        if (!slot)
            return FARO_OK;
        TRY(add_run(sorter, worker, slot));
        pthread_mutex_lock(&sorter->mutex);
        slot->full = false;
        pthread_cond_broadcast(&sorter->changed);
        pthread_mutex_unlock(&sorter->mutex);
    }
}

/* Gives the batch to the team, which starts with `workers` if it is not running. */
static faro_status submit(struct faro_sorter *sorter, unsigned workers)
{
    if (!sorter->team)
        TRY(team_start(&sorter->job, workers, sort_batches, sorter, &sorter->team));
    struct sorter_slot *slot = slot_of(sorter, sorter->filled);
    slot->position.record = sorter->records;
    sorter->records += slot->batch.buffer.count;
    pthread_mutex_lock(&sorter->mutex);
    slot->full = true;
    sorter->filled++;
    pthread_cond_broadcast(&sorter->changed);
    pthread_mutex_unlock(&sorter->mutex);
    return FARO_OK;
}

/* Waits until the team is done with a slot, and empties it. */
static faro_status reclaim(struct faro_sorter *sorter, struct sorter_slot *slot)
{
    faro_status status = FARO_OK;
    pthread_mutex_lock(&sorter->mutex);
    while (slot->full && !(status = team_check(sorter->team)))
        cond_wait_briefly(&sorter->changed, &sorter->mutex);
    pthread_mutex_unlock(&sorter->mutex);
    if (!status)
        caller_batch_clear(&slot->batch, sorter->batch_bytes);
    return status;
}

static void free_batches(struct faro_sorter *sorter)
{
    for (unsigned i = 0; i <= sorter->workers; i++)
        caller_batch_free(&sorter->slots[i].batch);
}

/* Makes runs of all the batches, ends the team and forgets the plan. */
static faro_status drain(void *context)
{
    struct faro_sorter *sorter = context;
    if (sorter->filling->buffer.count)
        TRY(submit(sorter, 1));
    pthread_mutex_lock(&sorter->mutex);
    sorter->draining = true;
    pthread_cond_broadcast(&sorter->changed);
    pthread_mutex_unlock(&sorter->mutex);
    TRY(team_join(&sorter->team));

    free_batches(sorter);
    sorter->filling = &sorter->slots[0].batch;
    sorter->filled = sorter->taken = 0;
    sorter->draining = false;
    sorter->workers = 0;
    lease_set_held(&sorter->job.lease, 0);
    return FARO_OK;
}

static void size_batches(struct faro_sorter *sorter)
{
    unsigned slots = sorter->workers + 1;
    size_t allowance = lease_allowance(&sorter->job.lease);
    sorter->batch_bytes =
        runs_batch_bytes(&sorter->runs, MIN(allowance, sorter->memory_bytes), slots, 0);
    size_t planned = MIN(sorter->batch_bytes * slots, allowance),
           held = sorter->job.lease.held_bytes;
    lease_set_held(&sorter->job.lease, MAX(planned, held));
}

/* The sorter's share of the engine's workers is in proportion to its share of the memory. */
static void plan(struct faro_sorter *sorter)
{
    const struct memory_lease *lease = &sorter->job.lease;
    const struct faro_engine *engine = sorter->job.engine;
    size_t workers = howmany(engine->workers * lease->share_bytes, engine->work_bytes);
    sorter->memory_bytes = lease_affordable(lease, engine->work_bytes);
    if (lease_has_host(lease))
        workers = MIN(workers, 1 + sorter->memory_bytes / 2 / lease->all->spill_buffer_bytes);
    sorter->workers = CLAMP(workers, 1, engine->workers);
    size_batches(sorter);
}

static faro_status next_batch(struct faro_sorter *sorter)
{
    /* The budget has room for one oversize record, not for one in every slot. */
    struct sorter_slot *last = slot_of(sorter, sorter->filled);
    bool oversize = caller_batch_bytes(&last->batch) > sorter->batch_bytes;
    TRY(submit(sorter, sorter->workers));
    if (oversize)
        TRY(reclaim(sorter, last));
    size_batches(sorter);
    struct sorter_slot *next = slot_of(sorter, sorter->filled);
    TRY(reclaim(sorter, next));
    sorter->filling = &next->batch;
    return FARO_OK;
}

static faro_status make_room(struct faro_sorter *sorter, size_t key_size, size_t value_size)
{
    TRY(job_check(&sorter->job));
    if (atomic_exchange(&sorter->job.lease.must_spill, false))
        TRY(drain(sorter));
    for (;;) {
        if (!sorter->workers)
            plan(sorter);
        faro_status status =
            caller_batch_grow(sorter->filling, key_size, value_size, sorter->batch_bytes);
        if (status == FARO_E_MEMORY && sorter->team)
            TRY(drain(sorter));
        else if (status || caller_batch_has_room(sorter->filling, key_size, value_size))
            return status;
        else
            TRY(next_batch(sorter));
    }
}

static faro_status check_unfinished(const struct faro_sorter *sorter)
{
    return sorter->finished ? fail(FARO_E_ARGUMENT, "the sorter has already finished") : FARO_OK;
}

faro_status sorter_put(struct faro_sorter *sorter, const faro_record *records, size_t count)
{
    TRY(check_unfinished(sorter));
    for (size_t i = 0; i < count; i++) {
        faro_bytes key = records[i].key, value = records[i].value;
        TRY(caller_batch_admit(sorter->job.engine, &records[i]));
        if (UNLIKELY(!caller_batch_has_room(sorter->filling, key.size, value.size)))
            TRY(make_room(sorter, key.size, value.size));
        struct record_buffer *buffer = &sorter->filling->buffer;
        bytes_store(buffer->keys.data + buffer->key_bytes, key);
        bytes_store(buffer->values.data + buffer->value_bytes, value);
        record_buffer_commit(buffer, key.size, value.size);
    }
    return FARO_OK;
}

static faro_status lend_slice(void *context, struct worker *worker, const struct slice *slice)
{
    struct faro_sorter *sorter = context;
    TRY(turn_wait(&sorter->turn, worker, slice->ticket));
    team_lend(worker->team, &slice->records);
    turn_pass(&sorter->turn, slice->ticket + 1);
    return FARO_OK;
}

static faro_status lend_slices(struct worker *worker, void *sorter)
{
    return merge_each_slice(((struct faro_sorter *)sorter)->merge, worker, lend_slice, sorter);
}

/* Records that never filled a batch need no thread, no copy into a run and no merge. */
static faro_status sort_in_place(struct faro_sorter *sorter)
{
    struct records batch = record_buffer_records(&sorter->filling->buffer);
    sorter->alone = (struct worker){.job = &sorter->job, .folded.budget = sorter->job.budget};
    if (batch.count)
        TRY(runs_sort(&sorter->runs, &sorter->alone, &batch, sorter->parts, &sorter->rest));
    lease_set_held(&sorter->job.lease, caller_batch_peak_bytes(sorter->filling));
    lease_fix(&sorter->job.lease, 0);
    return FARO_OK;
}

faro_status sorter_finish(struct faro_sorter *sorter)
{
    TRY(check_unfinished(sorter));
    sorter->finished = true;
    /* It cannot give this memory back, so it keeps no more than a merge would. */
    if (!sorter->records &&
        caller_batch_peak_bytes(sorter->filling) <= lease_allowance(&sorter->job.lease) / 4)
        return sort_in_place(sorter);
    TRY(drain(sorter));
    unsigned useful = job_workers_for(&sorter->job, sorter->runs.bytes);
    TRY(merge_open(&sorter->runs, NULL, lease_fix(&sorter->job.lease, SIZE_MAX), &sorter->merge));
    return team_start(&sorter->job, MIN(useful, merge_workers(sorter->merge)), lend_slices, sorter,
                      &sorter->team);
}

faro_status sorter_next(struct faro_sorter *sorter, faro_record *records, size_t capacity,
                        size_t *count)
{
    struct selection *rest = &sorter->rest;
    if (!sorter->finished)
        return fail(FARO_E_ARGUMENT, "call faro_sorter_finish() before faro_sorter_next()");
    if (!capacity)
        return fail(FARO_E_ARGUMENT, "`capacity` is 0");
    if (!rest->count) {
        const void *slice = NULL;
        if (sorter->team)
            TRY(team_borrow(sorter->team, &slice));
        if (!slice)
            return FARO_OK;
        *rest = *(const struct selection *)slice;
    }
    *count = MIN(capacity, rest->count);
    for (size_t i = 0; i < *count; i++) {
        gather_prefetch(rest, i, true);
        records[i] = (faro_record){.key = bytes_public(selection_key(rest, i)),
                                   .value = bytes_public(selection_value(rest, i))};
    }
    *rest = selection_range(rest, *count, rest->count);
    return FARO_OK;
}

faro_status sorter_spill(struct faro_sorter *sorter)
{
    if (!sorter->finished)
        TRY(drain(sorter));
    return slab_cache_empty(&sorter->job.engine->cache, true);
}

faro_status sorter_open(struct faro_engine *engine, const faro_sorter_options *options,
                        struct faro_sorter **opened)
{
    size_t slots = engine->workers + 1;
    struct faro_sorter *sorter = *opened =
        calloc(1, sizeof *sorter + slots * sizeof *sorter->slots);
    if (!sorter)
        return fail_memory();
    for (size_t i = 0; i < slots; i++)
        sorter->slots[i].batch = (struct caller_batch){.buffer.budget = &engine->budget,
                                                       .sort_bytes = KEY_SORT_BYTES,
                                                       .combines = options->combine != NULL};
    sorter->filling = &sorter->slots[0].batch;
    sorter->callbacks = (struct callbacks){
        .compare = options->compare,
        .combine = options->combine,
        .context = options->context,
        .framing.kind = FARO_FRAMING_RAW,
        .record_limit_bytes = engine->record_limit_bytes,
    };
    job_open(&sorter->job, engine, drain, sorter);
    sorter->runs = callbacks_runs(&sorter->callbacks, &sorter->job);
    return FARO_OK;
}

void sorter_close(struct faro_sorter *sorter)
{
    sorter->job.cancelled = true;
    lease_close(&sorter->job.lease);
    pthread_cond_broadcast(&sorter->changed);
    team_abandon(&sorter->team);
    merge_close(sorter->merge);
    worker_close(&sorter->alone);
    runs_free(&sorter->runs);
    free_batches(sorter);
    job_close(&sorter->job);
    free(sorter);
}
