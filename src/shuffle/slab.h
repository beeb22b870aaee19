/*
 * Slabs: where spill blocks live. A slab is a few blocks, packed, and the unit of writing and of
 * releasing space. It is either kept in memory or in an extent on a local dir. The store evicts
 * kept slabs, oldest first, when the budget needs their memory.
 */
#ifndef SHUFFLE_SLAB_H
#define SHUFFLE_SLAB_H

#include <pthread.h>
#include <sys/queue.h>

#include "shuffle/engine.h"

#define BLOCKS_PER_SLAB 8 /* of the largest usual size */
#define SLAB_BYTES_MAX HUGE_PAGE_BYTES
/* With several disks, a run must change disks often for a merge to find work for them all. */
#define STRIPES_MAX 4

struct slab {
    _Atomic unsigned references; /* one for each block, and one for its writer */
    size_t size;
    uint64_t salt;        /* see block_seal() */
    struct region memory; /* while it is kept */
    struct extent extent; /* once it is not */
    bool evictable;
    TAILQ_ENTRY(slab) link;
};

struct spill_store {
    struct faro_engine *engine;
    size_t slab_bytes;
    unsigned stripes; /* a slab that goes straight to a disk is this many times smaller */
    faro_codec codec;
    _Atomic uint64_t salt; /* 0, or a random odd number that gives each slab one of its own */

    _Atomic size_t headroom_bytes; /* that kept slabs leave free, once some have been evicted */
    pthread_mutex_t evicting;      /* held throughout an eviction; guards `queue` */
    struct io_queue *queue;
    pthread_rwlock_t lock; /* written to change the list or a kept slab's place */
    TAILQ_HEAD(, slab) evictable;
};

/* Becomes the budget's way to reclaim memory. */
faro_status store_open(struct faro_engine *engine, size_t slab_bytes, faro_codec codec);
void store_close(struct spill_store *store);

/* With one reference. It is kept if `keep_bytes` is not 0 and that much memory is to spare. */
faro_status slab_new(struct spill_store *store, size_t keep_bytes, struct slab **slab);
/* Says that a kept slab is complete, which lets it be evicted. */
void slab_seal(struct spill_store *store, struct slab *slab);
void slab_release(struct spill_store *store, struct slab *slab);

/* Gives the slab an extent, and starts writing `data` there. */
faro_status slab_write_start(struct spill_store *store, struct slab *slab, struct io_queue *queue,
                             unsigned lane, void *data, struct io_op *op);
/* If the write failed, writes again elsewhere for as long as a local dir is left. */
faro_status slab_write_finish(struct spill_store *store, struct slab *slab, struct io_queue *queue,
                              struct io_op *op);

/* Copies from a kept slab. False if it is in its extent. */
bool slab_copy(struct spill_store *store, const struct slab *slab, size_t offset, size_t size,
               void *out);
bool slab_is_kept(struct spill_store *store, const struct slab *slab);

#endif
