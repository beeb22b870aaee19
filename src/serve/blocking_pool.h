/*
 * Pools of threads that may block on a disk, so that the event loops never do.
 *
 * Each root has a pool of its own, so a slow disk delays only the requests that need it. A function
 * that may block has the calling thread as an argument. If that thread must not block on that disk,
 * the function undoes its work, sets the thread's `wanted_pool` and returns DEFERRED. The same call
 * is then made again in that pool.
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

/* A thread of an event loop or of a pool. As an argument, NULL means that the call may block. */
struct server_thread {
    pthread_t id;
    struct blocking_pool *pool; /* NULL on a loop */
    struct poller *poller;      /* NULL in a pool */
    struct region buffer;
    uint8_t *spare_input; /* NULL, or THREAD_BUFFER_BYTES from malloc(), kept for the next push */
    uint64_t arrived_ns;  /* the current request arrived no later than this */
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
/* Runs the queued tasks first. Does nothing to a zeroed pool. */
void blocking_pool_close(struct blocking_pool *pool);
/* `task` is the pool's until it runs. From any thread. */
void blocking_pool_submit(struct blocking_pool *pool, struct blocking_task *task);

/* A task that is queued each second, unless it is still pending. The task clears `pending`. */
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

/* Starts it with a small stack, and allocates its `buffer`, which joining frees. */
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
