/*
 * Workers: one thread for each core, each with its own I/O queue and buffers.
 *
 * When one fails, the others are told by worker_check() and worker_wait(), and the first failure
 * is the job's. Bad input is the exception: workers at earlier positions go on, and the earliest
 * record's error wins, so the message does not depend on timing.
 */
#ifndef SHUFFLE_WORKER_H
#define SHUFFLE_WORKER_H

#include <pthread.h>

#include "base/records.h"
#include "shuffle/engine.h"

struct worker {
    struct faro_engine *engine;
    struct team *team;
    unsigned index, count;
    struct position position; /* of the input in hand; zeroes outside of input */
    struct io_queue *queue;
    const _Atomic bool *cancelled; /* optional: another thread's way to stop a lone worker */

    /* Made on first use. */
    struct spiller *spiller;
    struct region sort_space;
    struct arena folded;
};

typedef faro_status worker_fn(struct worker *worker, void *context);

/* Runs `task` on `count` workers and waits for them. A single one runs on the caller's thread. */
faro_status workers_run(struct faro_engine *engine, unsigned count, worker_fn *task, void *context);

/* A lone worker, for a handle. It may change threads while it has no I/O in flight. */
faro_status worker_open(struct faro_engine *engine, struct worker *worker);
/* Finishes the worker's spill writes and frees what it made on first use. It stays usable. */
faro_status worker_rest(struct worker *worker);
void worker_close(struct worker *worker);

/* FARO_E_CANCELLED if the worker should stop. Call it once a batch. */
faro_status worker_check(const struct worker *worker);
/* pthread_cond_wait() that also ends when the worker should stop. It may wake for no reason. */
faro_status worker_wait(const struct worker *worker, pthread_cond_t *cond, pthread_mutex_t *mutex);

/* Lets workers through one at a time, in the order of their tickets, from 0. */
struct turn {
    pthread_mutex_t mutex;
    pthread_cond_t passed;
    uint64_t serving;
    bool taken;
};

#define TURN_INIT ((struct turn){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, false})

faro_status turn_wait(struct turn *turn, const struct worker *worker, uint64_t ticket);
void turn_pass(struct turn *turn, uint64_t next_ticket);

#endif
