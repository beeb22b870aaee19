/*
 * A job's context: its part of an engine, and what it has done so far. Every job of the command or
 * the library has one, and so does each sorter, writer and reader. Its workers share it.
 *
 *     job_open(); [ job_lease_memory() ]; the work; job_close()
 */
#ifndef RUNTIME_JOB_H
#define RUNTIME_JOB_H

#include "base/stats.h"
#include "runtime/engine.h"

/* Starts as zeroes. */
struct job {
    struct faro_engine *engine;
    struct budget *budget;     /* the engine's */
    size_t record_limit_bytes; /* the engine's */
    size_t work_bytes;         /* what all its workers may plan to hold between them */
    size_t aside_bytes;        /* taken from that by job_set_aside() */
    size_t reserve_bytes;      /* what the largest record can count on */
    size_t block_bytes; /* the largest spill block; it is changed only before the job spills */
    bool owns_engine;   /* no other job uses it */
    unsigned workers;   /* the most at once */
    struct memory_lease lease;
    struct slab_owner spills;
    struct stats stats;
    _Atomic bool cancelled;

    void (*warn)(void *context, const char *message); /* optional; called from any thread */
    void *warn_context;
};

/* The job may use all of the engine until it has a lease. `spill` is as for lease_open(). */
void job_open(struct job *job, struct faro_engine *engine, lease_spill_fn *spill, void *handle);
/* After its spills have been freed. Takes a job that was never opened. */
void job_close(struct job *job);

/* Cuts `work_bytes` and `workers` down to a lease of `memory_bytes`, or to a fair one for 0. */
faro_status job_lease_memory(struct job *job, size_t memory_bytes);

/* Lowers `work_bytes`, before it is divided up, for a codec too large for a worker's share. */
void job_set_aside(struct job *job, size_t bytes);

/* What it may use of the reserve, beyond `work_bytes`, once it knows its largest record. */
size_t job_spare_bytes(const struct job *job, size_t largest_record_bytes);

static inline faro_status job_check(const struct job *job)
{
    return job->cancelled ? fail(FARO_E_CANCELLED, "cancelled") : FARO_OK;
}

/* A public call on a handle. It only fails once the handle has failed or is cancelled. */
#define JOB_CALL(job, call)                                                                        \
    lease_leave(&(job)->lease, lease_enter(&(job)->lease) ?: job_check(job) ?: (call))

/* How many workers are worth starting for an input; UINT64_MAX when its size is unknown. */
unsigned job_workers_for(const struct job *job, uint64_t input_bytes);

void job_warn(const struct job *job, const char *format, ...) PRINTF_LIKE(2);

#endif
