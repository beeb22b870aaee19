#include "api/crew.h"

#include <signal.h>

void crew_init(struct crew *crew, struct tenant *tenant)
{
    *crew = (struct crew){.tenant = tenant};
    pthread_mutex_init(&crew->mutex, NULL);
    pthread_cond_init(&crew->changed, NULL);
}

void crew_destroy(struct crew *crew)
{
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->mutex);
}

static faro_status work_until_cancelled(struct worker *worker, void *context)
{
    struct crew *crew = context;
    worker->cancelled = &crew->tenant->cancelled;
    return crew->work(worker, crew->tenant->handle);
}

static void *lead(void *context)
{
    struct crew *crew = context;
    faro_status status = workers_run(crew->tenant->engine, crew->count, work_until_cancelled, crew);
    pthread_mutex_lock(&crew->mutex);
    failure_keep(&crew->failure, status);
    crew->ended = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->mutex);
    return NULL;
}

faro_status crew_start(struct crew *crew, unsigned count, worker_fn *work)
{
    crew->count = count;
    crew->work = work;
    crew->ended = false;

    /* The program's signals are for its own threads. Faults stay open, for its handlers of them. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = pthread_create(&crew->thread, NULL, lead, crew);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    crew->started = !error;
    return error ? fail_system(error, "cannot start a thread") : FARO_OK;
}

faro_status crew_wait(struct crew *crew)
{
    if (!crew->ended)
        pthread_cond_wait(&crew->changed, &crew->mutex);
    return failure_raise(&crew->failure);
}

void crew_wake(struct crew *crew)
{
    pthread_mutex_lock(&crew->mutex);
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->mutex);
}

faro_status crew_join(struct crew *crew)
{
    if (crew->started)
        pthread_join(crew->thread, NULL);
    crew->started = false;
    return failure_raise(&crew->failure);
}
