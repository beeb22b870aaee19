/*
 * One pass of the merge. Under the lock a worker only moves cursors and claims loads; reading,
 * checking and ordering happen outside it. Of the memory, half is for a block of each run, a
 * quarter for blocks loaded ahead or still in slices, and a quarter for the slices' entries.
 */
#include "shuffle/merge_pass.h"

#include <stdlib.h>

#include "base/watch.h"
#include "shuffle/merge_window.h"

/* With as many spent blocks, and a fold's part, a slice stays within PARTS_MAX. */
#define FAN_IN_MAX 1024
/* A slice fits the cache, and takes enough of each run to repay the search in it. */
#define SLICE_BYTES (1 * MIB)
#define SLICE_BYTES_PER_RUN (8 * KIB)
#define LOADS_MAX 8

struct merge {
    struct runs runs;
    unsigned workers;
    uint64_t total_bytes;
    size_t allowance_bytes; /* for loaded blocks */

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct window window;
    unsigned busy; /* slices held and loads under way: what may yet change the window */
    uint64_t tickets;
    struct failure failure;
};

struct load {
    struct cursor *cursor;
    struct held *block;
    size_t index;
    struct spill_load spill;
};

struct loads {
    struct load list[LOADS_MAX];
    unsigned count, started, finished;
};

size_t merge_fan_in(const struct faro_engine *engine, size_t memory_bytes)
{
    return CLAMP(memory_bytes / 2 / (spill_load_bytes(engine) + PAGE_BYTES), 4, FAN_IN_MAX);
}

static void plan(struct merge *merge, size_t memory_bytes)
{
    struct window *window = &merge->window;
    size_t run_count = merge->runs.count, block_bytes = spill_load_bytes(merge->runs.engine);
    size_t resident_bytes = run_count * (block_bytes + PAGE_BYTES);
    merge->allowance_bytes = MAX(memory_bytes / 4 * 3, resident_bytes + block_bytes);
    size_t spare_bytes = merge->allowance_bytes - resident_bytes;

    /* A slice may come to twice its aim, and every worker holds one while the next is cut. */
    window->slice_bytes = MIN(MAX(SLICE_BYTES, run_count * SLICE_BYTES_PER_RUN),
                              spare_bytes / 2 / (merge->workers + 1));
    window->slice_records = MAX(memory_bytes / 8 / merge->workers / KEY_SORT_BYTES, 64);
    window->slice_records = MIN(window->slice_records, window->slice_bytes / 16);
    window->spent_max = MIN(2 * run_count + 32, FAN_IN_MAX);
}

faro_status merge_open_pass(struct runs *runs, unsigned workers, size_t memory_bytes,
                            struct merge **out)
{
    struct merge *merge = calloc(1, sizeof *merge);
    if (!merge)
        return fail_memory();
    pthread_mutex_init(&merge->mutex, NULL);
    pthread_cond_init(&merge->changed, NULL);
    merge->workers = workers;
    struct window *window = &merge->window;
    *window = (struct window){
        .engine = runs->engine,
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

/* Claims loads within the allowance. With `force`, a starving cursor gets one in any case. */
static faro_status claim_loads(struct merge *merge, bool force, struct loads *loads)
{
    struct window *window = &merge->window;
    size_t usual_bytes = spill_load_bytes(window->engine);
    *loads = (struct loads){0};
    while (loads->count < LOADS_MAX && window->wanted_first) {
        struct cursor *cursor = window->wanted_first;
        size_t index = cursor->blocks_claimed, bytes = usual_bytes;
        if (!cursor->run->read)
            bytes = MAX(bytes, spill_block_load_bytes(&cursor->run->spill, index));
        /* Loading ahead leaves room for the load that a starving cursor will need. */
        size_t margin = cursor->current ? merge->allowance_bytes / 8 : 0;
        if (window->held_bytes + bytes + margin > merge->allowance_bytes && !force)
            break;
        struct held *block;
        TRY(window_claim(window, bytes + PAGE_BYTES, &block));
        loads->list[loads->count++] = (struct load){cursor, block, index, {0}};
        merge->busy++;
        force = false;
        /* Reading a stream is real work, which other workers can share. */
        if (cursor->run->read)
            break;
    }
    return FARO_OK;
}

static faro_status start_loads(struct worker *worker, struct loads *loads)
{
    for (; loads->started < loads->count; loads->started++) {
        struct load *load = &loads->list[loads->started];
        struct run *run = load->cursor->run;
        struct region *buffer = &load->block->buffer;
        if (!run->read) {
            TRY(spill_load_start(worker, &run->spill, load->index, buffer, &load->spill));
            continue;
        }
        TRY(region_reserve(buffer, &worker->engine->budget, spill_load_bytes(worker->engine)));
        TRY(run->read(run->context, worker, buffer, &load->block->records));
    }
    io_submit(worker->queue);
    return FARO_OK;
}

/* Delivers loads in order: all, or up to the first that would wait. `status` is that so far. */
static faro_status finish_loads(struct merge *merge, struct worker *worker, struct loads *loads,
                                bool all, faro_status status)
{
    for (; loads->finished < loads->count; loads->finished++) {
        struct load *load = &loads->list[loads->finished];
        struct run *run = load->cursor->run;
        if (load->spill.op.busy && !all && !status)
            break;
        if (status)
            io_finish(worker->queue, &load->spill.op);
        else if (!run->read)
            status = spill_load_finish(worker, &load->spill, &load->block->records);
        if (!status && !run->read) {
            spill_drop(worker->engine, &run->spill, load->index);
            worker->engine->stats.done_bytes += run->spill.bytes / run->spill.block_count;
        }
        if (status)
            load->block->records.count = 0;
        pthread_mutex_lock(&merge->mutex);
        failure_keep(&merge->failure, status);
        window_deliver(&merge->window, load->cursor, load->block);
        merge->busy--;
        pthread_mutex_unlock(&merge->mutex);
        pthread_cond_broadcast(&merge->changed);
    }
    return status;
}

/* With the lock held, comes back with a cut, with loads to do first, or at the end with neither. */
static faro_status find_work(struct merge *merge, struct worker *worker, struct slice *slice,
                             struct loads *loads)
{
    struct window *window = &merge->window;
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
            slice->ticket = merge->tickets++;
            merge->busy++;
            return claim_loads(merge, false, loads);
        }
        TRY(worker_wait(worker, &merge->changed, &merge->mutex));
    }
}

