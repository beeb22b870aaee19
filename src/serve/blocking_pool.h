/*
 * Pools of threads that may block on a disk, so that the event loops never do.
 *
 * Each root has a pool of its own, so a slow disk delays only those who need it. A function that
 * may block takes the calling thread. On the wrong thread it undoes its work and returns DEFERRED,
 * and the same call is made again on the pool that it asked for.
 */
#ifndef SERVE_BLOCKING_POOL_H
#define SERVE_BLOCKING_POOL_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"

/* Enough to keep an NVMe disk busy, since each thread asks for a batch of blocks at once. */
#define BLOCKING_THREADS_MAX 8
/* A batch of small blocks stays in the second-level cache between its read and its send. */
#define THREAD_BUFFER_BYTES (260 * KIB)

#define DEFERRED FARO_E_CANCELLED

/* A loop's or a pool's thread. Where a function takes NULL for one, it may always block. */
struct server_thread {
    pthread_t id;
    struct blocking_pool *pool; /* NULL on a loop */
    struct poller *poller;      /* NULL in a pool */
    struct region buffer;
    uint8_t *spare_input; /* NULL, or THREAD_BUFFER_BYTES of charged heap, for the next push */
    uint64_t arrived_ns;  /* the current request had arrived by then */
    bool may_block;       /* may block on any root */
    struct blocking_pool *wanted_pool; /* set along with DEFERRED */
};

struct blocking_task {
    void (*run)(struct blocking_task *task, struct server_thread *thread);
    struct blocking_task *next;
};

#define CONTAINER_OF(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

struct blocking_pool {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct budget *budget;
    struct blocking_task *first, **last;
    unsigned queued, idle;
    bool closing;
    unsigned thread_count, threads_max;
    struct server_thread threads[BLOCKING_THREADS_MAX];
};

/* Starts one thread. More start when tasks wait, as far as the budget allows. */
faro_status blocking_pool_open(struct blocking_pool *pool, struct budget *budget,
                               unsigned threads_max);
/* Runs what is queued first. Takes a zeroed pool. */
void blocking_pool_close(struct blocking_pool *pool);
/* `task` is the pool's until it runs. From any thread. */
void blocking_pool_submit(struct blocking_pool *pool, struct blocking_task *task);

/* Work for a pool at each tick, unless the last tick's is not done. It clears `pending`. */
struct periodic_task {
    struct blocking_task task;
    _Atomic bool pending;
};

static inline void periodic_task_schedule(struct periodic_task *periodic,
                                          struct blocking_pool *pool)
{
    if (!atomic_exchange(&periodic->pending, true))
        blocking_pool_submit(pool, &periodic->task);
}

/* With a small stack, and a buffer that is there for just as long as the thread is. */
faro_status server_thread_start(struct server_thread *thread, struct budget *budget,
                                void *(*run)(void *), void *context);
void server_thread_join(struct server_thread *thread);

static inline faro_status defer_to_pool(struct server_thread *thread, struct blocking_pool *pool)
{
    thread->wanted_pool = pool;
    return DEFERRED;
}

static inline faro_status require_pool(struct server_thread *thread, struct blocking_pool *pool)
{
    return thread->pool == pool ? FARO_OK : defer_to_pool(thread, pool);
}

#endif
