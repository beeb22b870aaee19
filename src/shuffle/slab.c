#include "shuffle/slab.h"

#include <stdlib.h>

#include "base/watch.h"

/* Each eviction ends with the disks running dry, which a few slabs for each make rarer. */
#define EVICTIONS_PER_DIR 3
#define EVICTIONS_MAX 48

faro_status slab_new(struct spill_store *store, size_t keep_bytes, struct slab **out)
{
    struct slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return fail_memory();
    slab->references = 1;
    slab->salt = store->salt ? atomic_fetch_add(&store->salt, 2) + 2 : 0;
    struct budget *budget = &store->engine->budget;
    if (keep_bytes && budget->used_bytes + store->headroom_bytes < budget->plan_bytes)
        region_try_reserve(&slab->memory, budget, keep_bytes);
    *out = slab;
    return FARO_OK;
}

void slab_seal(struct spill_store *store, struct slab *slab)
{
    pthread_rwlock_wrlock(&store->lock);
    region_shrink(&slab->memory, round_up(slab->size, IO_ALIGN));
    TAILQ_INSERT_TAIL(&store->evictable, slab, link);
    slab->evictable = true;
    pthread_rwlock_unlock(&store->lock);
}

void slab_release(struct spill_store *store, struct slab *slab)
{
    /* Under the lock, so that an eviction cannot pick a slab that has no references. */
    pthread_rwlock_wrlock(&store->lock);
    bool last = --slab->references == 0;
    if (last && slab->evictable)
        TAILQ_REMOVE(&store->evictable, slab, link);
    pthread_rwlock_unlock(&store->lock);
    if (!last)
        return;
    if (slab->extent.file)
        scratch_release(store->engine->scratch, slab->extent, round_up(slab->size, IO_ALIGN));
    region_free(&slab->memory);
    free(slab);
}

faro_status slab_write_start(struct spill_store *store, struct slab *slab, struct io_queue *queue,
                             unsigned lane, void *data, struct io_op *op)
{
    size_t size = round_up(slab->size, IO_ALIGN);
    TRY(scratch_allocate(store->engine->scratch, lane, size, &slab->extent));
    *op = scratch_op(slab->extent, true, data, size, 0);
    io_start(queue, op);
    return FARO_OK;
}

faro_status slab_write_finish(struct spill_store *store, struct slab *slab, struct io_queue *queue,
                              struct io_op *op)
{
    for (;;) {
        int error = io_finish(queue, op);
        scratch_wrote(store->engine->scratch, slab->extent, op->size, error);
        if (!error)
            break;
        slab->extent = (struct extent){0};
        TRY(slab_write_start(store, slab, queue, 0, op->data, op));
    }
    store->engine->stats.spill_bytes += op->size;
    return FARO_OK;
}

bool slab_copy(struct spill_store *store, const struct slab *slab, size_t offset, size_t size,
               void *out)
{
    pthread_rwlock_rdlock(&store->lock);
    bool kept = slab->memory.data;
    if (kept)
        memcpy(out, slab->memory.data + offset, size);
    pthread_rwlock_unlock(&store->lock);
    return kept;
}

bool slab_is_kept(struct spill_store *store, const struct slab *slab)
{
    pthread_rwlock_rdlock(&store->lock);
    bool kept = slab->memory.data;
    pthread_rwlock_unlock(&store->lock);
    return kept;
}

/* Takes up to `most` of the oldest kept slabs off the list, with a reference to each. */
static unsigned take_oldest(struct spill_store *store, struct slab **slabs, unsigned most)
{
    unsigned count = 0;
    pthread_rwlock_wrlock(&store->lock);
    for (struct slab *slab; count < most && (slab = TAILQ_FIRST(&store->evictable));) {
        TAILQ_REMOVE(&store->evictable, slab, link);
        slab->evictable = false;
        slab->references++;
        slabs[count++] = slab;
    }
    pthread_rwlock_unlock(&store->lock);
    return count;
}

static faro_status finish_eviction(struct spill_store *store, struct slab *slab, struct io_op *op)
{
    TRY(slab_write_finish(store, slab, store->queue, op));
    pthread_rwlock_wrlock(&store->lock);
    struct region memory = slab->memory;
    slab->memory = (struct region){0};
    pthread_rwlock_unlock(&store->lock);
    region_free(&memory);
    return FARO_OK;
}

static faro_status evict(struct spill_store *store, struct slab **slabs, unsigned count)
{
    struct io_op ops[EVICTIONS_MAX];
    if (!store->queue)
        TRY(io_queue_open(store->engine->backend, true, &store->queue));
    faro_status status = FARO_OK;
    unsigned started = 0;
    for (; started < count && !status; started += !status)
        status = slab_write_start(store, slabs[started], store->queue, 0,
                                  slabs[started]->memory.data, &ops[started]);
    for (unsigned i = 0; i < started; i++) {
        io_finish(store->queue, &ops[i]);
        status = status ?: finish_eviction(store, slabs[i], &ops[i]);
    }
    return status;
}

static faro_status evict_oldest(void *context, bool *freed)
{
    struct spill_store *store = context;
    struct slab *slabs[EVICTIONS_MAX];
    size_t used_bytes = store->engine->budget.used_bytes;
    watch_pause();
    pthread_mutex_lock(&store->evicting);
    watch_resume(WAIT_DISK, NULL);
    /* The eviction that we waited for may have made room for us too. */
    *freed = store->engine->budget.used_bytes + store->slab_bytes <= used_bytes;
    unsigned dirs = scratch_dir_count(store->engine->scratch);
    unsigned most = dirs > 1 ? MIN(dirs * EVICTIONS_PER_DIR, EVICTIONS_MAX) : 1;
    unsigned count = *freed ? 0 : take_oldest(store, slabs, most);
    faro_status status = FARO_OK;
    if (count) {
        /* If new slabs took the room that is left over, the next small charge would evict again. */
        store->headroom_bytes = (most + 1) * store->slab_bytes;
        status = evict(store, slabs, count);
        *freed = !status;
    }
    while (count)
        slab_release(store, slabs[--count]); /* NOLINT(clang-analyzer-unix.Malloc): none repeats */
    pthread_mutex_unlock(&store->evicting);
    return status;
}

faro_status store_open(struct faro_engine *engine, size_t slab_bytes, faro_codec codec)
{
    struct spill_store *store = malloc(sizeof *store);
    if (!store)
        return fail_memory();
    *store = (struct spill_store){
        .engine = engine,
        .slab_bytes = slab_bytes,
        .stripes = scratch_dir_count(engine->scratch) > 1 ? STRIPES_MAX : 1,
        .codec = codec,
        .evicting = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
    };
    TAILQ_INIT(&store->evictable);
    engine->store = store;
    engine->budget.reclaim = evict_oldest;
    engine->budget.reclaim_context = store;
    return FARO_OK;
}

void store_close(struct spill_store *store)
{
    if (store)
        io_queue_close(store->queue);
    free(store);
}
