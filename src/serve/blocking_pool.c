#include "serve/blocking_pool.h"

#include <stdlib.h>

#include "base/thread.h"

#define STACK_BYTES (512 * KIB)

faro_status server_thread_start(struct server_thread *thread, struct budget *budget,
                                void *(*run)(void *), void *context)
{
    TRY(region_reserve(&thread->buffer, budget, THREAD_BUFFER_BYTES));
    int error = thread_create(&thread->id, STACK_BYTES, run, context);
    if (error)
        region_free(&thread->buffer);
    return error ? fail_system(error, "cannot start a thread") : FARO_OK;
}

void server_thread_join(struct server_thread *thread)
{
    pthread_join(thread->id, NULL);
    if (thread->spare_input)
        budget_release(thread->buffer.budget, THREAD_BUFFER_BYTES);
    free(thread->spare_input);
    region_free(&thread->buffer);
}

/* NULL when the pool is closing and has nothing left. */
static struct blocking_task *next_task(struct blocking_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->idle++;
    while (!pool->first && !pool->closing)
        pthread_cond_wait(&pool->changed, &pool->mutex);
    pool->idle--;
    struct blocking_task *task = pool->first;
    if (task) {
        pool->first = task->next;
        if (!--pool->queued)
            pool->last = &pool->first;
    }
    pthread_mutex_unlock(&pool->mutex);
    return task;
}

static void *run_tasks(void *context)
{
    struct server_thread *thread = context;
    for (struct blocking_task *task; (task = next_task(thread->pool));)
        task->run(task, thread);
    return NULL;
}

static faro_status add_thread(struct blocking_pool *pool)
{
    struct server_thread *thread = &pool->threads[pool->thread_count];
    thread->pool = pool;
    TRY(server_thread_start(thread, pool->budget, run_tasks, thread));
    pool->thread_count++;
    return FARO_OK;
}

faro_status blocking_pool_open(struct blocking_pool *pool, struct budget *budget,
                               unsigned threads_max)
{
    *pool = (struct blocking_pool){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, budget,
                                   .last = &pool->first, .threads_max = threads_max};
    return add_thread(pool);
}

void blocking_pool_close(struct blocking_pool *pool)
{
    if (!pool->thread_count)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    for (unsigned i = 0; i < pool->thread_count; i++)
        server_thread_join(&pool->threads[i]);
    pool->thread_count = 0;
}

void blocking_pool_submit(struct blocking_pool *pool, struct blocking_task *task)
{
    task->next = NULL;
    pthread_mutex_lock(&pool->mutex);
    *pool->last = task;
    pool->last = &task->next;
    if (++pool->queued > pool->idle && pool->thread_count < pool->threads_max && !pool->closing)
        add_thread(pool); /* if that fails, the task waits for a running thread */
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
}
