/*
 * The engine's threads and I/O queues. Each is made when first needed and kept until the engine
 * closes, so a job's phases, and the jobs that follow it, start none of their own.
 *
 * A task never waits for a thread: the workers of a team wait for each other, so a queue of tasks
 * could deadlock. Memory leases bound how many run at once. The threads block the program's
 * signals. Any thread may use the pool.
 */
#ifndef RUNTIME_WORKER_POOL_H
#define RUNTIME_WORKER_POOL_H

#include <pthread.h>

#include "io/queue.h"

#define IDLE_QUEUES_MAX 2

struct pool_task {
    /* `queue` is the thread's own, or NULL with the reason in the thread's message. */
    void (*run)(struct pool_task *task, struct io_queue *queue);
    /* Called once the thread is free for another task. The pool then forgets this one. */
    void (*done)(struct pool_task *task);
    unsigned index, count; /* its place in its team, which decides where it runs */
    bool pinned;           /* to one core */
};

/* Set the first two fields and zero the rest. */
struct worker_pool {
    const struct io_backend *backend;
    bool places_threads; /* on NUMA nodes; only a process that is all ours should */

    pthread_mutex_t mutex;
    struct pool_thread *threads;
    struct io_queue *idle_queues[IDLE_QUEUES_MAX];
    unsigned idle_queue_count;
};

faro_status worker_pool_submit(struct worker_pool *pool, struct pool_task *task);
/* Every task is done, and every queue has been returned. */
void worker_pool_close(struct worker_pool *pool);

/* A queue for work on the caller's own thread. It may move between threads while it is idle. */
faro_status worker_pool_take_queue(struct worker_pool *pool, struct io_queue **queue);
/* Takes NULL. */
void worker_pool_return_queue(struct worker_pool *pool, struct io_queue *queue);

#endif
