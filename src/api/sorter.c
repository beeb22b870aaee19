/*
 * The sorter. The caller's thread only copies records in and hands them out.
 *
 * Going in, it fills a ring of batches, and a crew turns each full one into a run. Coming out, the
 * crew merges a slice each, and the worker whose slice is due lends it to the caller and waits to
 * get it back. Between the two, and when the sorter sheds, there is no crew.
 */
#include <stdlib.h>

#include "api/callbacks.h"
#include "api/crew.h"
#include "api/intake.h"
#include "api/sized.h"
#include "shuffle/merge.h"
#include "sort/gather.h"

struct slot {
    struct intake intake;
    struct position position;
    bool full; /* and so the crew's */
};

struct faro_sorter {
    struct tenant tenant;
    struct callbacks callbacks;
    struct runs runs;
    struct crew crew;

    /* The caller's. */
    struct intake *filling;
    unsigned workers;    /* the ring has one slot more; 0 until there is a plan */
    size_t memory_bytes; /* the most that the plan allows */
    size_t batch_bytes;
    uint64_t records;
    struct merge *merge;   /* once finished */
    struct selection rest; /* of the slice on loan */
    bool borrowing;

    /* Under the crew's mutex. */
    uint64_t filled, taken; /* batches */
    bool draining;
    uint64_t due; /* a slice's ticket */
    const struct selection *lent;
    struct slot slots[];
};

static struct slot *slot_of(struct faro_sorter *sorter, uint64_t batch)
{
    return &sorter->slots[batch % (sorter->workers + 1)];
}

/* *slot is NULL when there will be no more. */
static faro_status take_batch(struct faro_sorter *sorter, struct worker *worker, struct slot **slot)
{
    faro_status status = worker_check(worker);
    pthread_mutex_lock(&sorter->crew.mutex);
    while (!status && sorter->taken == sorter->filled && !sorter->draining)
        status = worker_wait(worker, &sorter->crew.changed, &sorter->crew.mutex);
    *slot = sorter->taken < sorter->filled ? slot_of(sorter, sorter->taken++) : NULL;
    pthread_mutex_unlock(&sorter->crew.mutex);
    return status;
}

static faro_status add_run(struct faro_sorter *sorter, struct worker *worker,
                           const struct slot *slot)
{
    struct records batch = arena_records(&slot->intake.arena);
    tenant_take_permit(&sorter->tenant);
    faro_status status = runs_add(&sorter->runs, worker, &batch, slot->position);
    if (!status && tenant_is_crowded(&sorter->tenant))
        status = worker_rest(worker);
    tenant_return_permit(&sorter->tenant);
    return status;
}

static faro_status sort_batches(struct worker *worker, void *context)
{
    struct faro_sorter *sorter = context;
    for (;;) {
        struct slot *slot;
        TRY(take_batch(sorter, worker, &slot));
        if (!slot)
            return FARO_OK;
        TRY(add_run(sorter, worker, slot));
        pthread_mutex_lock(&sorter->crew.mutex);
        slot->full = false;
        pthread_cond_broadcast(&sorter->crew.changed);
        pthread_mutex_unlock(&sorter->crew.mutex);
    }
}

/* Gives the batch to the crew, which starts with `workers` if it is not running. */
static faro_status submit(struct faro_sorter *sorter, unsigned workers)
{
    if (!sorter->crew.started)
        TRY(crew_start(&sorter->crew, workers, sort_batches));
    struct slot *slot = slot_of(sorter, sorter->filled);
    slot->position.record = sorter->records;
    sorter->records += slot->intake.arena.count;
    pthread_mutex_lock(&sorter->crew.mutex);
    slot->full = true;
    sorter->filled++;
    pthread_cond_broadcast(&sorter->crew.changed);
    pthread_mutex_unlock(&sorter->crew.mutex);
    return FARO_OK;
}

/* Waits until the crew is done with a slot, and empties it. */
static faro_status reclaim(struct faro_sorter *sorter, struct slot *slot)
{
    faro_status status = FARO_OK;
    pthread_mutex_lock(&sorter->crew.mutex);
    while (!status && slot->full)
        status = crew_wait(&sorter->crew);
    pthread_mutex_unlock(&sorter->crew.mutex);
    if (!status)
        intake_clear(&slot->intake, sorter->batch_bytes);
    return status;
}

static void free_batches(struct faro_sorter *sorter)
{
    for (unsigned i = 0; i <= sorter->workers; i++)
        intake_free(&sorter->slots[i].intake);
}

/* Makes runs of all the batches, ends the crew and forgets the plan. */
static faro_status drain(void *context)
{
    struct faro_sorter *sorter = context;
    if (sorter->filling->arena.count)
        TRY(submit(sorter, 1));
    pthread_mutex_lock(&sorter->crew.mutex);
    sorter->draining = true;
    pthread_cond_broadcast(&sorter->crew.changed);
    pthread_mutex_unlock(&sorter->crew.mutex);
    TRY(crew_join(&sorter->crew));

    free_batches(sorter);
    sorter->filling = &sorter->slots[0].intake;
    sorter->filled = sorter->taken = 0;
    sorter->draining = false;
    sorter->workers = 0;
    tenant_hold(&sorter->tenant, 0);
    return FARO_OK;
}

