#include "runtime/worker_pool.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"
#include "base/numa.h"
#include "base/thread.h"

/* Not the default of 8 MiB, which counts against `ulimit -v`. */
#define STACK_BYTES (1 * MIB)

struct pool_thread {
    struct worker_pool *pool;
    pthread_t thread;
    struct io_queue *queue;
    cpu_set_t allowed_cores;
    struct pool_task placed; /* the last task, by which the thread was named and placed */

    /* Under the pool's mutex. */
    struct pool_thread *next;
    pthread_cond_t woken;
    struct pool_task *task; /* NULL while it is idle */
    bool ends;
};

static void place(struct pool_thread *thread, const struct pool_task *task)
{
    const struct pool_task *last = &thread->placed;
    bool renumbered = !last->count || task->index != last->index;
    if (renumbered) {
        char name[16];
        snprintf(name, sizeof name, "faro-%u", task->index);
        pthread_setname_np(pthread_self(), name);
    }
    if (!thread->pool->places_threads ||
        (!renumbered && task->count == last->count && task->pinned == last->pinned))
        return;
    /* A ring's helpers in the kernel stay on the core that the thread had when it was opened. */
    if (last->pinned || task->pinned) {
        io_queue_close(thread->queue);
        thread->queue = NULL;
    }
    sched_setaffinity(0, sizeof thread->allowed_cores, &thread->allowed_cores);
    if (task->pinned)
        machine_pin(task->index);
    else
        numa_bind_thread(task->index, task->count);
}

static struct pool_task *await_task(struct pool_thread *thread)
{
    pthread_mutex_lock(&thread->pool->mutex);
    while (!thread->task && !thread->ends)
        pthread_cond_wait(&thread->woken, &thread->pool->mutex);
    struct pool_task *task = thread->task;
    pthread_mutex_unlock(&thread->pool->mutex);
    return task;
}

static void *serve_tasks(void *argument)
{
    struct pool_thread *thread = argument;
    sched_getaffinity(0, sizeof thread->allowed_cores, &thread->allowed_cores);
    for (struct pool_task *task; (task = await_task(thread));) {
        place(thread, task);
        thread->placed = *task;
        if (!thread->queue)
            io_queue_open(thread->pool->backend, false, &thread->queue);
        task->run(task, thread->queue);

        pthread_mutex_lock(&thread->pool->mutex);
        thread->task = NULL;
        pthread_mutex_unlock(&thread->pool->mutex);
        task->done(task);
    }
    io_queue_close(thread->queue);
    return NULL;
}

/* With the mutex. */
static faro_status add_thread(struct worker_pool *pool, struct pool_task *task)
{
    struct pool_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return fail_memory();
    *thread = (struct pool_thread){.pool = pool, .woken = PTHREAD_COND_INITIALIZER, .task = task};

    /* The program's signals go to its own threads. Faults are not blocked, so its handlers run. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = thread_create(&thread->thread, STACK_BYTES, serve_tasks, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        free(thread);
        return fail_system(error, "cannot start %u workers; lower {parallel}", task->count);
    }
    /* At the end, so that successive teams give each thread the same index. */
    struct pool_thread **link = &pool->threads;
    while (*link)
        link = &(*link)->next;
    *link = thread;
    return FARO_OK;
}

faro_status worker_pool_submit(struct worker_pool *pool, struct pool_task *task)
{
    faro_status status = FARO_OK;
    pthread_mutex_lock(&pool->mutex);
    struct pool_thread *thread = pool->threads;
    while (thread && thread->task)
        thread = thread->next;
    if (thread) {
        thread->task = task;
        pthread_cond_signal(&thread->woken);
    } else {
        status = add_thread(pool, task);
    }
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

void worker_pool_close(struct worker_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    for (struct pool_thread *thread = pool->threads; thread; thread = thread->next) {
        thread->ends = true;
        pthread_cond_signal(&thread->woken);
    }
    pthread_mutex_unlock(&pool->mutex);
    for (struct pool_thread *thread; (thread = pool->threads); free(thread)) {
        pthread_join(thread->thread, NULL);
        pool->threads = thread->next;
    }
    while (pool->idle_queue_count)
        io_queue_close(pool->idle_queues[--pool->idle_queue_count]);
}

faro_status worker_pool_take_queue(struct worker_pool *pool, struct io_queue **queue)
{
    pthread_mutex_lock(&pool->mutex);
    *queue = pool->idle_queue_count ? pool->idle_queues[--pool->idle_queue_count] : NULL;
    pthread_mutex_unlock(&pool->mutex);
    return *queue ? FARO_OK : io_queue_open(pool->backend, true, queue);
}

void worker_pool_return_queue(struct worker_pool *pool, struct io_queue *queue)
{
    pthread_mutex_lock(&pool->mutex);
    bool kept = queue && pool->idle_queue_count < IDLE_QUEUES_MAX;
    if (kept)
        pool->idle_queues[pool->idle_queue_count++] = queue;
    pthread_mutex_unlock(&pool->mutex);
    if (!kept)
        io_queue_close(queue);
}
