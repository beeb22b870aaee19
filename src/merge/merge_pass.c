/*
 * One pass of the merge. Under the lock a worker only moves cursors and claims loads; reading,
 * checking, searching and ordering happen outside it, but for comparing large records that begin
 * alike. Each run has a block in memory. Of what that leaves, three quarters are for blocks loaded
 * ahead or still in slices, and the rest for entries.
 */
#include "merge/merge_pass.h"

#include <stdlib.h>

#include "base/profiler.h"
#include "merge/merge_window.h"
#include "spill/large_record.h"

/* A slice fits the cache, and takes enough of each run to repay the search in it. */
#define SLICE_BYTES (1536 * KIB)
#define SLICE_BYTES_PER_RUN (16 * KIB)
/* Loads in flight for each worker. From the page cache they are few, to stay in the CPU's cache. */
#define CACHED_LOADS_MAX 16
#define LOADS_MAX 56
#define CACHED_FRACTION 0.25
/*
 * A run stays on one disk for a slab at a time, so the runs' next blocks are spread unevenly. With
 * this many slabs read ahead for each further disk, none of them is often left idle.
 */
#define AHEAD_SLABS_PER_DISK 16

struct merge {
    struct runs runs;
    unsigned workers;
    uint64_t total_bytes;
    size_t charged_bytes;   /* for its bookkeeping on the heap */
    size_t allowance_bytes; /* for loaded blocks */
    size_t spare_bytes;     /* of that, beyond one for each run */
    /* For the window, once a read has outlasted a slice. */
    unsigned disk_depth;
    double disk_fraction;

    pthread_mutex_t mutex;
    pthread_cond_t changed, cut_finished;
    struct window window;
    unsigned busy; /* slices held and loads under way: what may yet change the window */
    uint64_t finished_cuts;
    uint32_t *ends;   /* of the last of those */
    uint64_t tickets; /* for the cuts that are not empty */
};

struct load {
    struct cursor *cursor; /* NULL while this is not in use */
    struct loaded_block *block;
    struct spill_load spill;
};

struct loads {
    struct worker *worker;
    struct load list[LOADS_MAX];
    struct load *order[LOADS_MAX]; /* those in use, oldest first */
    unsigned count, started;
};

struct slice_work {
    struct cut cut;
    struct loads loads;
};

static void plan(struct merge *merge, size_t memory_bytes, size_t oversize_bytes)
{
    struct window *window = &merge->window;
    const struct runs *runs = &merge->runs;
    size_t block_bytes = spill_load_bytes(runs->job) + PAGE_BYTES;
    size_t resident_bytes = MAX(runs->count, 1) * block_bytes;
    size_t left_bytes =
        memory_bytes - MIN(runs->count * runs_resident_bytes(runs->job), memory_bytes);
    merge->spare_bytes = MAX(left_bytes / 4 * 3, block_bytes);
    merge->allowance_bytes = resident_bytes + merge->spare_bytes;

    /* A slice may be twice its target size, and every worker holds one while the next is cut. */
    window->slice_bytes = MIN(MAX(SLICE_BYTES, runs->count * SLICE_BYTES_PER_RUN),
                              merge->spare_bytes / 2 / (merge->workers + 1));
    window->slice_records = MAX(left_bytes / 8 / merge->workers / KEY_SORT_BYTES, 64);
    window->slice_records = MIN(window->slice_records, window->slice_bytes / 16);
    window->spent_max = MIN(runs->count + 64, PARTS_MAX - FAN_IN_MAX - 1);

    size_t further_disks = scratch_dir_count(runs->job->spills.scratch) - 1;
    size_t ahead_bytes = further_disks * AHEAD_SLABS_PER_DISK * runs->job->engine->cache.slab_bytes;
    merge->disk_depth = 1 + MIN(ahead_bytes, merge->spare_bytes / 2) / resident_bytes;
    merge->disk_fraction = MIN((double)merge->spare_bytes / 2 / (double)resident_bytes, 1);
    window->prefetch_fraction = MIN(merge->disk_fraction, CACHED_FRACTION);

    size_t demand_bytes = 0;
    for (size_t i = 0; i < runs->count; i++)
        demand_bytes += run_oversize_bytes(runs->job, &runs->list[i]);
    window->defers_large = merge_can_defer_large(runs) && demand_bytes > oversize_bytes;
    if (!window->defers_large)
        merge->allowance_bytes += MIN(demand_bytes, oversize_bytes);
}

