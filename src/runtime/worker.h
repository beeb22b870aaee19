/*
 * Workers: a job's threads, each with an I/O queue and buffers. A team of them runs one task.
 *
 * When one fails, the others learn of it from worker_check() and worker_wait(), and the first
 * failure is the team's. Bad input is the exception: workers at earlier positions go on, and the
 * earliest record's error wins, so the message does not depend on timing.
 */
#ifndef RUNTIME_WORKER_H
#define RUNTIME_WORKER_H

#include "base/record_buffer.h"
#include "key/key.h"
#include "runtime/job.h"

struct slice;
struct spill_writer;

struct worker {
    struct job *job;
    struct team *team; /* NULL for a lone worker */
    unsigned index, count;
    struct position position; /* of the input in hand; zeroes outside of input */
    struct io_queue *queue;

    /* The spill path's, made on first use. Closing it either finishes its writes or drops them. */
    struct spill_writer *spill_writer;
    faro_status (*close_spill_writer)(struct spill_writer *writer, bool finish);
    struct region sort_space;
    struct record_buffer folded;
    /* Set while this worker reads ahead for a merge. Call it before long work, as others wait. */
    faro_status (*finish_reading_ahead)(struct slice *slice);
    struct slice *slice;

    /* For an operator's work on the batch or slice in hand. The worker frees them. */
    struct region space, text;
    struct key_buffer keys;
    struct record_buffer rows;
};

typedef faro_status worker_fn(struct worker *worker, void *context);

/* Runs `task` on `count` workers and waits for them. A single one runs on the caller's thread. */
faro_status workers_run(struct job *job, unsigned count, worker_fn *task, void *context);

/* The same in two steps, for a caller with work of its own. *team is set before any worker runs. */
faro_status team_start(struct job *job, unsigned count, worker_fn *task, void *context,
                       struct team **team);
/* The team's failure so far. */
faro_status team_check(struct team *team);
/* Waits for the workers, skipping any items that they lend, and frees *team, which may be NULL. */
faro_status team_join(struct team **team);
/* The same for a job that has been cancelled. It leaves this thread's message as it is. */
void team_abandon(struct team **team);

/* Shows `item` to the team's owner, and waits until it is done with it. One thread at a time. */
void team_lend(struct team *team, const void *item);
/* Returns the last item and waits for the next. *item is NULL once the workers have ended. */
faro_status team_borrow(struct team *team, const void **item);

/* A lone worker, for a handle. It may change threads while it has no I/O in flight. */
faro_status worker_open(struct job *job, struct worker *worker);
/* May be repeated. */
void worker_close(struct worker *worker);

/* Finishes the worker's spill writes and frees its buffers. It stays usable. */
faro_status worker_release_memory(struct worker *worker);
/*
 * Between batches: shrinks the operator's buffers to the needs of batches of `batch_bytes`. The
 * budget has room for one oversize record, so its copies must go before another worker meets one.
 */
void worker_trim(struct worker *worker, size_t batch_bytes);

/* FARO_E_CANCELLED if the worker should stop. Call it once a batch. */
faro_status worker_check(const struct worker *worker);
/* pthread_cond_wait() that also ends when the worker should stop. It may wake for no reason. */
faro_status worker_wait(const struct worker *worker, pthread_cond_t *cond, pthread_mutex_t *mutex);

/* Lets workers through one at a time, in the order of their tickets, from 0. Starts as zeroes. */
struct turn {
    pthread_mutex_t mutex;
    pthread_cond_t passed;
    uint64_t serving;
    bool taken;
};

faro_status turn_wait(struct turn *turn, const struct worker *worker, uint64_t ticket);
void turn_pass(struct turn *turn, uint64_t next_ticket);

#endif
