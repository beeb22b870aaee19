#include "api/tenant.h"

#include <semaphore.h>
#include <stdlib.h>

#include "shuffle/spiller.h"

/* Less is of no use. The budget's reserve for a large record covers the excess. */
#define SHARE_MIN_BYTES (32 * KIB)
/* A host may evict its own caches to grant a request, so we ask about no more than we can use. */
#define HOST_PROBE_BYTES (128 * MIB)

struct tenants {
    pthread_mutex_t mutex;
    struct tenant *list;
    sem_t permits;
    _Atomic size_t held_bytes; /* by them all */
};

/* A callback may make another writer spill, under the permit that its thread has already. */
static _Thread_local unsigned permit_depth;

faro_status tenants_open(struct faro_engine *engine)
{
    engine->tenants = calloc(1, sizeof *engine->tenants);
    if (!engine->tenants)
        return fail_memory();
    pthread_mutex_init(&engine->tenants->mutex, NULL);
    sem_init(&engine->tenants->permits, 0, engine->workers);
    return FARO_OK;
}

void tenants_close(struct faro_engine *engine)
{
    pthread_mutex_destroy(&engine->tenants->mutex);
    sem_destroy(&engine->tenants->permits);
    free(engine->tenants);
}

/* An elastic tenant's share, were there `more` of them. */
static size_t equal_share(const struct faro_engine *engine, size_t more)
{
    size_t left = engine->work_bytes, elastic = more;
    for (struct tenant *tenant = engine->tenants->list; tenant; tenant = tenant->next) {
        left -= MIN(left, tenant->settled_bytes);
        elastic += tenant->shed != NULL;
    }
    return MAX(left / MAX(elastic, 1), SHARE_MIN_BYTES);
}

/* Sheds, if that is still wanted, and unlocks the tenant. */
static size_t shed_and_unlock(struct tenant *tenant)
{
    size_t held = 0;
    if (atomic_exchange(&tenant->asked, false) && tenant->shed && !tenant->failure.status) {
        held = tenant->held_bytes;
        if (failure_keep(&tenant->failure, tenant->shed(tenant->handle)))
            held = 0;
    }
    pthread_mutex_unlock(&tenant->busy);
    return held;
}

/* Deals out new shares and asks those who exceed them to shed. Returns an idle one, locked. */
static struct tenant *deal_shares(struct faro_engine *engine)
{
    struct tenant *idle = NULL;
    pthread_mutex_lock(&engine->tenants->mutex);
    size_t share = equal_share(engine, 0);
    for (struct tenant *tenant = engine->tenants->list; tenant; tenant = tenant->next) {
        tenant->share_bytes = share;
        if (!tenant->shed || tenant->held_bytes <= share)
            continue;
        tenant->asked = true;
        if (idle || pthread_mutex_trylock(&tenant->busy) != 0)
            continue;
        if (tenant->failure.status)
            pthread_mutex_unlock(&tenant->busy);
        else
            idle = tenant;
    }
    pthread_mutex_unlock(&engine->tenants->mutex);
    return idle;
}

static void rebalance(struct faro_engine *engine)
{
    for (struct tenant *idle; (idle = deal_shares(engine));)
        shed_and_unlock(idle);
}

void tenant_open(struct tenant *tenant, struct faro_engine *engine, tenant_shed_fn *shed,
                 void *handle)
{
    tenant->engine = engine;
    tenant->shed = shed;
    tenant->handle = handle;
    pthread_mutex_init(&tenant->busy, NULL);
    pthread_mutex_lock(&engine->tenants->mutex);
    tenant->next = engine->tenants->list;
    engine->tenants->list = tenant;
    pthread_mutex_unlock(&engine->tenants->mutex);
    rebalance(engine);
}