faro_status merge_open_pass(struct runs *runs, unsigned workers, size_t memory_bytes,
                            size_t oversize_bytes, struct merge **out)
{
    struct merge *merge = calloc(1, sizeof *merge);
    if (!merge)
        return fail_memory();
    pthread_mutex_init(&merge->mutex, NULL);
    pthread_cond_init(&merge->changed, NULL);
    pthread_cond_init(&merge->cut_finished, NULL);
    merge->workers = workers;
    struct window *window = &merge->window;
    *window = (struct window){
        .job = runs->job,
        .order = &merge->runs.order,

        .cursors = calloc(runs->count + 1, sizeof(struct cursor)),
        .ranges = calloc(runs->count + 1, sizeof(struct run_range)),
        .heap = calloc(runs->count + 1, sizeof(struct cursor *)),
    };
    merge->ends = calloc(runs->count + 1, sizeof *merge->ends);
    faro_status status = window->cursors && window->ranges && window->heap && merge->ends
                             ? runs_take(runs, UINT64_MAX, &merge->runs)
                             : fail_memory();
    if (status) {
        merge_close(merge);
        return status;
    }
    merge->total_bytes = merge->runs.bytes;
    for (size_t i = 0; i < merge->runs.count; i++)
        window->cursors[window->cursor_count++].run = &merge->runs.list[i];
    plan(merge, memory_bytes, oversize_bytes);
    size_t run_bytes =
        sizeof(struct cursor) + sizeof(struct loaded_block) + workers * CUT_BYTES_PER_RUN;
    status = budget_charge(runs->job->budget, merge->runs.count * run_bytes);
    if (status) {
        merge_close(merge);
        return status;
    }
    merge->charged_bytes = merge->runs.count * run_bytes;
    window_start(window);
    *out = merge;
    return FARO_OK;
}

void merge_close(struct merge *merge)
{
    if (!merge)
        return;
    budget_release(merge->window.job->budget, merge->charged_bytes);
    window_free(&merge->window);
    free(merge->ends);
    runs_free(&merge->runs);
    pthread_cond_destroy(&merge->changed);
    pthread_cond_destroy(&merge->cut_finished);
    pthread_mutex_destroy(&merge->mutex);
    free(merge);
}

unsigned merge_workers(const struct merge *merge)
{
    return merge->workers;
}

size_t merge_slice_bytes(const struct merge *merge)
{
    return 2 * merge->window.slice_bytes;
}

uint64_t merge_total_bytes(const struct merge *merge)
{
    return merge->total_bytes;
}

/* Whether the first wanted cursor may have a block loaded now. */
static bool has_room(const struct merge *merge)
{
    const struct window *window = &merge->window;
    const struct cursor *cursor = TAILQ_FIRST(&window->wanted);
    const struct budget *budget = window->job->budget;
    /* Do not evict spills in order to read further ahead: that only adds disk work. */
    if (cursor->ahead && !window->free_blocks &&
        budget->used_bytes + merge->allowance_bytes / 16 > budget->plan_bytes)
        return false;
    /* Loading ahead leaves room for the loads that starving cursors will need. */
    size_t margin = cursor->current || cursor->ahead ? merge->spare_bytes / 6 : 0;
    return window->held_bytes + window_wanted_bytes(window) + margin <= merge->allowance_bytes;
}

/* Claims loads within the allowance. With `force`, a starving cursor gets one in any case. */
static faro_status claim_loads(struct merge *merge, bool force, struct loads *loads)
{
    struct window *window = &merge->window;
    struct load *load = loads->list;
    while (loads->count < (window->depth ? LOADS_MAX : CACHED_LOADS_MAX) &&
           !TAILQ_EMPTY(&window->wanted) && (force || has_room(merge))) {
        struct cursor *cursor = TAILQ_FIRST(&window->wanted);
        while (load->cursor)
            load++;
        TRY(window_claim(window, &load->block, &load->spill.block));
        load->cursor = cursor;
        load->spill.buffer = &load->block->buffer;
        loads->order[loads->count++] = load;
        merge->busy++;
        force = false;
        /* Reading a stream is real work, which other workers can share. */
        if (cursor->run->read)
            break;
    }
    return FARO_OK;
}

static faro_status start_loads(struct loads *loads)
{
    struct worker *worker = loads->worker;
    for (; loads->started < loads->count; loads->started++) {
        struct load *load = loads->order[loads->started];
        struct run *run = load->cursor->run;
        if (load->spill.block.size)
            TRY(spill_load_start(worker, &load->spill));
        if (!run->read)
            continue;
        TRY(region_reserve(load->spill.buffer, worker->job->budget, spill_load_bytes(worker->job)));
        TRY(run->read(run->context, worker, load->spill.buffer, &load->block->records));
    }
    io_submit(worker->queue);
    return FARO_OK;
}

