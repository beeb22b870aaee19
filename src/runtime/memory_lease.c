#include "runtime/memory_lease.h"

#include "base/thread.h"

/* The least useful share. If shares add up to too much, the reserve for a large record pays. */
#define SHARE_MIN_BYTES (32 * KIB)
/* A job waits for others to end if it would get less than the memory divided by this. */
#define JOB_SHARES_MAX 8
/* A host may evict its own caches to grant a request, so we ask about no more than we can use. */
#define HOST_PROBE_BYTES (128 * MIB)

/* A callback may make another writer spill, under the permit that its thread has already. */
static _Thread_local unsigned permit_depth;

void leases_open(struct leases *leases)
{
    sem_init(&leases->permits, 0, leases->workers);
}

/* With the mutex. The share of each elastic lease, if `more` of them were added. */
static size_t equal_share(const struct leases *all, size_t more)
{
    size_t left = all->work_bytes, elastic = more;
    for (struct memory_lease *lease = all->list; lease; lease = lease->next) {
        left -= MIN(left, lease->fixed_bytes);
        elastic += lease->spill != NULL;
    }
    return MAX(left / MAX(elastic, 1), SHARE_MIN_BYTES);
}

/* Spills, if that is still wanted, and unlocks the lease. */
static size_t spill_and_unlock(struct memory_lease *lease)
{
    size_t held = 0;
    if (atomic_exchange(&lease->must_spill, false) && lease->spill && !lease->failure.status) {
        held = lease->held_bytes;
        if (failure_keep(&lease->failure, lease->spill(lease->handle)))
            held = 0;
    }
    pthread_mutex_unlock(&lease->busy);
    return held;
}

/* Sets new shares, and asks the leases that exceed them to spill. Returns an idle one, locked. */
static struct memory_lease *update_shares(struct leases *all)
{
    struct memory_lease *idle = NULL;
    pthread_mutex_lock(&all->mutex);
    size_t share = equal_share(all, 0);
    for (struct memory_lease *lease = all->list; lease; lease = lease->next) {
        lease->share_bytes = share;
        if (!lease->spill || lease->held_bytes <= share)
            continue;
        lease->must_spill = true;
        if (idle || pthread_mutex_trylock(&lease->busy) != 0)
            continue;
        if (lease->failure.status)
            pthread_mutex_unlock(&lease->busy);
        else
            idle = lease;
    }
    pthread_mutex_unlock(&all->mutex);
    return idle;
}

static void rebalance(struct leases *all)
{
    for (struct memory_lease *idle; (idle = update_shares(all));)
        spill_and_unlock(idle);
}

void lease_open(struct memory_lease *lease, struct leases *all, lease_spill_fn *spill, void *handle)
{
    lease->all = all;
    lease->spill = spill;
    lease->handle = handle;
    pthread_mutex_lock(&all->mutex);
    lease->next = all->list;
    all->list = lease;
    pthread_mutex_unlock(&all->mutex);
    rebalance(all);
}

void lease_close(struct memory_lease *lease)
{
    struct leases *all = lease->all;
    pthread_mutex_lock(&all->mutex);
    for (struct memory_lease **link = &all->list; *link; link = &(*link)->next) {
        if (*link == lease) {
            *link = lease->next;
            break;
        }
    }
    size_t share = equal_share(all, 0);
    for (struct memory_lease *other = all->list; other; other = other->next)
        other->share_bytes = share;
    pthread_cond_broadcast(&all->returned);
    pthread_mutex_unlock(&all->mutex);

    /* Another thread may still be spilling for it. */
    pthread_mutex_lock(&lease->busy);
    pthread_mutex_unlock(&lease->busy);
    lease_set_held(lease, 0);
}

faro_status lease_enter(struct memory_lease *lease)
{
    pthread_mutex_lock(&lease->busy);
    return failure_raise(&lease->failure);
}

faro_status lease_leave(struct memory_lease *lease, faro_status status)
{
    failure_keep(&lease->failure, status);
    pthread_mutex_unlock(&lease->busy);
    /* Checked after unlocking, so that no request which found the lease busy is lost. */
    if (UNLIKELY(lease->must_spill))
        lease_request_spill(lease);
    return status;
}

void lease_set_held(struct memory_lease *lease, size_t bytes)
{
    lease->all->held_bytes += bytes - atomic_exchange(&lease->held_bytes, bytes);
}

size_t lease_allowance(const struct memory_lease *lease)
{
    const struct leases *all = lease->all;
    size_t share = lease->share_bytes, others = all->held_bytes - lease->held_bytes;
    return CLAMP(all->work_bytes - MIN(others, all->work_bytes), SHARE_MIN_BYTES, share);
}

size_t lease_request_spill(struct memory_lease *lease)
{
    lease->must_spill = true;
    return pthread_mutex_trylock(&lease->busy) == 0 ? spill_and_unlock(lease) : 0;
}

/* Called with the mutex, and unlocks it. */
static size_t grant(struct memory_lease *lease, size_t bytes)
{
    lease->fixed_bytes = lease->held_bytes + bytes;
    pthread_mutex_unlock(&lease->all->mutex);
    rebalance(lease->all);
    return lease_affordable(lease, bytes);
}

size_t lease_fix(struct memory_lease *lease, size_t wanted_bytes)
{
    pthread_mutex_lock(&lease->all->mutex);
    lease->spill = NULL;
    lease->fixed_bytes = 0;
    size_t half_share = equal_share(lease->all, 1) / 2;
    return grant(lease, MIN(wanted_bytes, half_share));
}

static bool some_job_will_end(const struct leases *all)
{
    for (const struct memory_lease *lease = all->list; lease; lease = lease->next)
        if (lease->ends_unaided && lease->fixed_bytes)
            return true;
    return false;
}

size_t lease_await(struct memory_lease *lease, size_t wanted_bytes, const _Atomic bool *cancelled)
{
    struct leases *all = lease->all;
    size_t enough = wanted_bytes ?: all->work_bytes / JOB_SHARES_MAX;
    pthread_mutex_lock(&all->mutex);
    for (;; cond_wait_briefly(&all->returned, &all->mutex)) {
        size_t share = equal_share(all, 1);
        size_t offer = wanted_bytes ? MIN(wanted_bytes, share) : share / 2;
        if (offer >= enough || !some_job_will_end(all) || *cancelled)
            return grant(lease, offer);
    }
}

/* With a host, there are no permits: it limits memory itself, and may hold a lock meanwhile. */
void lease_take_permit(const struct memory_lease *lease)
{
    if (!lease_has_host(lease) && permit_depth++ == 0)
        while (sem_wait(&lease->all->permits) != 0)
            continue;
}

void lease_return_permit(const struct memory_lease *lease)
{
    if (!lease_has_host(lease) && --permit_depth == 0)
        sem_post(&lease->all->permits);
}

size_t lease_affordable(const struct memory_lease *lease, size_t wanted_bytes)
{
    if (!lease_has_host(lease) || !wanted_bytes)
        return wanted_bytes;
    /* Twice the plan, to leave room for what is only estimated. */
    const struct leases *all = lease->all;
    size_t bytes = MIN(wanted_bytes, HOST_PROBE_BYTES / 2) * 2;
    for (; bytes > 2 * SHARE_MIN_BYTES; bytes /= 2) {
        if (budget_charge(all->budget, bytes + all->spill_buffer_bytes) == FARO_OK) {
            budget_release(all->budget, bytes + all->spill_buffer_bytes);
            break;
        }
    }
    return bytes / 2;
}
