#include "runtime/slab_cache.h"

#include <stdlib.h>

#include "base/profiler.h"

/* Each eviction ends with the disks running dry, which a few slabs for each make rarer. */
#define EVICTIONS_PER_DIR 3
#define EVICTIONS_MAX 48

faro_status slab_new(struct slab_owner *owner, size_t cached_bytes, struct slab **out)
{
    struct slab_cache *cache = owner->cache;
    struct slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return fail_memory();
    slab->references = 1;
    slab->owner = owner;
    slab->salt = owner->salt ? atomic_fetch_add(&owner->salt, 2) + 2 : 0;
    if (cached_bytes &&
        cache->budget->used_bytes + cache->headroom_bytes < cache->budget->plan_bytes)
        region_try_reserve(&slab->memory, cache->budget, cached_bytes);
    *out = slab;
    return FARO_OK;
}

void slab_seal(struct slab *slab)
{
    struct slab_cache *cache = slab->owner->cache;
    pthread_rwlock_wrlock(&cache->lock);
    region_shrink(&slab->memory, round_up(slab->size, IO_ALIGN));
    TAILQ_INSERT_TAIL(&cache->evictable, slab, link);
    slab->evictable = true;
    pthread_rwlock_unlock(&cache->lock);
}

void slab_release(struct slab *slab)
{
    struct slab_cache *cache = slab->owner->cache;
    /* Under the lock, so that an eviction cannot pick a slab that has no references. */
    pthread_rwlock_wrlock(&cache->lock);
    bool last = --slab->references == 0;
    if (last && slab->evictable)
        TAILQ_REMOVE(&cache->evictable, slab, link);
    pthread_rwlock_unlock(&cache->lock);
    if (!last)
        return;
    if (slab->extent.file)
        scratch_release(slab->owner->scratch, slab->extent, round_up(slab->size, IO_ALIGN));
    region_free(&slab->memory);
    free(slab);
}

faro_status slab_write_start(struct slab *slab, struct io_queue *queue, unsigned writer, void *data,
                             struct io_op *op)
{
    size_t size = round_up(slab->size, IO_ALIGN);
    TRY(scratch_allocate(slab->owner->scratch, writer, size, &slab->extent));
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
    slab_count_written(slab);
    return FARO_OK;
}

void slab_count_written(const struct slab *slab)
{
    size_t size = round_up(slab->size, IO_ALIGN);
    *slab->owner->written_bytes += size;
    slab->owner->cache->written_bytes += size;
}

bool slab_copy(const struct slab *slab, size_t offset, size_t size, void *out)
{
    struct slab_cache *cache = slab->owner->cache;
    pthread_rwlock_rdlock(&cache->lock);
    bool cached = slab->memory.data;
    if (cached)
        memcpy(out, slab->memory.data + offset, size);
    pthread_rwlock_unlock(&cache->lock);
    return cached;
}

bool slab_is_cached(const struct slab *slab)
{
    struct slab_cache *cache = slab->owner->cache;
    pthread_rwlock_rdlock(&cache->lock);
    bool cached = slab->memory.data;
    pthread_rwlock_unlock(&cache->lock);
    return cached;
}

/* Takes up to `most` of the oldest cached slabs off the list, with a reference to each. */
static unsigned take_oldest(struct slab_cache *cache, struct slab **slabs, unsigned most)
{
    unsigned count = 0;
    pthread_rwlock_wrlock(&cache->lock);
    for (struct slab *slab; count < most && (slab = TAILQ_FIRST(&cache->evictable));) {
        TAILQ_REMOVE(&cache->evictable, slab, link);
        slab->evictable = false;
        slab->references++;
        slabs[count++] = slab;
    }
    pthread_rwlock_unlock(&cache->lock);
    return count;
}

static faro_status finish_eviction(struct slab_cache *cache, struct slab *slab, struct io_op *op)
{
    TRY(slab_write_finish(slab, cache->queue, op));
    pthread_rwlock_wrlock(&cache->lock);
    struct region memory = slab->memory;
    slab->memory = (struct region){0};
    pthread_rwlock_unlock(&cache->lock);
    region_free(&memory);
    return FARO_OK;
}

static faro_status evict(struct slab_cache *cache, struct slab **slabs, unsigned count)
{
    struct io_op ops[EVICTIONS_MAX];
    if (!cache->queue)
        TRY(io_queue_open(cache->backend, true, &cache->queue));
    faro_status status = FARO_OK;
    unsigned started = 0;
    for (; started < count && !status; started += !status)
        status = slab_write_start(slabs[started], cache->queue, 0, slabs[started]->memory.data,
                                  &ops[started]);
    for (unsigned i = 0; i < started; i++) {
        io_finish(cache->queue, &ops[i]);
        status = status ?: finish_eviction(cache, slabs[i], &ops[i]);
    }
    return status;
}

static faro_status evict_oldest(void *context, bool *freed)
{
    struct slab_cache *cache = context;
    struct slab *slabs[EVICTIONS_MAX];
    size_t used_bytes = cache->budget->used_bytes;
    profiler_pause();
    pthread_mutex_lock(&cache->evicting);
    profiler_resume(WAIT_DISK, NULL);
    /* The eviction that we waited for may have made room for us too. */
    *freed = cache->budget->used_bytes + cache->slab_bytes <= used_bytes;
    unsigned dirs = cache->dir_count;
    unsigned most = dirs > 1 ? MIN(dirs * EVICTIONS_PER_DIR, EVICTIONS_MAX) : 1;
    unsigned count = *freed ? 0 : take_oldest(cache, slabs, most);
    faro_status status = FARO_OK;
    if (count) {
        /* If new slabs took the room that is left over, the next small charge would evict again. */
        cache->headroom_bytes = (most + 1) * cache->slab_bytes;
        status = evict(cache, slabs, count);
        *freed = !status;
    }
    while (count)
        slab_release(slabs[--count]); /* NOLINT(clang-analyzer-unix.Malloc): none repeats */
    pthread_mutex_unlock(&cache->evicting);
    return status;
}

void slab_cache_open(struct slab_cache *cache)
{
    cache->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    TAILQ_INIT(&cache->evictable);
    cache->budget->reclaim = evict_oldest;
    cache->budget->reclaim_context = cache;
}

void slab_cache_close(struct slab_cache *cache)
{
    io_queue_close(cache->queue);
}

void slab_cache_await_eviction(struct slab_cache *cache)
{
    pthread_mutex_lock(&cache->evicting);
    pthread_mutex_unlock(&cache->evicting);
}
