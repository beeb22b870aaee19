/*
 * How the jobs of one engine divide its working memory. Each holds a lease, of one of two kinds.
 *
 * An elastic lease is for a handle that is taking in a caller's records. It may grow to an equal
 * share of what the fixed leases leave. When a new lease makes that share smaller, the handle
 * spills what it holds. An idle handle is spilled by the thread that opens the new lease, because a
 * thread that feeds both handles would otherwise wait for itself.
 *
 * A fixed lease cannot be taken back, so it gets only half of a share, to leave some for later
 * jobs.
 *
 *     open; { enter, [ fix ], leave }; close
 */
#ifndef RUNTIME_MEMORY_LEASE_H
#define RUNTIME_MEMORY_LEASE_H

#include <pthread.h>
#include <semaphore.h>

#include "base/memory.h"

/* All the leases of an engine. Set the first group, zero the rest and call leases_open(). */
struct leases {
    struct budget *budget;
    size_t work_bytes;
    unsigned workers;
    size_t spill_buffer_bytes; /* the most that one worker needs to spill, with a codec */

    pthread_mutex_t mutex;
    pthread_cond_t returned;
    struct memory_lease *list;
    sem_t permits;
    _Atomic size_t held_bytes; /* by all elastic leases */
};

/* Puts a handle's records into runs and frees its buffers. Leaves no I/O in flight. */
typedef faro_status lease_spill_fn(void *handle);

struct memory_lease {
    struct leases *all;
    _Atomic bool must_spill;
    _Atomic size_t share_bytes; /* while it is elastic */
    _Atomic size_t held_bytes;  /* as last told to lease_set_held() */
    /* Its job ends without further calls from the program, so others may wait for its memory. */
    _Atomic bool ends_unaided;

    pthread_mutex_t busy; /* held in each call on the handle, and while it spills for another */
    struct failure failure;
    lease_spill_fn *spill; /* NULL unless it is elastic */
    void *handle;

    /* Under the mutex of all the leases. */
    struct memory_lease *next;
    size_t fixed_bytes;
};

void leases_open(struct leases *leases);

/* Takes a zeroed lease. With `spill` it is elastic, and other threads may call that at once. */
void lease_open(struct memory_lease *lease, struct leases *all, lease_spill_fn *spill,
                void *handle);
/* After this no other thread touches the handle. May be repeated. */
void lease_close(struct memory_lease *lease);

/* Around a call on the handle. Once any call has failed, lease_enter() returns that failure. */
faro_status lease_enter(struct memory_lease *lease);
faro_status lease_leave(struct memory_lease *lease, faro_status status);

/* Records how much memory an elastic lease's batches take. */
void lease_set_held(struct memory_lease *lease, size_t bytes);
/* How much they may take: its share, or less while others have yet to spill down to theirs. */
size_t lease_allowance(const struct memory_lease *lease);
/* From any thread. Spills now and returns the bytes freed, or leaves that to a running call. */
size_t lease_request_spill(struct memory_lease *lease);

/* Makes the lease fixed. Returns how much of `wanted_bytes` it may use beyond what it holds. */
size_t lease_fix(struct memory_lease *lease, size_t wanted_bytes);
/*
 * The same for a whole job, which gets all of `wanted_bytes` that is free, or half a share for 0.
 * If that is too little, it waits for jobs that end unaided, until *cancelled.
 */
size_t lease_await(struct memory_lease *lease, size_t wanted_bytes, const _Atomic bool *cancelled);

/* Whether a host program, such as Spark, grants each piece of memory. */
static inline bool lease_has_host(const struct memory_lease *lease)
{
    return lease->all->budget->host.acquire != NULL;
}

/*
 * The budget has one set of spill buffers for each of the engine's workers, but there may be many
 * more handles. So a thread takes a permit before it spills or commits. If handles outnumber
 * workers, it frees its buffers before it returns the permit. It must not call lease_fix()
 * meanwhile.
 */
void lease_take_permit(const struct memory_lease *lease);
void lease_return_permit(const struct memory_lease *lease);

static inline bool leases_outnumber_workers(const struct memory_lease *lease)
{
    return lease->share_bytes < lease->all->work_bytes / lease->all->workers;
}

/* How much of `wanted_bytes` to plan for, if the engine has a host that may refuse some. */
size_t lease_affordable(const struct memory_lease *lease, size_t wanted_bytes);

#endif