static faro_status order_slice(struct merge *merge, struct slice *slice)
{
    const struct runs *runs = &merge->runs;
    struct cut *cut = slice->cut;
    size_t count = cut->record_count;
    TRY(region_grow(&slice->space, &runs->engine->budget, count * KEY_SORT_BYTES));
    bool folds = runs->fold.enabled && runs->count > 1;
    uint64_t *entries =
        key_merge(&runs->order, cut->parts, cut->part_count, folds, slice->space.data);
    if (folds)
        TRY(fold_entries(&runs->fold, cut->parts, cut->part_count, entries, &count,
                         &slice->folded));
    slice->records = (struct selection){cut->parts, entries, count};
    return FARO_OK;
}

static faro_status attach(struct merge *merge, struct slice *slice)
{
    size_t parts = merge->runs.count + merge->window.spent_max + 1;
    struct cut *cut =
        calloc(1, sizeof *cut + parts * (sizeof(struct records) + sizeof(struct held *)));
    if (!cut)
        return fail_memory();
    cut->parts = (struct records *)(cut + 1);
    cut->blocks = (struct held **)(cut->parts + parts);
    slice->merge = merge;
    slice->cut = cut;
    slice->folded.budget = &merge->runs.engine->budget;
    return FARO_OK;
}

static void release(struct slice *slice)
{
    struct merge *merge = slice->merge;
    slice->records.count = 0;
    if (!slice->cut || !slice->cut->part_count)
        return;
    pthread_mutex_lock(&merge->mutex);
    window_release(&merge->window, slice->cut);
    merge->busy--;
    pthread_mutex_unlock(&merge->mutex);
    pthread_cond_broadcast(&merge->changed);
}

faro_status merge_next(struct merge *merge, struct worker *worker, struct slice *slice)
{
    release(slice);
    if (!slice->cut)
        TRY(attach(merge, slice));
    for (;;) {
        TRY(worker_check(worker));
        struct loads loads = {0};
        pthread_mutex_lock(&merge->mutex);
        watch_hold(HOLD_MERGE);
        faro_status status = find_work(merge, worker, slice, &loads);
        watch_release();
        pthread_mutex_unlock(&merge->mutex);
        bool cut = slice->cut->part_count;

        /* Reads that the disk does not answer at once run while the slice is put in order. */
        status = finish_loads(merge, worker, &loads, false, status ?: start_loads(worker, &loads));
        if (cut && !status)
            status = order_slice(merge, slice);
        TRY(finish_loads(merge, worker, &loads, true, status));
        if (cut || !loads.count)
            return FARO_OK;
    }
}

void slice_close(struct slice *slice)
{
    release(slice);
    free(slice->cut);
    region_free(&slice->space);
    arena_free(&slice->folded);
    *slice = (struct slice){0};
}
