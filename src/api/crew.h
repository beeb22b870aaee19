/*
 * Workers that run in the background, while the thread that started them goes back to its caller.
 * They and their owner keep what they share under `mutex`, and announce it on `changed`.
 *
 *     init, { start, join }, destroy
 */
#ifndef API_CREW_H
#define API_CREW_H

#include "api/tenant.h"
#include "shuffle/worker.h"

struct crew {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool started; /* and not yet joined; the owner's alone */
    bool ended;   /* every worker has returned */

    struct tenant *tenant; /* cancelling it stops the workers */
    pthread_t thread;
    unsigned count;
    worker_fn *work;
    struct failure failure;
};

void crew_init(struct crew *crew, struct tenant *tenant);
void crew_destroy(struct crew *crew);

/* `work` gets the tenant's handle as its context. */
faro_status crew_start(struct crew *crew, unsigned count, worker_fn *work);
/* The owner's wait for a change, with the mutex held. Fails if the workers have. */
faro_status crew_wait(struct crew *crew);
/* Wakes the workers and the owner, from any thread that does not hold the mutex. */
void crew_wake(struct crew *crew);
/* Waits for the workers to return, if they were started. */
faro_status crew_join(struct crew *crew);

#endif
