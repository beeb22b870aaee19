/*
 * One pass of the merge. Under the lock a worker only moves cursors and claims loads; reading,
 * checking, searching and ordering happen outside it. Of the memory, half is for a block of each
 * run, a quarter for blocks loaded ahead or still in slices, and a quarter for the slices' entries.
 */
#include "merge/merge_pass.h"

#include <stdlib.h>

#include "base/profiler.h"
#include "merge/merge_window.h"
#include "runtime/slab_cache.h"

/* A slice fits the cache, and takes enough of each run to repay the search in it. */
#define SLICE_BYTES (1536 * KIB)
#define SLICE_BYTES_PER_RUN (16 * KIB)
/* For each worker. From the page cache, a few at a time stay in the processor's. */
#define CACHED_LOADS_MAX 16
#define LOADS_MAX 56
/*
 * A run stays on one disk for a slab at a time, so the runs' next blocks are spread unevenly. With
 * this many slabs read ahead for each further disk, none of them is often left idle.
 */
#define AHEAD_SLABS_PER_DISK 16

struct merge {
    struct runs runs;
    unsigned workers;
    uint64_t total_bytes;
    size_t allowance_bytes; /* for loaded blocks */
    unsigned disk_depth;    /* the window's, once a read has outlasted a slice */

    pthread_mutex_t mutex;
    pthread_cond_t changed, cut_finished;
    struct window window;
    unsigned busy; /* slices held and loads under way: what may yet change the window */
    uint64_t cuts, finished_cuts;
    uint64_t tickets; /* for the cuts that are not empty */
    struct failure failure;
};

struct load {
    struct cursor *cursor; /* NULL while this is not in use */
    struct loaded_block *block;
    size_t index;
    struct spill_load spill;
};

struct loads {
    struct worker *worker;
    struct load list[LOADS_MAX];
    struct load *order[LOADS_MAX]; /* those in use, oldest first */
    unsigned count, started;
};

static void plan(struct merge *merge, size_t memory_bytes)
{
    struct window *window = &merge->window;
    size_t run_count = merge->runs.count, block_bytes = spill_load_bytes(merge->runs.job);
    size_t resident_bytes = run_count * (block_bytes + PAGE_BYTES);
    merge->allowance_bytes = MAX(memory_bytes / 4 * 3, resident_bytes + block_bytes);
    size_t spare_bytes = merge->allowance_bytes - resident_bytes;

    /* A slice may come to twice its aim, and every worker holds one while the next is cut. */
    window->slice_bytes = MIN(MAX(SLICE_BYTES, run_count * SLICE_BYTES_PER_RUN),
                              spare_bytes / 2 / (merge->workers + 1));
    window->slice_records = MAX(memory_bytes / 8 / merge->workers / KEY_SORT_BYTES, 64);
    window->slice_records = MIN(window->slice_records, window->slice_bytes / 16);
    window->spent_max = MIN(2 * run_count + 32, FAN_IN_MAX);

    size_t further_disks = scratch_dir_count(window->job->spills.scratch) - 1;
    size_t ahead_bytes =
        further_disks * AHEAD_SLABS_PER_DISK * window->job->engine->cache.slab_bytes;
    merge->disk_depth = 1 + MIN(ahead_bytes, spare_bytes / 2) / MAX(resident_bytes, 1);
}

faro_status merge_open_pass(struct runs *runs, unsigned workers, size_t memory_bytes,
                            struct merge **out)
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
        .whole_keys = runs->fold.enabled,
        .cursors = calloc(runs->count + 1, sizeof(struct cursor)),
        .heap = calloc(runs->count + 1, sizeof(struct cursor *)),
    };
    faro_status status =
        window->cursors && window->heap ? runs_take(runs, UINT64_MAX, &merge->runs) : fail_memory();
    if (status) {
        merge_close(merge);
        return status;
    }
    merge->total_bytes = merge->runs.bytes;
    for (size_t i = 0; i < merge->runs.count; i++)
        window->cursors[window->cursor_count++].run = &merge->runs.list[i];
    plan(merge, memory_bytes);
    window_start(window);
    *out = merge;
    return FARO_OK;
}

