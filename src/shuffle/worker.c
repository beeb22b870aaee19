#include "shuffle/worker.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/numa.h"
#include "base/probe.h"
#include "base/thread.h"
#include "base/watch.h"
#include "shuffle/spill.h"
#include "shuffle/spiller.h"

/* Waits wake this often to look for a failure, which spares every lock a list of its waiters. */
#define POLL_NS (SECOND_NS / 50)
/* Not the default of 8 MiB, which counts against `ulimit -v`. */
#define STACK_BYTES (1 * MIB)

struct team {
    worker_fn *work;
    void *context;
    bool pinned;
    struct watch *watch;

    pthread_mutex_t mutex;
    _Atomic bool failed;
    struct failure failure;
    bool bad_input; /* the failure is at `failed_at`, and an earlier one would replace it */
    struct position failed_at;
};

struct member {
    struct worker worker;
    pthread_t thread;
};

static void team_fail(struct team *team, faro_status status, struct position position)
{
    bool bad_input = status == FARO_E_INPUT || status == FARO_E_LIMIT;
    pthread_mutex_lock(&team->mutex);
    bool earlier = team->bad_input && position_before(position, team->failed_at);
    if (!team->failed || (earlier && status != FARO_E_CANCELLED)) {
        team->failure.status = FARO_OK;
        failure_keep(&team->failure, status);
        team->bad_input = bad_input;
        team->failed_at = position;
        team->failed = true;
    }
    pthread_mutex_unlock(&team->mutex);
}

faro_status worker_check(const struct worker *worker)
{
    struct team *team = worker->team;
    bool stop = worker->cancelled && *worker->cancelled;
    if (!stop && team && team->failed) {
        pthread_mutex_lock(&team->mutex);
        stop = !team->bad_input || !position_before(worker->position, team->failed_at);
        pthread_mutex_unlock(&team->mutex);
    }
    return stop ? fail(FARO_E_CANCELLED, "cancelled") : FARO_OK;
}

faro_status worker_wait(const struct worker *worker, pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    struct timespec until = clock_deadline(CLOCK_REALTIME, POLL_NS);
    watch_pause();
    pthread_cond_timedwait(cond, mutex, &until);
    watch_resume(WAIT_WORKERS, NULL);
    return worker_check(worker);
}

faro_status turn_wait(struct turn *turn, const struct worker *worker, uint64_t ticket)
{
    faro_status status = FARO_OK;
    pthread_mutex_lock(&turn->mutex);
    while (turn->serving != ticket && !status)
        status = worker_wait(worker, &turn->passed, &turn->mutex);
    bool takes = !status && !turn->taken;
    turn->taken |= takes;
    pthread_mutex_unlock(&turn->mutex);
    if (takes)
        watch_hold(HOLD_TURN);
    return status;
}

void turn_pass(struct turn *turn, uint64_t next_ticket)
{
    pthread_mutex_lock(&turn->mutex);
    if (turn->taken)
        watch_release();
    turn->taken = false;
    turn->serving = next_ticket;
    pthread_mutex_unlock(&turn->mutex);
    pthread_cond_broadcast(&turn->passed);
}

faro_status worker_open(struct faro_engine *engine, struct worker *worker)
{
    *worker = (struct worker){.engine = engine, .count = 1, .folded = {.budget = &engine->budget}};
    return io_queue_open(engine->backend, true, &worker->queue);
}

static void free_buffers(struct worker *worker)
{
    if (worker->spiller)
        spiller_free(worker->spiller);
    worker->spiller = NULL;
    region_free(&worker->sort_space);
    arena_free(&worker->folded);
}

faro_status worker_rest(struct worker *worker)
{
    faro_status status = spill_flush(worker);
    free_buffers(worker);
    return status;
}

void worker_close(struct worker *worker)
{
    free_buffers(worker);
    io_queue_close(worker->queue);
    worker->queue = NULL;
}

static void work(struct worker *worker)
{
    struct team *team = worker->team;
    PROBE(worker_begin, worker->index, worker->count);
    faro_status status = io_queue_open(worker->engine->backend, false, &worker->queue);
    if (!status)
        status = team->work(worker, team->context);
    if (!status)
        status = worker_rest(worker);
    if (status)
        team_fail(team, status, worker->position);
    worker_close(worker);
    PROBE(worker_end, worker->index, (int)status);
}

static void *thread_main(void *argument)
{
    struct worker *worker = argument;
    char name[16];
    snprintf(name, sizeof name, "faro-%u", worker->index);
    pthread_setname_np(pthread_self(), name);
    if (worker->team->pinned)
        machine_pin(worker->index);
    else if (worker->engine->whole_process)
        numa_settle(worker->index, worker->count);
    watch_join(worker->team->watch, worker->index);
    work(worker);
    watch_leave();
    return NULL;
}

static void run_threads(struct team *team, struct member *members, unsigned count)
{
    unsigned started = 0;
    for (; started < count; started++) {
        struct member *member = &members[started];
        int error = thread_create(&member->thread, STACK_BYTES, thread_main, &member->worker);
        if (error) {
            team_fail(team, fail_system(error, "cannot start %u workers; lower --parallel", count),
                      member->worker.position);
            break;
        }
    }
    watch_pause();
    while (started)
        pthread_join(members[--started].thread, NULL);
    watch_resume(WAIT_WORKERS, NULL);
}

faro_status workers_run(struct faro_engine *engine, unsigned count, worker_fn *task, void *context)
{
    struct member *members = calloc(count, sizeof *members);
    if (!members)
        return fail_memory();
    struct team team = {
        .work = task,
        .context = context,
        .pinned = count > 1 && engine->whole_process && machine_is_ours(count),
        .watch = watch_current(),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    for (unsigned i = 0; i < count; i++)
        members[i].worker = (struct worker){.engine = engine,
                                            .team = &team,
                                            .index = i,
                                            .count = count,
                                            .folded = {.budget = &engine->budget}};
    if (count == 1)
        work(&members->worker);
    else
        run_threads(&team, members, count);
    free(members);
    return failure_raise(&team.failure);
}
