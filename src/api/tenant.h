/*
 * What sorters, writers and readers have in common: a first failure, a way to be cancelled, and a
 * share of their engine's memory.
 *
 * A tenant that is taking in records is elastic. It may grow to an equal share of what the others
 * leave, and when a newcomer makes that share smaller it sheds, on the newcomer's thread if it is
 * idle. Waiting for memory instead would hang a thread that feeds two handles. A tenant that is
 * giving records out cannot shed, so it settles for half of a share, which always leaves some.
 *
 *     open, { enter, [ settle ], leave }, close
 */
#ifndef API_TENANT_H
#define API_TENANT_H

#include <pthread.h>

#include "shuffle/engine.h"

/* Puts the handle's records into runs and frees its buffers. Leaves no I/O in flight. */
typedef faro_status tenant_shed_fn(void *handle);

struct tenant {
    struct faro_engine *engine;
    _Atomic bool cancelled;
    _Atomic bool asked;         /* to shed */
    _Atomic size_t share_bytes; /* while it is elastic */
    _Atomic size_t held_bytes;  /* as last told to tenant_hold() */

    pthread_mutex_t busy; /* held in each call, and while shedding */
    struct failure failure;
    tenant_shed_fn *shed; /* NULL unless elastic */
    void *handle;

    /* Under the mutex of the engine's tenants. */
    struct tenant *next;
    size_t settled_bytes;
};

faro_status tenants_open(struct faro_engine *engine);
void tenants_close(struct faro_engine *engine);

/* Takes a zeroed tenant. Others may call `shed` as soon as the handle holds memory. */
void tenant_open(struct tenant *tenant, struct faro_engine *engine, tenant_shed_fn *shed,
                 void *handle);
/* After this no other thread touches the handle. */
void tenant_close(struct tenant *tenant);

/* Begins a public call, which should do nothing but leave if this fails. */
faro_status tenant_enter(struct tenant *tenant);
faro_status tenant_leave(struct tenant *tenant, faro_status status);
/* FARO_E_CANCELLED if the handle was. */
faro_status tenant_check(const struct tenant *tenant);

/* Records how much memory the handle has for its batches. */
void tenant_hold(struct tenant *tenant, size_t bytes);
/* How much it may have: its share, or less while others have yet to shed down to theirs. */
size_t tenant_allowance(const struct tenant *tenant);

/* From any thread. Sheds now and returns the bytes that it held, or leaves that to a running call.
 */
size_t tenant_ask(struct tenant *tenant);
/* Stops being elastic. Returns how much of `wanted_bytes` it may use beyond what it holds. */
size_t tenant_settle(struct tenant *tenant, size_t wanted_bytes);

static inline bool tenant_has_host(const struct tenant *tenant)
{
    return tenant->engine->budget.host.acquire != NULL;
}

/* The most that one worker's spill buffers take, with a codec. */
size_t tenant_spiller_bytes(const struct tenant *tenant);
/*
 * Beyond the shares, the budget has spill buffers for as many workers as the engine has, and
 * handles may be many more. So a thread takes a permit to spill or commit, and in a crowd it frees
 * those buffers before it returns the permit. It must not settle in between.
 */
void tenant_take_permit(const struct tenant *tenant);
void tenant_return_permit(const struct tenant *tenant);

static inline bool tenant_is_crowded(const struct tenant *tenant)
{
    return tenant->share_bytes < tenant->engine->work_bytes / tenant->engine->workers;
}

/* How much of `wanted_bytes` to plan for, if the engine has a host that may refuse some. */
size_t tenant_affordable(const struct tenant *tenant, size_t wanted_bytes);

#endif
