#include "runtime/slab_cache.h"

#include <stdlib.h>

#include "base/profiler.h"

/* The disks are idle between evictions, so each writes a few slabs for every disk. */
#define EVICTIONS_PER_DIR 3
#define EVICTIONS_MAX 48

/* A free slab's memory. This header is stored at its start. */
struct idle_memory {
    struct region region;
    struct idle_memory *next;
};

static void keep_idle(struct slab_cache *cache, struct region *region)
{
    struct idle_memory *idle = (struct idle_memory *)region->data;
    profiler_lock(&cache->mutex, HOLD_CACHE);
    *idle = (struct idle_memory){*region, cache->idle};
    cache->idle = idle;
    cache->idle_bytes += region->size;
    profiler_unlock(&cache->mutex);
    *region = (struct region){0};
}

static bool take_idle(struct slab_cache *cache, struct region *region)
{
    if (!cache->idle_bytes)
        return false;
    profiler_lock(&cache->mutex, HOLD_CACHE);
    struct idle_memory *idle = cache->idle;
    if (idle) {
        *region = idle->region;
        cache->idle = idle->next;
        cache->idle_bytes -= region->size;
    }
    profiler_unlock(&cache->mutex);
    return idle;
}

faro_status slab_new(struct slab_owner *owner, size_t cached_bytes, struct slab **out)
{
    struct slab_cache *cache = owner->cache;
    struct slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return fail_memory();
    slab->references = 1;
    slab->owner = owner;

    if (cached_bytes && take_idle(cache, &slab->memory))
        slab->memory_users = 1;
    else if (cached_bytes &&
             cache->budget->used_bytes + cache->headroom_bytes < cache->budget->plan_bytes)
        slab->memory_users = region_try_reserve(&slab->memory, cache->budget, cached_bytes);
    *out = slab;
    return FARO_OK;
}

static void add_evictable(struct slab_cache *cache, struct slab *slab)
{
    profiler_lock(&cache->mutex, HOLD_CACHE);
    TAILQ_INSERT_TAIL(&cache->evictable, slab, link);
    slab->evictable = true;
    profiler_unlock(&cache->mutex);
}

void slab_seal(struct slab *slab)
{
    if (!slab->owner->reuses_memory)
        region_shrink(&slab->memory, round_up(slab->size, IO_ALIGN));
    add_evictable(slab->owner->cache, slab);
}

static void remove_evictable(struct slab_cache *cache, struct slab *slab)
{
    if (slab->evictable)
        TAILQ_REMOVE(&cache->evictable, slab, link);
    slab->evictable = false;
}

void slab_release(struct slab *slab)
{
    struct slab_cache *cache = slab->owner->cache;
    if (--slab->references)
        return;
    if (slab->memory.data) {
        profiler_lock(&cache->mutex, HOLD_CACHE);
        remove_evictable(cache, slab);
        profiler_unlock(&cache->mutex);
    }
    if (slab->extent.file)
        scratch_release(slab->owner->scratch, slab->extent);
    if (slab->memory.data && slab->owner->reuses_memory && slab->memory.size >= cache->slab_bytes)
        keep_idle(cache, &slab->memory);
    region_free(&slab->memory);
    free(slab);
}

faro_status slab_write_start(struct slab *slab, struct io_queue *queue, unsigned writer, void *data,
                             struct io_op *op)
{
    size_t size = round_up(slab->size, IO_ALIGN);
    TRY(scratch_allocate(slab->owner->scratch, &slab->owner->extents, writer, size, &slab->extent));
    *op = scratch_op(slab->extent, true, data, size, 0);
    io_start(queue, op);
    return FARO_OK;
}

faro_status slab_write_finish(struct slab *slab, struct io_queue *queue, struct io_op *op)
{
    for (;;) {
        int error = io_finish(queue, op);
        scratch_wrote(slab->owner->scratch, slab->extent, op->size, error);
        if (!error)
            break;
        slab->extent = (struct extent){0};
        TRY(slab_write_start(slab, queue, 0, op->data, op));
    }
    *slab->owner->written_bytes += op->size;
    slab->owner->cache->written_bytes += op->size;
    slab->on_disk = true;
    return FARO_OK;
}

static bool increment_unless_zero(_Atomic unsigned *counter)
{
    unsigned count = *counter;
    while (count && !atomic_compare_exchange_weak(counter, &count, count + 1))
        continue;
    return count;
}

bool slab_pin(struct slab *slab)
{
    return increment_unless_zero(&slab->memory_users);
}

void slab_unpin(struct slab *slab)
{
    if (!--slab->memory_users)
        region_free(&slab->memory);
}

