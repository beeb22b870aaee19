#include "serve/loop.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/machine.h"

/* The wake-up is under the mutex, or the loop could take the last connection and be gone. */
static void post(struct loop *loop, struct connection *connection, enum cull cull)
{
    pthread_mutex_lock(&loop->mutex);
    if (!loop->inbox)
        eventfd_write(loop->wake_fd, 1);
    if (connection) {
        connection->task.next = loop->inbox;
        loop->inbox = &connection->task;
    }
    loop->cull = MAX(loop->cull, cull);
    pthread_mutex_unlock(&loop->mutex);
}

void loop_cull(struct loop *loop, enum cull cull)
{
    post(loop, NULL, cull);
}

static void turn_on_lane(struct task *task, struct runner *runner)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);
    connection->next = connection_turn(connection, runner);
    if (connection->next == NEXT_LANE)
        lane_submit(runner->wanted, task);
    else
        post(connection->loop, connection, CULL_NONE);
}

void loop_adopt(struct loop *loop, struct connection *connection)
{
    connection->loop = loop;
    connection->task.run = turn_on_lane;
    connection->next = NEXT_NOTHING;
    post(loop, connection, CULL_NONE);
}

static void dispatch(struct loop *loop, struct connection *connection, enum next next)
{
    if (next == NEXT_LANE) {
        lane_submit(loop->runner.wanted, &connection->task);
    } else if (next != NEXT_CLOSE && !loop->ending &&
               poller_arm(loop->runner.poller, connection->fd,
                          next == NEXT_WRITABLE ? POLLOUT : POLLIN, connection)) {
        connection->armed = true;
    } else {
        LIST_REMOVE(connection, in_loop);
        connection_close(connection);
    }
}

/* A socket that is shut becomes ready, and is closed then. So no poll is ever cancelled. */
static void cull_connections(struct loop *loop, enum cull cull)
{
    struct log *log = &loop->service->log;
    uint64_t now_ns = machine_now_ns();
    for (struct connection *connection = LIST_FIRST(&loop->connections); connection;
         connection = LIST_NEXT(connection, in_loop)) {
        bool ends = cull == CULL_ALL;
        if (connection->armed && now_ns - connection->active_ns > loop->idle_ns) {
            ends = true;
            log->metrics[METRIC_TIMED_OUT]++;
            if (!connection_is_quiet(connection))
                log_complaint(log, "%s: closing: it has stalled for longer than --idle-timeout",
                              connection->peer);
        } else if (connection->armed && cull == CULL_QUIET) {
            ends = connection_is_quiet(connection);
        }
        if (ends)
            shutdown(connection->fd, SHUT_RDWR);
    }
}

static void read_inbox(struct loop *loop)
{
    eventfd_t wakes;
    pthread_mutex_lock(&loop->mutex);
    eventfd_read(loop->wake_fd, &wakes);
    struct task *task = loop->inbox;
    enum cull cull = loop->cull;
    loop->inbox = NULL;
    loop->cull = CULL_NONE;
    pthread_mutex_unlock(&loop->mutex);

    loop->ending |= cull == CULL_ALL;
    while (task) {
        struct connection *connection = CONTAINER_OF(task, struct connection, task);
        task = task->next;
        if (connection->next == NEXT_NOTHING)
            LIST_INSERT_HEAD(&loop->connections, connection, in_loop);
        dispatch(loop, connection, connection->next);
    }
    if (cull != CULL_NONE)
        cull_connections(loop, cull);
}

static void *run(void *context)
{
    struct loop *loop = context;
    bool listening = false;
    while (!loop->ending || !LIST_EMPTY(&loop->connections)) {
        listening = listening || poller_arm(loop->runner.poller, loop->wake_fd, POLLIN, NULL);
        void *ready[POLLER_BATCH];
        size_t count = poller_wait(loop->runner.poller, ready);
        for (size_t i = 0; i < count; i++) {
            struct connection *connection = ready[i];
            if (connection) {
                connection->armed = false;
                dispatch(loop, connection, connection_turn(connection, &loop->runner));
            } else {
                listening = false;
                read_inbox(loop);
            }
        }
    }
    return NULL;
}

faro_status loop_open(struct loop *loop, struct service *service, bool uring,
                      size_t connections_max, uint64_t idle_ns)
{
    *loop = (struct loop){service, idle_ns, .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (loop->wake_fd < 0)
        return fail_errno("cannot make an eventfd");
    TRY(region_reserve(&loop->runner.buffer, service->budget, RUNNER_BUFFER_BYTES));
    TRY(poller_open(uring, connections_max + 1, &loop->runner.poller));
    TRY(thread_start(&loop->thread, run, loop));
    loop->started = true;
    return FARO_OK;
}

void loop_close(struct loop *loop)
{
    if (!loop->service)
        return;
    if (loop->started) {
        loop_cull(loop, CULL_ALL);
        pthread_join(loop->thread, NULL);
    }
    poller_close(loop->runner.poller);
    region_free(&loop->runner.buffer);
    if (loop->wake_fd >= 0)
        close(loop->wake_fd);
}
