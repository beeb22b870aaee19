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

#define BLOCKS_PER_SLAB 8 /* of the largest usual size */
#define SLAB_BYTES_MAX HUGE_PAGE_BYTES
/* Slabs that one worker may have on their way to the disks. */
#define SPILL_BUFFERS 4
/* With several disks, a run must change disks often for a merge to find work for them all. */
#define STRIPES_MAX 4

/* Set the first group and call slab_cache_open(). */
struct slab_cache {
    struct budget *budget;
    const struct io_backend *backend;
    size_t slab_bytes;
    unsigned dir_count;

    _Atomic uint64_t written_bytes; /* by all jobs */
    _Atomic size_t headroom_bytes;  /* that cached slabs leave free, once some have been evicted */
    pthread_mutex_t evicting;       /* held throughout an eviction; guards `queue` */
    struct io_queue *queue;
    pthread_rwlock_t lock; /* written to change the list or a cached slab's place */
    TAILQ_HEAD(, slab) evictable;
};

/* Where one job's slabs go, and how. */
struct slab_owner {
    struct slab_cache *cache;
    struct scratch *scratch;
    faro_codec codec;
    _Atomic uint64_t salt; /* 0, or a random odd number that gives each slab one of its own */
    _Atomic uint64_t *written_bytes;
};

struct slab {
    _Atomic unsigned references; /* one for each block, and one for its writer */
    bool evictable;
    struct slab_owner *owner;
    size_t size;
    uint64_t salt;        /* see block_seal() */
    struct region memory; /* while it is cached */
    struct extent extent; /* once it is not */
    TAILQ_ENTRY(slab) link;
};

/* Becomes the budget's way to reclaim memory. */
void slab_cache_open(struct slab_cache *cache);
void slab_cache_close(struct slab_cache *cache);
/* An eviction may hold slabs that their job has released, so an owner must outlast this call. */
void slab_cache_await_eviction(struct slab_cache *cache);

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
/* Counts a slab that has reached its extent. */
void slab_count_written(const struct slab *slab);

/* Copies from a cached slab. False if it is in its extent. */
bool slab_copy(const struct slab *slab, size_t offset, size_t size, void *out);
bool slab_is_cached(const struct slab *slab);

#endif