void tenant_close(struct tenant *tenant)
{
    struct faro_engine *engine = tenant->engine;
    pthread_mutex_lock(&engine->tenants->mutex);
    struct tenant **link = &engine->tenants->list;
    while (*link != tenant)
        link = &(*link)->next;
    *link = tenant->next;
    size_t share = equal_share(engine, 0);
    for (struct tenant *other = engine->tenants->list; other; other = other->next)
        other->share_bytes = share;
    pthread_mutex_unlock(&engine->tenants->mutex);

    /* A newcomer may still be shedding for it. */
    pthread_mutex_lock(&tenant->busy);
    pthread_mutex_unlock(&tenant->busy);
    pthread_mutex_destroy(&tenant->busy);
    tenant_hold(tenant, 0);
}

faro_status tenant_check(const struct tenant *tenant)
{
    return tenant->cancelled ? fail(FARO_E_CANCELLED, "cancelled") : FARO_OK;
}

faro_status tenant_enter(struct tenant *tenant)
{
    pthread_mutex_lock(&tenant->busy);
    TRY(failure_raise(&tenant->failure));
    return tenant_check(tenant);
}

faro_status tenant_leave(struct tenant *tenant, faro_status status)
{
    failure_keep(&tenant->failure, status);
    pthread_mutex_unlock(&tenant->busy);
    /* Looked at after unlocking, so that whoever found us busy has been heard. */
    if (UNLIKELY(tenant->asked))
        tenant_ask(tenant);
    return status;
}

void tenant_hold(struct tenant *tenant, size_t bytes)
{
    tenant->engine->tenants->held_bytes += bytes - atomic_exchange(&tenant->held_bytes, bytes);
}

size_t tenant_allowance(const struct tenant *tenant)
{
    const struct faro_engine *engine = tenant->engine;
    size_t share = tenant->share_bytes, others = engine->tenants->held_bytes - tenant->held_bytes;
    return CLAMP(engine->work_bytes - MIN(others, engine->work_bytes), SHARE_MIN_BYTES, share);
}

size_t tenant_ask(struct tenant *tenant)
{
    tenant->asked = true;
    return pthread_mutex_trylock(&tenant->busy) == 0 ? shed_and_unlock(tenant) : 0;
}

size_t tenant_settle(struct tenant *tenant, size_t wanted_bytes)
{
    struct faro_engine *engine = tenant->engine;
    pthread_mutex_lock(&engine->tenants->mutex);
    tenant->shed = NULL;
    tenant->settled_bytes = 0;
    size_t half_share = equal_share(engine, 1) / 2;
    size_t granted = MIN(wanted_bytes, half_share);
    tenant->settled_bytes = tenant->held_bytes + granted;
    pthread_mutex_unlock(&engine->tenants->mutex);
    rebalance(engine);
    return tenant_affordable(tenant, granted);
}

size_t tenant_spiller_bytes(const struct tenant *tenant)
{
    return (SPILLER_BUFFERS + 1) * tenant->engine->store->slab_bytes + 2 * MIB;
}

/* A host does its own rationing, and may hold a lock while it asks us to spill. */
void tenant_take_permit(const struct tenant *tenant)
{
    if (!tenant_has_host(tenant) && permit_depth++ == 0)
        while (sem_wait(&tenant->engine->tenants->permits) != 0)
            continue;
}

void tenant_return_permit(const struct tenant *tenant)
{
    if (!tenant_has_host(tenant) && --permit_depth == 0)
        sem_post(&tenant->engine->tenants->permits);
}

size_t tenant_affordable(const struct tenant *tenant, size_t wanted_bytes)
{
    if (!tenant_has_host(tenant) || !wanted_bytes)
        return wanted_bytes;
    /* Twice the plan, to leave room for what is only estimated. */
    struct budget *budget = &tenant->engine->budget;
    size_t bytes = MIN(2 * wanted_bytes, HOST_PROBE_BYTES), spiller = tenant_spiller_bytes(tenant);
    for (; bytes > 2 * SHARE_MIN_BYTES; bytes /= 2) {
        if (budget_charge(budget, bytes + spiller) == FARO_OK) {
            budget_release(budget, bytes + spiller);
            break;
        }
    }
    return bytes / 2;
}
