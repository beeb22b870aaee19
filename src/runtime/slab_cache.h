/*
 * Slabs: where spill blocks live. A slab is a few blocks, packed, and the unit of writing and of
 * releasing space. It is either cached in memory or in an extent on a local dir. All jobs of an
 * engine share one cache, which evicts the oldest slabs when the budget needs their memory.
 */
#ifndef RUNTIME_SLAB_CACHE_H
#define RUNTIME_SLAB_CACHE_H

#include <pthread.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "io/scratch.h"
#include "runtime/worker_pool.h"

#define BLOCKS_PER_SLAB 8 /* of the largest usual size */
#define SLAB_BYTES_MAX HUGE_PAGE_BYTES
/* Slabs that one worker may have on their way to the disks. */
#define SPILL_BUFFERS 4
/* With several disks, slabs are this many times smaller, so that a merge reads from them all. */
#define STRIPES_MAX 4

/* Set the first group and call slab_cache_open(). */
struct slab_cache {
    struct budget *budget;
    struct worker_pool *pool; /* lends a queue to each eviction */
    size_t slab_bytes;
    unsigned dir_count;

    _Atomic uint64_t written_bytes; /* by all jobs */
    _Atomic size_t headroom_bytes;  /* that cached slabs leave free, once some have been evicted */
    pthread_mutex_t mutex;
    pthread_cond_t evicted;
    TAILQ_HEAD(, slab) evictable;
    uint64_t evictions_begun, evictions_ended;
    struct idle_memory *idle; /* of released slabs, for new ones; it is the first to be reclaimed */
    _Atomic size_t idle_bytes;
};

/* Where one job's slabs go, and how. */
struct slab_owner {
    struct slab_cache *cache;
    struct scratch *scratch;
    struct scratch_user extents;
    faro_codec codec;
    _Atomic uint64_t *written_bytes;
    _Atomic bool reuses_memory; /* it fills the cache again and again, so page faults add up */
    unsigned evicting;          /* slabs, under the cache's mutex */
};

struct slab {
    _Atomic unsigned references;   /* one for each block, and one for its writer */
    _Atomic unsigned memory_users; /* the cache and each reader; the last one frees `memory` */
    _Atomic bool on_disk;
    bool evictable;
    struct slab_owner *owner;
    size_t size;
    struct region memory;
    struct extent extent; /* for any thread to read once it is `on_disk` */
    TAILQ_ENTRY(slab) link;
};

/* Becomes the budget's way to reclaim memory. */
void slab_cache_open(struct slab_cache *cache);
/* Gives back the memory that is kept for new slabs, and with `evict`, that of all the slabs. */
faro_status slab_cache_empty(struct slab_cache *cache, bool evict);
/* After its slabs have been released. Waits for those that an eviction still holds. */
void slab_owner_close(struct slab_owner *owner);

/* A slab that goes straight to a disk is this many times smaller than `slab_bytes`. */
static inline unsigned slab_stripes(const struct slab_owner *owner)
{
    return owner->cache->dir_count > 1 ? STRIPES_MAX : 1;
}

/* With one reference. It is cached if `cached_bytes` is not 0 and that much memory is to spare. */
faro_status slab_new(struct slab_owner *owner, size_t cached_bytes, struct slab **slab);
/* Says that a cached slab is complete, which lets it be evicted. */
void slab_seal(struct slab *slab);
void slab_release(struct slab *slab);

/* Gives the slab an extent, and starts writing `data` there. `writer` is a worker's index. */
faro_status slab_write_start(struct slab *slab, struct io_queue *queue, unsigned writer, void *data,
                             struct io_op *op);
/* If the write failed, writes again elsewhere for as long as a local dir is left. */
faro_status slab_write_finish(struct slab *slab, struct io_queue *queue, struct io_op *op);

/* Keeps a cached slab's memory until slab_unpin(), even if it is evicted. False if it has none. */
bool slab_pin(struct slab *slab);
void slab_unpin(struct slab *slab);

#endif