/* While a page or a large record is being loaded, nobody else touches the run's list. */
static faro_status finish_spill_load(struct merge *merge, struct worker *worker, struct load *load)
{
    struct loaded_block *block = load->block;
    struct block_list *list = &load->cursor->run->spill.blocks;
    const struct spill_block *entry = &load->spill.block;
    if (entry->size)
        TRY(spill_load_finish(worker, &load->spill, &block->records));
    if (block->kind >= BLOCK_PAGE)
        return block_list_expand(worker->job, list, &block->records);
    if (!merge->runs.is_growing)
        worker->job->stats.done_bytes += entry->loaded_bytes;
    if (block->kind != BLOCK_HEAD || (entry->size && merge->window.defers_large))
        return FARO_OK;
    block->kind = BLOCK_RECORDS;
    if (!block->larger.data)
        return large_record_read(worker, list, &block->buffer, &block->records);
    struct region head = block->buffer;
    block->buffer = block->larger;
    block->larger = (struct region){0};
    faro_status status = large_record_read(worker, list, &block->buffer, &block->records);
    region_free(&head);
    return status;
}

/* `status` is that so far. After a failure, a load is only waited for. */
static faro_status finish_load(struct merge *merge, struct worker *worker, struct load *load,
                               faro_status status)
{
    struct run *run = load->cursor->run;
    if (status)
        io_finish(worker->queue, &load->spill.op);
    else if (!run->read)
        status = finish_spill_load(merge, worker, load);
    if (load->spill.block.size)
        block_list_release(worker->job, &run->spill.blocks, &load->spill.block);
    if (status || load->block->kind >= BLOCK_PAGE)
        load->block->records.count = 0;
    window_set_fences(&merge->window, load->block);
    return status;
}

static void lock(struct merge *merge, struct worker *worker)
{
    profiler_lock(&merge->mutex, HOLD_MERGE);
    merge->window.worker = worker;
}

static void unlock(struct merge *merge)
{
    profiler_unlock(&merge->mutex);
}

/* Delivers the loads that have arrived; or all of them, on request or after a failure. */
static faro_status deliver_loads(struct merge *merge, struct loads *loads, bool all,
                                 faro_status status)
{
    struct load *finished[LOADS_MAX];
    unsigned count = 0, left = 0;
    for (unsigned i = 0; i < loads->count; i++) {
        struct load *load = loads->order[i];
        if (load->spill.op.busy && !all && !status) {
            loads->order[left++] = load;
            continue;
        }
        status = finish_load(merge, loads->worker, load, status);
        finished[count++] = load;
    }
    while (status && left)
        finish_load(merge, loads->worker, finished[count++] = loads->order[--left], status);
    loads->count = loads->started = left;
    if (!count && !status)
        return FARO_OK;

    lock(merge, loads->worker);
    failure_keep(&merge->window.failure, status);
    for (unsigned i = 0; i < count; i++) {
        if (!merge->window.failure.status)
            window_deliver(&merge->window, finished[i]->cursor, finished[i]->block);
        finished[i]->cursor = NULL;
    }
    merge->busy -= count;
    unlock(merge);
    pthread_cond_broadcast(&merge->changed);
    return status;
}

/* With the lock held, comes back with a cut, with loads to see to, or at the end with neither. */
static faro_status find_work(struct merge *merge, struct slice_work *work)
{
    struct window *window = &merge->window;
    struct loads *loads = &work->loads;
    if (loads->count) {
        window->depth = merge->disk_depth;
        window->prefetch_fraction = merge->disk_fraction;
    }
    for (;;) {
        window->worker = loads->worker;
        bool due = !window->failure.status && window_advance(window);
        TRY(failure_raise(&window->failure));
        if (!due) {
            if (!window->starving)
                return FARO_OK;
            TRY(claim_loads(merge, !merge->busy && !window->bound.block, loads));
            if (loads->count)
                return FARO_OK;
        }
        /* With nothing else under way, only an early cut can free the memory for a load. */
        if (due || !merge->busy) {
            window_cut(window, &work->cut);
            merge->busy++;
            return claim_loads(merge, false, loads);
        }
        TRY(worker_wait(loads->worker, &merge->changed, &merge->mutex));
    }
}

/* A slice begins where the previous one ends. The wait for that is only as long as its search. */
static void finish_cut(struct merge *merge, struct slice *slice)
{
    struct cut *cut = &slice->work->cut;
    cut_search(cut);
    lock(merge, NULL);
    while (merge->finished_cuts != cut->number) {
        profiler_pause();
        pthread_cond_wait(&merge->cut_finished, &merge->mutex);
        profiler_resume(WAIT_WORKERS, NULL);
    }
    merge->finished_cuts++;
    slice->ticket = merge->tickets;
    merge->tickets += cut_exchange_ends(cut, &merge->ends);
    unlock(merge);
    pthread_cond_broadcast(&merge->cut_finished);
    cut_make_parts(cut);
}