static void size_batches(struct faro_sorter *sorter)
{
    unsigned slots = sorter->workers + 1;
    size_t allowance = tenant_allowance(&sorter->tenant);
    sorter->batch_bytes =
        runs_batch_bytes(&sorter->runs, MIN(allowance, sorter->memory_bytes), slots, 0);
    size_t planned = MIN(sorter->batch_bytes * slots, allowance), held = sorter->tenant.held_bytes;
    tenant_hold(&sorter->tenant, MAX(planned, held));
}

/* Its part of the engine's workers goes by its part of the memory. */
static void plan(struct faro_sorter *sorter)
{
    const struct tenant *tenant = &sorter->tenant;
    const struct faro_engine *engine = tenant->engine;
    size_t workers = howmany(engine->workers * tenant->share_bytes, engine->work_bytes);
    sorter->memory_bytes = tenant_affordable(tenant, engine->work_bytes);
    if (tenant_has_host(tenant))
        workers = MIN(workers, 1 + sorter->memory_bytes / 2 / tenant_spiller_bytes(tenant));
    sorter->workers = CLAMP(workers, 1, engine->workers);
    size_batches(sorter);
}

static faro_status next_batch(struct faro_sorter *sorter)
{
    /* The budget has room for one outsize record, not for one in every slot. */
    struct slot *last = slot_of(sorter, sorter->filled);
    bool outsize = intake_bytes(&last->intake) > sorter->batch_bytes;
    TRY(submit(sorter, sorter->workers));
    if (outsize)
        TRY(reclaim(sorter, last));
    size_batches(sorter);
    struct slot *next = slot_of(sorter, sorter->filled);
    TRY(reclaim(sorter, next));
    sorter->filling = &next->intake;
    return FARO_OK;
}

static faro_status make_room(struct faro_sorter *sorter, size_t key_size, size_t value_size)
{
    TRY(tenant_check(&sorter->tenant));
    if (atomic_exchange(&sorter->tenant.asked, false))
        TRY(drain(sorter));
    for (;;) {
        if (!sorter->workers)
            plan(sorter);
        faro_status status =
            intake_grow(sorter->filling, key_size, value_size, sorter->batch_bytes);
        if (status == FARO_E_MEMORY && sorter->crew.started)
            TRY(drain(sorter));
        else if (status || intake_has_room(sorter->filling, key_size, value_size))
            return status;
        else
            TRY(next_batch(sorter));
    }
}

static faro_status check_unfinished(const struct faro_sorter *sorter)
{
    return sorter->merge ? fail(FARO_E_ARGUMENT, "the sorter has already finished") : FARO_OK;
}

static faro_status put(struct faro_sorter *sorter, const faro_record *records, size_t count)
{
    TRY(check_unfinished(sorter));
    for (size_t i = 0; i < count; i++) {
        faro_bytes key = records[i].key, value = records[i].value;
        TRY(intake_admit(sorter->tenant.engine, &records[i]));
        if (UNLIKELY(!intake_has_room(sorter->filling, key.size, value.size)))
            TRY(make_room(sorter, key.size, value.size));
        struct arena *arena = &sorter->filling->arena;
        bytes_store(arena->keys.data + arena->key_bytes, key);
        bytes_store(arena->values.data + arena->value_bytes, value);
        arena_commit(arena, key.size, value.size);
    }
    return FARO_OK;
}

faro_status faro_sorter_put(faro_sorter *sorter, const faro_record *records, size_t count)
{
    faro_status status = tenant_enter(&sorter->tenant);
    return tenant_leave(&sorter->tenant, status ? status : put(sorter, records, count));
}

/* Returns when the slice has had its turn with the caller. */
static faro_status lend(struct faro_sorter *sorter, struct worker *worker,
                        const struct slice *slice)
{
    struct crew *crew = &sorter->crew;
    faro_status status = worker_check(worker);
    pthread_mutex_lock(&crew->mutex);
    while (!status && sorter->due != slice->ticket)
        status = worker_wait(worker, &crew->changed, &crew->mutex);
    if (!status) {
        sorter->lent = &slice->records;
        pthread_cond_broadcast(&crew->changed);
        /* Even if the crew fails or is cancelled, the caller may be reading these records. */
        while (sorter->lent == &slice->records)
            pthread_cond_wait(&crew->changed, &crew->mutex);
    }
    pthread_mutex_unlock(&crew->mutex);
    return status;
}

static faro_status merge_slices(struct worker *worker, void *context)
{
    struct faro_sorter *sorter = context;
    struct slice slice = {0};
    faro_status status;
    do {
        status = merge_next(sorter->merge, worker, &slice);
        if (!status && slice.records.count)
            status = lend(sorter, worker, &slice);
    } while (!status && slice.records.count);
    slice_close(&slice);
    return status;
}

