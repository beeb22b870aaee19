/*
 * Lanes: the threads that may wait for a disk, so that the loops never do.
 *
 * Each root has a lane of its own, so a slow disk holds up only those who need it. Code that may
 * have to wait takes a runner. On the wrong thread it undoes its work and returns DEFERRED, and the
 * same call is made again on the lane that it asked for.
 */
#ifndef SERVE_LANE_H
#define SERVE_LANE_H

#include <pthread.h>

#include "base/memory.h"

/* Enough to keep an NVMe disk busy, since each thread asks for a batch of blocks at once. */
#define LANE_THREADS_MAX 8
/* A batch of small blocks stays in the second-level cache between its read and its send. */
#define RUNNER_BUFFER_BYTES (260 * KIB)

#define DEFERRED FARO_E_CANCELLED

/* One thread's means. Where a function allows it, NULL stands for a thread that may always wait. */
struct runner {
    pthread_t id;
    struct lane *lane;     /* NULL on a loop */
    struct poller *poller; /* NULL on a lane */
    struct region buffer;
    uint64_t asked_ns;   /* the request in hand had come by then */
    bool unconfined;     /* may wait for any root */
    struct lane *wanted; /* set along with DEFERRED */
};

struct task {
    void (*run)(struct task *task, struct runner *runner);
    struct task *next;
};

#define CONTAINER_OF(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

struct lane {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct budget *budget;
    struct task *first, **last;
    unsigned queued, idle;
    bool closing;
    unsigned thread_count, threads_max;
    struct runner threads[LANE_THREADS_MAX];
};

/* Starts one thread. More start when tasks wait, as far as the budget allows. */
faro_status lane_open(struct lane *lane, struct budget *budget, unsigned threads_max);
/* Runs what is queued first. Takes a zeroed lane. */
void lane_close(struct lane *lane);
/* `task` is the lane's until it runs. From any thread. */
void lane_submit(struct lane *lane, struct task *task);

/* With a small stack, and a buffer that is there for just as long as the thread is. */
faro_status server_thread_start(struct runner *runner, struct budget *budget, void *(*run)(void *),
                                void *context);
void server_thread_join(struct runner *runner);

static inline faro_status runner_defer(struct runner *runner, struct lane *lane)
{
    runner->wanted = lane;
    return DEFERRED;
}

static inline faro_status runner_require(struct runner *runner, struct lane *lane)
{
    return runner->lane == lane ? FARO_OK : runner_defer(runner, lane);
}

#endif