static faro_status order_slice(struct merge *merge, struct slice *slice)
{
    const struct runs *runs = &merge->runs;
    struct cut *cut = &slice->work->cut;
    size_t count = cut->record_count;
    TRY(region_grow(&slice->space, runs->job->budget, count * KEY_SORT_BYTES));
    bool folds = runs->fold.enabled && runs->count > 1;
    uint64_t *entries =
        key_merge(&runs->order, cut->parts, cut->part_count, folds, slice->space.data);
    if (folds)
        TRY(fold_entries(&runs->fold, cut->parts, cut->part_count, entries, &count,
                         &slice->folded));
    slice->records = (struct selection){cut->parts, entries, count};
    return FARO_OK;
}

static faro_status attach(struct merge *merge, struct worker *worker, struct slice *slice)
{
    slice->work = calloc(1, sizeof *slice->work);
    if (!slice->work)
        return fail_memory();
    slice->work->loads.worker = worker;
    slice->merge = merge;
    slice->folded.budget = merge->runs.job->budget;
    return cut_open(&slice->work->cut, &merge->runs, merge->window.spent_max);
}

/* Gives up the last cut, if there is one, and takes the lock. */
static void release_and_lock(struct merge *merge, struct slice_work *work)
{
    bool had_cut = work->cut.bound.block;
    struct loaded_block *freed = had_cut ? cut_release(&work->cut) : NULL;
    lock(merge, work->loads.worker);
    window_recycle(&merge->window, freed);
    merge->busy -= had_cut;
}

/* Makes a slice, or progress on the loads that it needs. Sets *ended if none is left. */
static faro_status step(struct merge *merge, struct worker *worker, struct slice *slice,
                        bool *ended)
{
    struct slice_work *work = slice->work;
    struct loads *loads = &work->loads;
    bool had_cut = work->cut.bound.block;
    release_and_lock(merge, work);
    faro_status status = find_work(merge, work);
    unlock(merge);
    if (had_cut)
        pthread_cond_broadcast(&merge->changed);
    bool cut = work->cut.bound.block;
    *ended = !cut && !loads->count;
    if (cut)
        finish_cut(merge, slice);
    else if (!status && loads->count && loads->started == loads->count &&
             loads->order[0]->spill.op.busy)
        io_await(worker->queue, &loads->order[0]->spill.op);

    /* Reads that the disk does not answer at once run while the slice is put in order. */
    TRY(deliver_loads(merge, loads, false, status ?: start_loads(loads)));
    if (cut && work->cut.record_count)
        status = order_slice(merge, slice);
    io_submit(worker->queue);
    /* A handle's worker may be on another thread next time, so it leaves nothing in flight. */
    return deliver_loads(merge, loads, !worker->team, status);
}

faro_status merge_next(struct merge *merge, struct worker *worker, struct slice *slice)
{
    if (!slice->work)
        TRY(attach(merge, worker, slice));
    bool ended = false;
    slice->records.count = 0;
    do {
        io_submit(worker->queue);
        TRY(deliver_loads(merge, &slice->work->loads, false, FARO_OK));
        TRY(worker_check(worker));
        TRY(step(merge, worker, slice, &ended));
    } while (!ended && !slice->records.count);
    return FARO_OK;
}

void slice_close(struct slice *slice)
{
    if (slice->work) {
        /* Other workers may go on and need these. If one fails, the merge tells them. */
        struct failure cause = {0};
        failure_keep(&cause, FARO_E_CANCELLED);
        deliver_loads(slice->merge, &slice->work->loads, true, FARO_OK);
        failure_raise(&cause);
        release_and_lock(slice->merge, slice->work);
        unlock(slice->merge);
        pthread_cond_broadcast(&slice->merge->changed);
        cut_close(&slice->work->cut);
    }
    free(slice->work);
    region_free(&slice->space);
    record_buffer_free(&slice->folded);
    *slice = (struct slice){0};
}

static faro_status finish_reading_ahead(struct slice *slice)
{
    return deliver_loads(slice->merge, &slice->work->loads, true, FARO_OK);
}

static faro_status show_slice(struct slice *slice, struct worker *worker, slice_fn *visit,
                              void *context)
{
    worker->finish_reading_ahead = finish_reading_ahead;
    worker->slice = slice;
    faro_status status = visit(context, worker, slice);
    worker->finish_reading_ahead = NULL;
    return status;
}

faro_status merge_each_slice(struct merge *merge, struct worker *worker, slice_fn *visit,
                             void *context)
{
    struct slice slice = {0};
    faro_status status;
    while (!(status = merge_next(merge, worker, &slice)) && slice.records.count &&
           !(status = show_slice(&slice, worker, visit, context)))
        worker_trim(worker, merge_slice_bytes(merge));
    slice_close(&slice);
    return status;
}
