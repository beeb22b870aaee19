#include "runtime/worker.h"

#include <stdlib.h>

#include "base/option_names.h"
#include "base/probe.h"
#include "base/profiler.h"
#include "base/thread.h"

/* Buffers for one record at a time are never shrunk below this. */
#define RECORD_BUFFER_BYTES (128 * KIB)

struct team_member {
    struct pool_task task; /* first, so that the pool's pointer is also the member's */
    struct worker worker;
};

struct team {
    worker_fn *work;
    void *context;
    struct profiler *profiler;
    enum option_style option_style;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    unsigned running;
    _Atomic bool failed;
    struct failure failure;
    bool bad_input; /* the failure is at `failed_at`, and an earlier one would replace it */
    struct position failed_at;
    const void *lent;
    bool borrowed;

    struct team_member members[];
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
    if (!team || !team->failed)
        return job_check(worker->job);
    pthread_mutex_lock(&team->mutex);
    bool stop = !team->bad_input || !position_before(worker->position, team->failed_at);
    pthread_mutex_unlock(&team->mutex);
    return stop ? fail(FARO_E_CANCELLED, "cancelled") : job_check(worker->job);
}

faro_status worker_wait(const struct worker *worker, pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    profiler_pause();
    cond_wait_briefly(cond, mutex);
    profiler_resume(WAIT_WORKERS, NULL);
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
        profiler_hold(HOLD_TURN);
    return status;
}

void turn_pass(struct turn *turn, uint64_t next_ticket)
{
    pthread_mutex_lock(&turn->mutex);
    if (turn->taken)
        profiler_release();
    turn->taken = false;
    turn->serving = next_ticket;
    pthread_mutex_unlock(&turn->mutex);
    pthread_cond_broadcast(&turn->passed);
}

static struct worker new_worker(struct job *job, struct team *team, unsigned index, unsigned count)
{
    struct worker worker = {.job = job, .team = team, .index = index, .count = count};
    worker.folded.budget = worker.keys.budget = worker.rows.budget = job->budget;
    return worker;
}

faro_status worker_open(struct job *job, struct worker *worker)
{
    *worker = new_worker(job, NULL, 0, 1);
    return worker_pool_take_queue(&job->engine->pool, &worker->queue);
}

static faro_status free_buffers(struct worker *worker, bool finish_spills)
{
    faro_status status = FARO_OK;
    if (worker->spill_writer)
        status = worker->close_spill_writer(worker->spill_writer, finish_spills);
    worker->spill_writer = NULL;
    region_free(&worker->sort_space);
    record_buffer_free(&worker->folded);
    region_free(&worker->space);
    region_free(&worker->text);
    key_buffer_free(&worker->keys);
    record_buffer_free(&worker->rows);
    return status;
}

faro_status worker_release_memory(struct worker *worker)
{
    return free_buffers(worker, true);
}

void worker_trim(struct worker *worker, size_t batch_bytes)
{
    region_shrink(&worker->text, RECORD_BUFFER_BYTES);
    region_shrink(&worker->keys.keys, RECORD_BUFFER_BYTES);
    region_shrink(&worker->keys.spare, RECORD_BUFFER_BYTES);
    region_shrink(&worker->keys.scratch, RECORD_BUFFER_BYTES);
    if (worker->rows.keys.size + worker->rows.values.size > batch_bytes + batch_bytes / 2)
        record_buffer_free(&worker->rows);
}

void worker_close(struct worker *worker)
{
    free_buffers(worker, false);
    if (worker->queue)
        worker_pool_return_queue(&worker->job->engine->pool, worker->queue);
    worker->queue = NULL;
}

static void work(struct worker *worker)
{
    struct team *team = worker->team;
    PROBE(worker_begin, worker->index, worker->count);
    faro_status status = worker->queue ? team->work(worker, team->context) : FARO_E_MEMORY;
    status = status ?: worker_release_memory(worker);
    if (status)
        team_fail(team, status, worker->position);
    free_buffers(worker, false);
    PROBE(worker_end, worker->index, (int)status);
}

static void run_member(struct pool_task *task, struct io_queue *queue)
{
    struct worker *worker = &((struct team_member *)task)->worker;
    worker->queue = queue;
    thread_option_style = worker->team->option_style;
    profiler_join(worker->team->profiler, worker->index);
    work(worker);
    profiler_leave();
}

static void end_member(struct pool_task *task)
{
    struct team *team = ((struct team_member *)task)->worker.team;
    pthread_mutex_lock(&team->mutex);
    if (!--team->running)
        pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->mutex);
}

faro_status team_start(struct job *job, unsigned count, worker_fn *task, void *context,
                       struct team **started)
{
    struct team *team = *started = calloc(1, sizeof *team + count * sizeof *team->members);
    if (!team)
        return fail_memory();
    team->work = task;
    team->context = context;
    team->profiler = profiler_current();
    team->option_style = thread_option_style;
    team->running = count;
    bool pinned = count > 1 && job->engine->whole_process && machine_is_exclusive(count);
    for (unsigned i = 0; i < count; i++) {
        struct team_member *member = &team->members[i];
        *member = (struct team_member){{run_member, end_member, i, count, pinned},
                                       new_worker(job, team, i, count)};
        faro_status status = worker_pool_submit(&job->engine->pool, &member->task);
        if (status) {
            team_fail(team, status, member->worker.position);
            end_member(&member->task);
        }
    }
    return FARO_OK;
}

faro_status team_check(struct team *team)
{
    pthread_mutex_lock(&team->mutex);
    faro_status status = failure_raise(&team->failure);
    pthread_mutex_unlock(&team->mutex);
    return status;
}

void team_lend(struct team *team, const void *item)
{
    pthread_mutex_lock(&team->mutex);
    team->lent = item;
    pthread_cond_broadcast(&team->changed);
    /* Even after a failure, since the owner may be reading the item. */
    while (team->lent)
        pthread_cond_wait(&team->changed, &team->mutex);
    pthread_mutex_unlock(&team->mutex);
}

faro_status team_borrow(struct team *team, const void **item)
{
    pthread_mutex_lock(&team->mutex);
    if (team->borrowed) {
        team->lent = NULL;
        pthread_cond_broadcast(&team->changed);
    }
    while (!team->lent && team->running)
        pthread_cond_wait(&team->changed, &team->mutex);
    *item = team->lent;
    team->borrowed = team->lent != NULL;
    pthread_mutex_unlock(&team->mutex);
    return *item ? FARO_OK : team_check(team);
}

faro_status team_join(struct team **team)
{
    faro_status status = FARO_OK;
    profiler_pause();
    for (const void *item = *team; item;)
        status = team_borrow(*team, &item);
    profiler_resume(WAIT_WORKERS, NULL);
    free(*team);
    *team = NULL;
    return status;
}

void team_abandon(struct team **team)
{
    struct failure earlier = {0};
    failure_keep(&earlier, FARO_E_CANCELLED);
    team_join(team);
    failure_raise(&earlier);
}

faro_status workers_run(struct job *job, unsigned count, worker_fn *task, void *context)
{
    if (count > 1) {
        struct team *team;
        TRY(team_start(job, count, task, context, &team));
        return team_join(&team);
    }
    struct team team = {.work = task, .context = context};
    struct worker worker;
    TRY(worker_open(job, &worker));
    worker.team = &team;
    work(&worker);
    worker_close(&worker);
    return failure_raise(&team.failure);
}