void merge_close(struct merge *merge)
{
    if (!merge)
        return;
    window_free(&merge->window);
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

/* Whether a block of `bytes` may be loaded for `cursor` now. */
static bool has_room(const struct merge *merge, const struct cursor *cursor, size_t bytes)
{
    const struct window *window = &merge->window;
    const struct budget *budget = window->job->budget;
    /* Evicting spills for the sake of depth would only give the disks more to do. */
    if (cursor->ahead && !window->free_blocks &&
        budget->used_bytes + merge->allowance_bytes / 16 > budget->plan_bytes)
        return false;
    /* Loading ahead leaves room for the load that a starving cursor will need. */
    size_t margin = cursor->current || cursor->ahead ? merge->allowance_bytes / 8 : 0;
    return window->held_bytes + bytes + margin <= merge->allowance_bytes;
}

/* Claims loads within the allowance. With `force`, a starving cursor gets one in any case. */
static faro_status claim_loads(struct merge *merge, bool force, struct loads *loads)
{
    struct window *window = &merge->window;
    size_t usual_bytes = spill_load_bytes(window->job);
    struct load *load = loads->list;
    while (loads->count < (window->depth ? LOADS_MAX : CACHED_LOADS_MAX) && window->wanted_first) {
        struct cursor *cursor = window->wanted_first;
        size_t index = cursor->blocks_claimed, bytes = usual_bytes;
        if (!cursor->run->read && cursor->run->spill.largest_load_bytes > usual_bytes)
            bytes = MAX(bytes, spill_block_load_bytes(&cursor->run->spill, index));
        if (!force && !has_room(merge, cursor, bytes))
            break;
        struct loaded_block *block;
        TRY(window_claim(window, bytes + PAGE_BYTES, &block));
        while (load->cursor)
            load++;
        *load = (struct load){.cursor = cursor, .block = block, .index = index};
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
        struct region *buffer = &load->block->buffer;
        if (!run->read) {
            TRY(spill_load_start(worker, &run->spill, load->index, buffer, &load->spill));
            continue;
        }
        TRY(region_reserve(buffer, worker->job->budget, spill_load_bytes(worker->job)));
        TRY(run->read(run->context, worker, buffer, &load->block->records));
    }
    io_submit(worker->queue);
    return FARO_OK;
}

/* `status` is that so far. After a failure, a load is only waited for. */
static faro_status finish_load(struct merge *merge, struct worker *worker, struct load *load,
                               faro_status status)
{
    struct run *run = load->cursor->run;
    if (status)
        io_finish(worker->queue, &load->spill.op);
    else if (!run->read)
        status = spill_load_finish(worker, &load->spill, &load->block->records);
    if (!status && !run->read) {
        spill_drop(worker->job, &run->spill, load->index);
        worker->job->stats.done_bytes += run->spill.bytes / run->spill.block_count;
    }
    if (status)
        load->block->records.count = 0;
    loaded_block_mark(&merge->window, load->block);
    return status;
}

static void lock(struct merge *merge)
{
    pthread_mutex_lock(&merge->mutex);
    profiler_hold(HOLD_MERGE);
}

static void unlock(struct merge *merge)
{
    profiler_release();
    pthread_mutex_unlock(&merge->mutex);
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

    lock(merge);
    failure_keep(&merge->failure, status);
    for (unsigned i = 0; i < count; i++) {
        window_deliver(&merge->window, finished[i]->cursor, finished[i]->block);
        finished[i]->cursor = NULL;
    }
    merge->busy -= count;
    unlock(merge);
    pthread_cond_broadcast(&merge->changed);
    return status;
}

/* With the lock held, comes back with a cut, with loads to see to, or at the end with neither. */
static faro_status find_work(struct merge *merge, struct worker *worker, struct slice *slice)
{
    struct window *window = &merge->window;
    struct loads *loads = slice->loads;
    if (loads->count)
        window->depth = merge->disk_depth;
    for (;;) {
        TRY(failure_raise(&merge->failure));
        bool due = window_advance(window);
        if (!due) {
            if (!window->starving)
                return FARO_OK;
            TRY(claim_loads(merge, !merge->busy && !window->taken_records, loads));
            if (loads->count)
                return FARO_OK;
        }
        /* With nothing else under way, only an early cut can free the memory for a load. */
        if (due || !merge->busy) {
            window_cut(window, slice->cut);
            slice->ticket = merge->cuts++;
            merge->busy++;
            return claim_loads(merge, false, loads);
        }
        TRY(worker_wait(worker, &merge->changed, &merge->mutex));
    }
}

/* A slice begins where the one before has ended. That one is only ever a short search away. */
static void finish_cut(struct merge *merge, struct slice *slice)
{
    cut_search(&merge->window, slice->cut);
    lock(merge);
    while (merge->finished_cuts != slice->ticket) {
        profiler_pause();
        pthread_cond_wait(&merge->cut_finished, &merge->mutex);
        profiler_resume(WAIT_WORKERS, NULL);
    }
    cut_make_parts(slice->cut);
    merge->finished_cuts++;
    slice->ticket = merge->tickets;
    merge->tickets += slice->cut->record_count > 0;
    unlock(merge);
    pthread_cond_broadcast(&merge->cut_finished);
}

static faro_status order_slice(struct merge *merge, struct slice *slice)
{
    const struct runs *runs = &merge->runs;
    struct cut *cut = slice->cut;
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
    size_t parts = merge->runs.count + merge->window.spent_max + 1;
    struct cut *cut =
        calloc(1, sizeof *cut + parts * (sizeof(struct records) + sizeof(struct share)));
    struct loads *loads = calloc(1, sizeof *loads);
    if (!cut || !loads) {
        free(cut);
        free(loads);
        return fail_memory();
    }
    cut->parts = (struct records *)(cut + 1);
    cut->shares = (struct share *)(cut->parts + parts);
    loads->worker = worker;
    slice->merge = merge;
    slice->cut = cut;
    slice->loads = loads;
    slice->folded.budget = merge->runs.job->budget;
    return FARO_OK;
}

/* With the lock held. The caller signals `changed` once it has let go. */
static void release(struct merge *merge, struct cut *cut)
{
    if (!cut->share_count)
        return;
    window_release(&merge->window, cut);
    merge->busy--;
}

/* Makes a slice, or brings one nearer. *ended says that there will be none. */
static faro_status step(struct merge *merge, struct worker *worker, struct slice *slice,
                        bool *ended)
{
    struct loads *loads = slice->loads;
    bool had_cut = slice->cut->share_count;
    lock(merge);
    release(merge, slice->cut);
    faro_status status = find_work(merge, worker, slice);
    unlock(merge);
    if (had_cut)
        pthread_cond_broadcast(&merge->changed);
    bool cut = slice->cut->share_count;
    *ended = !cut && !loads->count;
    if (cut)
        finish_cut(merge, slice);
    else if (!status && loads->count && loads->started == loads->count &&
             loads->order[0]->spill.op.busy)
        io_await(worker->queue, &loads->order[0]->spill.op);

    /* Reads that the disk does not answer at once run while the slice is put in order. */
    TRY(deliver_loads(merge, loads, false, status ?: start_loads(loads)));
    if (cut && slice->cut->record_count)
        status = order_slice(merge, slice);
    io_submit(worker->queue);
    /* A handle's worker may be on another thread next time, so it leaves nothing in flight. */
    return deliver_loads(merge, loads, !worker->team, status);
}

faro_status merge_next(struct merge *merge, struct worker *worker, struct slice *slice)
{
    if (!slice->cut)
        TRY(attach(merge, worker, slice));
    bool ended = false;
    slice->records.count = 0;
    do {
        io_submit(worker->queue);
        TRY(deliver_loads(merge, slice->loads, false, FARO_OK));
        TRY(worker_check(worker));
        TRY(step(merge, worker, slice, &ended));
    } while (!ended && !slice->records.count);
    return FARO_OK;
}

void slice_close(struct slice *slice)
{
    if (slice->cut) {
        /* Other workers may go on and need these. If one fails, the merge tells them. */
        struct failure cause = {0};
        failure_keep(&cause, FARO_E_CANCELLED);
        deliver_loads(slice->merge, slice->loads, true, FARO_OK);
        failure_raise(&cause);
        lock(slice->merge);
        release(slice->merge, slice->cut);
        unlock(slice->merge);
        pthread_cond_broadcast(&slice->merge->changed);
    }
    free(slice->cut);
    free(slice->loads);
    region_free(&slice->space);
    record_buffer_free(&slice->folded);
    *slice = (struct slice){0};
}

faro_status merge_each_slice(struct merge *merge, struct worker *worker, slice_fn *visit,
                             void *context)
{
    struct slice slice = {0};
    faro_status status;
    while (!(status = merge_next(merge, worker, &slice)) && slice.records.count &&
           !(status = visit(context, worker, &slice)))
        worker_trim(worker, merge_slice_bytes(merge));
    slice_close(&slice);
    return status;
}