/* With the mutex. Takes up to `most` of the oldest slabs off the list, with a reference to each. */
static unsigned take_oldest(struct slab_cache *cache, struct slab **slabs, unsigned most)
{
    unsigned count = 0;
    for (struct slab *slab; count < most && (slab = TAILQ_FIRST(&cache->evictable));) {
        remove_evictable(cache, slab);
        if (!increment_unless_zero(&slab->references))
            continue;
        slab->owner->evicting++;
        slabs[count++] = slab;
    }
    return count;
}

static faro_status write_slabs(struct slab_cache *cache, struct slab **slabs, unsigned count)
{
    struct io_op ops[EVICTIONS_MAX];
    struct io_queue *queue;
    TRY(worker_pool_take_queue(cache->pool, &queue));
    faro_status status = FARO_OK;
    unsigned started = 0;
    for (; started < count && !status; started += !status)
        status =
            slab_write_start(slabs[started], queue, 0, slabs[started]->memory.data, &ops[started]);
    for (unsigned i = 0; i < started; i++) {
        io_finish(queue, &ops[i]);
        status = status ?: slab_write_finish(slabs[i], queue, &ops[i]);
        if (!status)
            slab_unpin(slabs[i]);
    }
    worker_pool_return_queue(cache->pool, queue);
    return status;
}

static void end_eviction(struct slab_cache *cache, struct slab **slabs, unsigned count)
{
    struct slab_owner *owners[EVICTIONS_MAX];
    for (unsigned i = 0; i < count; i++) {
        owners[i] = slabs[i]->owner; /* NOLINT(clang-analyzer-unix.Malloc): none repeats */
        /*
         * After a failed write, it stays cached: it may belong to a job that goes on. Any extent
         * that it was given is released when that job closes.
         */
        if (!slabs[i]->on_disk)
            add_evictable(cache, slabs[i]);
        slab_release(slabs[i]);
    }
    profiler_lock(&cache->mutex, HOLD_CACHE);
    for (unsigned i = 0; i < count; i++)
        owners[i]->evicting--;
    cache->evictions_ended++;
    pthread_cond_broadcast(&cache->evicted);
    profiler_unlock(&cache->mutex);
}

/* Threads evict side by side. One that finds no slab waits for the room that another is making. */
static faro_status evict_oldest(void *context, bool *freed)
{
    struct slab_cache *cache = context;
    struct slab *slabs[EVICTIONS_MAX];
    struct region idle = {0};
    *freed = take_idle(cache, &idle);
    region_free(&idle);
    if (*freed)
        return FARO_OK;
    unsigned dirs = cache->dir_count;
    unsigned most = dirs > 1 ? MIN(dirs * EVICTIONS_PER_DIR, EVICTIONS_MAX) : 1;
    profiler_lock(&cache->mutex, HOLD_CACHE);
    unsigned count = take_oldest(cache, slabs, most);
    cache->evictions_begun += count > 0;
    uint64_t ended = cache->evictions_ended;
    *freed = cache->evictions_begun > ended;
    while (!count && *freed && cache->evictions_ended == ended) {
        profiler_pause();
        pthread_cond_wait(&cache->evicted, &cache->mutex);
        profiler_resume(WAIT_DISK, NULL);
    }
    profiler_unlock(&cache->mutex);
    if (!count)
        return FARO_OK;
    /* If new slabs took the room that is left over, the next small charge would evict again. */
    cache->headroom_bytes = (most + 1) * cache->slab_bytes;
    faro_status status = write_slabs(cache, slabs, count);
    end_eviction(cache, slabs, count);
    return status;
}

faro_status slab_cache_empty(struct slab_cache *cache, bool evict)
{
    for (struct region idle; take_idle(cache, &idle);)
        region_free(&idle);
    /* Other jobs may be adding slabs all the while. */
    for (size_t left = cache->budget->limit_bytes / cache->slab_bytes * 2; evict && left; left--)
        TRY(evict_oldest(cache, &evict));
    return FARO_OK;
}

void slab_cache_open(struct slab_cache *cache)
{
    TAILQ_INIT(&cache->evictable);
    cache->budget->reclaim = evict_oldest;
    cache->budget->reclaim_context = cache;
}

void slab_owner_close(struct slab_owner *owner)
{
    struct slab_cache *cache = owner->cache;
    pthread_mutex_lock(&cache->mutex);
    while (owner->evicting)
        pthread_cond_wait(&cache->evicted, &cache->mutex);
    pthread_mutex_unlock(&cache->mutex);
    scratch_release_user(owner->scratch, &owner->extents);
    if (owner->reuses_memory)
        slab_cache_empty(cache, false);
}
