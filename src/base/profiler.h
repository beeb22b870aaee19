/*
 * Where a job's time goes: what each thread waits for, when each disk is busy, and how much work is
 * done under locks that block other workers. It serves --stats and --trace.
 *
 * A thread is profiled between profiler_join() and profiler_leave(). On any other thread, each hook
 * below only tests a thread-local pointer. Put hooks around system calls, never around records.
 */
#ifndef BASE_PROFILER_H
#define BASE_PROFILER_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "base/bytes.h"

/* Further disks count as the last. */
#define PROFILER_DISKS 64

enum wait_cause {
    WAIT_DISK,
    WAIT_INPUT,
    WAIT_OUTPUT,
    WAIT_WORKERS,
    WAIT_CAUSES
};
/* The locks and turns that only one worker at a time can hold. */
enum hold {
    HOLD_INPUT,
    HOLD_MERGE,
    HOLD_TURN,
    HOLD_SCRATCH,
    HOLD_CACHE,
    HOLDS
};

struct profiled_disk {
    struct profiler *profiler;
    dev_t device;
    _Atomic uint64_t waited_ns;

    pthread_mutex_t mutex;
    unsigned transfers;
    uint64_t changed_ns; /* when it last became busy or idle */
    uint64_t busy_ns, read_bytes, written_bytes;
};

/* An interval on one track of the timeline. */
struct span {
    enum track_kind {
        TRACK_PHASES,
        TRACK_THREAD,
        TRACK_DISK
    } kind;
    unsigned track; /* a disk's place in `disks`; 0 for the job's thread, or a worker's index + 1 */
    const char *name;
    const struct profiled_disk *awaited; /* optional */
    uint64_t began_ns, ended_ns;
};

/* Called on any profiled thread. */
typedef void span_fn(void *context, const struct span *span);

struct profiler {
    span_fn *record; /* optional */
    void *context;

    /* Results, once profiler_stop() has returned. */
    uint64_t began_ns, elapsed_ns;
    uint64_t user_ns, system_ns;     /* of the process */
    uint64_t alone_ns;               /* user time of the job's own thread */
    _Atomic uint64_t held_ns[HOLDS]; /* CPU time of workers, outside of their reads and writes */
    _Atomic uint64_t busy_ns, waited_ns[WAIT_CAUSES];
    _Atomic unsigned threads; /* the most workers that started together */

    pthread_mutex_t mutex; /* for adding a disk */
    _Atomic unsigned disk_count;
    struct profiled_disk disks[PROFILER_DISKS];
};

/* On the job's own thread, which is profiled in between. */
void profiler_start(struct profiler *profiler, span_fn *record, void *context);
void profiler_stop(struct profiler *profiler);

/* The calling thread's profiler, or NULL. */
struct profiler *profiler_current(void);
/* On a worker's own thread. Takes NULL. */
void profiler_join(struct profiler *profiler, unsigned worker);
void profiler_leave(void);

/* Around a call that may sleep; they do not nest. `disk` is optional. */
void profiler_pause(void);
void profiler_resume(enum wait_cause cause, struct profiled_disk *disk);

/* Around work that blocks other workers. An inner pair counts towards the outer one. */
void profiler_hold(enum hold hold);
void profiler_release(void);
/* The same around holding a mutex. */
void profiler_lock(pthread_mutex_t *mutex, enum hold hold);
void profiler_unlock(pthread_mutex_t *mutex);

/* Around a read or a write, which may end on another thread. Only the second takes NULL. */
struct profiled_disk *profiler_transfer_begin(struct profiler *profiler, dev_t device);
void profiler_transfer_end(struct profiled_disk *disk, bool write, uint64_t bytes);

void profiler_phase(const char *name, uint64_t began_ns, uint64_t ended_ns);

uint64_t thread_cpu_ns(void);
/* The calling thread's voluntary context switches so far. */
long thread_sleeps(void);

#endif
