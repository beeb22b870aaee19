#include "serve/lane.h"

#include "base/thread.h"

#define STACK_BYTES (512 * KIB)

faro_status server_thread_start(struct runner *runner, struct budget *budget, void *(*run)(void *),
                                void *context)
{
    TRY(region_reserve(&runner->buffer, budget, RUNNER_BUFFER_BYTES));
    int error = thread_create(&runner->id, STACK_BYTES, run, context);
    if (error)
        region_free(&runner->buffer);
    return error ? fail_system(error, "cannot start a thread") : FARO_OK;
}

void server_thread_join(struct runner *runner)
{
    pthread_join(runner->id, NULL);
    region_free(&runner->buffer);
}

/* NULL when the lane is closing and has nothing left. */
static struct task *next_task(struct lane *lane)
{
    pthread_mutex_lock(&lane->mutex);
    lane->idle++;
    while (!lane->first && !lane->closing)
        pthread_cond_wait(&lane->changed, &lane->mutex);
    lane->idle--;
    struct task *task = lane->first;
    if (task) {
        lane->first = task->next;
        if (!--lane->queued)
            lane->last = &lane->first;
    }
    pthread_mutex_unlock(&lane->mutex);
    return task;
}

static void *run_tasks(void *context)
{
    struct runner *runner = context;
    for (struct task *task; (task = next_task(runner->lane));)
        task->run(task, runner);
    return NULL;
}

static faro_status add_thread(struct lane *lane)
{
    struct runner *runner = &lane->threads[lane->thread_count];
    runner->lane = lane;
    TRY(server_thread_start(runner, lane->budget, run_tasks, runner));
    lane->thread_count++;
    return FARO_OK;
}

faro_status lane_open(struct lane *lane, struct budget *budget, unsigned threads_max)
{
    *lane = (struct lane){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, budget,
                          .last = &lane->first, .threads_max = threads_max};
    return add_thread(lane);
}

void lane_close(struct lane *lane)
{
    if (!lane->thread_count)
        return;
    pthread_mutex_lock(&lane->mutex);
    lane->closing = true;
    pthread_cond_broadcast(&lane->changed);
    pthread_mutex_unlock(&lane->mutex);
    for (unsigned i = 0; i < lane->thread_count; i++)
        server_thread_join(&lane->threads[i]);
    lane->thread_count = 0;
}

void lane_submit(struct lane *lane, struct task *task)
{
    task->next = NULL;
    pthread_mutex_lock(&lane->mutex);
    *lane->last = task;
    lane->last = &task->next;
    if (++lane->queued > lane->idle && lane->thread_count < lane->threads_max && !lane->closing)
        add_thread(lane); /* or else the task waits its turn */
    pthread_cond_signal(&lane->changed);
    pthread_mutex_unlock(&lane->mutex);
}
