#include "serve/lane.h"

#include "base/thread.h"

#define STACK_BYTES (512 * KIB)

faro_status thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    int error = thread_create(thread, STACK_BYTES, run, context);
    return error ? fail_system(error, "cannot start a thread") : FARO_OK;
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
    struct lane_thread *thread = &lane->threads[lane->thread_count];
    thread->runner.lane = lane;
    TRY(region_reserve(&thread->runner.buffer, lane->budget, RUNNER_BUFFER_BYTES));
    faro_status status = thread_start(&thread->thread, run_tasks, &thread->runner);
    if (status == FARO_OK)
        lane->thread_count++;
    else
        region_free(&thread->runner.buffer);
    return status;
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
    for (unsigned i = 0; i < lane->thread_count; i++) {
        pthread_join(lane->threads[i].thread, NULL);
        region_free(&lane->threads[i].runner.buffer);
    }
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