static faro_status finish(struct faro_sorter *sorter)
{
    TRY(check_unfinished(sorter));
    TRY(drain(sorter));
    uint64_t input_bytes = sorter->runs.bytes;
    size_t memory_bytes = tenant_settle(&sorter->tenant, SIZE_MAX);
    TRY(merge_open(&sorter->runs, NULL, memory_bytes, &sorter->merge));
    unsigned useful = engine_workers_for(sorter->tenant.engine, input_bytes);
    return crew_start(&sorter->crew, MIN(useful, merge_workers(sorter->merge)), merge_slices);
}

faro_status faro_sorter_finish(faro_sorter *sorter)
{
    faro_status status = tenant_enter(&sorter->tenant);
    return tenant_leave(&sorter->tenant, status ? status : finish(sorter));
}

/* Trades the slice on loan, if there is one, for the next. Leaves `rest` empty at the end. */
static faro_status borrow(struct faro_sorter *sorter)
{
    struct crew *crew = &sorter->crew;
    pthread_mutex_lock(&crew->mutex);
    if (sorter->borrowing) {
        sorter->lent = NULL;
        sorter->due++;
        pthread_cond_broadcast(&crew->changed);
    }
    while (!sorter->lent && !crew->ended)
        pthread_cond_wait(&crew->changed, &crew->mutex);
    sorter->borrowing = sorter->lent != NULL;
    if (sorter->lent)
        sorter->rest = *sorter->lent;
    pthread_mutex_unlock(&crew->mutex);
    return sorter->borrowing ? FARO_OK : crew_join(crew);
}

static faro_status next(struct faro_sorter *sorter, faro_record *records, size_t capacity,
                        size_t *count)
{
    struct selection *rest = &sorter->rest;
    if (!sorter->merge)
        return fail(FARO_E_ARGUMENT, "call faro_sorter_finish() before faro_sorter_next()");
    if (!capacity)
        return fail(FARO_E_ARGUMENT, "`capacity` is 0");
    if (!rest->count)
        TRY(borrow(sorter));
    size_t given = MIN(capacity, rest->count);
    for (size_t i = 0; i < given; i++) {
        gather_prefetch(rest, i, true);
        records[i] = (faro_record){.key = bytes_public(selection_key(rest, i)),
                                   .value = bytes_public(selection_value(rest, i))};
    }
    if (given)
        *rest = selection_range(rest, given, rest->count);
    *count = given;
    return FARO_OK;
}

faro_status faro_sorter_next(faro_sorter *sorter, faro_record *records, size_t capacity,
                             size_t *count)
{
    *count = 0;
    faro_status status = tenant_enter(&sorter->tenant);
    return tenant_leave(&sorter->tenant, status ? status : next(sorter, records, capacity, count));
}

faro_status faro_sorter_open(faro_engine *engine, const faro_sorter_options *given,
                             faro_sorter **opened)
{
    faro_sorter_options options;
    *opened = NULL;
    TRY(sized_read(&options, sizeof options, given));
    size_t slots = engine->workers + 1;
    struct faro_sorter *sorter = calloc(1, sizeof *sorter + slots * sizeof(struct slot));
    if (!sorter)
        return fail_memory();
    for (size_t i = 0; i < slots; i++)
        sorter->slots[i].intake = (struct intake){.arena.budget = &engine->budget,
                                                  .sort_bytes = KEY_SORT_BYTES,
                                                  .combines = options.combine != NULL};
    sorter->filling = &sorter->slots[0].intake;
    sorter->callbacks = (struct callbacks){
        .compare = options.compare,
        .combine = options.combine,
        .context = options.context,
        .framing.kind = FARO_FRAMING_RAW,
        .record_limit_bytes = engine->record_limit_bytes,
    };
    sorter->runs = callbacks_runs(&sorter->callbacks, engine);
    crew_init(&sorter->crew, &sorter->tenant);
    tenant_open(&sorter->tenant, engine, drain, sorter);
    *opened = sorter;
    return FARO_OK;
}

void faro_sorter_cancel(faro_sorter *sorter)
{
    sorter->tenant.cancelled = true;
    crew_wake(&sorter->crew);
}

void faro_sorter_close(faro_sorter *sorter)
{
    if (!sorter)
        return;
    /* Closing often comes between a failure and its report. */
    struct failure earlier = {0};
    failure_keep(&earlier, FARO_E_CANCELLED);
    faro_sorter_cancel(sorter);
    tenant_close(&sorter->tenant);
    while (sorter->merge && sorter->crew.started && borrow(sorter) == FARO_OK && sorter->borrowing)
        continue;
    crew_join(&sorter->crew);
    merge_close(sorter->merge);
    runs_free(&sorter->runs);
    free_batches(sorter);
    crew_destroy(&sorter->crew);
    free(sorter);
    failure_raise(&earlier);
}
