#include "serve/loop.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/machine.h"
#include "serve/answer.h"
#include "serve/transmit.h"

/* So that others wait less than a millisecond for each connection ahead of them. */
#define TURN_BYTES (2 * MIB)
#define TURN_STEPS 32
/* Where nothing can be read without waiting, a block that needs two roots would bounce for ever. */
#define VAIN_TURNS_MAX 4

static enum next step(struct connection *connection, struct runner *runner, bool *readable)
{
    faro_status status = dispatch_requests(connection, runner, readable);
    if (status != FARO_OK && status != DEFERRED)
        return connection_refuse(connection);
    if (connection->reply_count)
        return transmit(connection, runner);
    if (status == DEFERRED)
        return NEXT_LANE;
    if (connection->input_ended)
        return NEXT_CLOSE;
    return *readable ? NEXT_NOTHING : NEXT_READABLE;
}

/* Does a fair share of work. Never returns NEXT_NOTHING. */
static enum next take_turn(struct connection *connection, struct runner *runner)
{
    bool readable = !connection->input_ended;
    runner->unconfined = runner->lane && ++connection->vain_turns > VAIN_TURNS_MAX;
    connection->counts[METRIC_DISK_WAITS] += !!runner->lane;
    enum next next = NEXT_NOTHING;
    const uint64_t *sent_bytes = &connection->counts[METRIC_SENT_BYTES];
    for (int i = 0; i < TURN_STEPS && *sent_bytes < TURN_BYTES && next == NEXT_NOTHING; i++)
        next = step(connection, runner, &readable);

    if (connection->corked)
        setsockopt(connection->fd, IPPROTO_TCP, TCP_CORK, &(int){0}, sizeof(int));
    connection->corked = false;
    for (int i = 0; i < METRICS; i++)
        if (connection->counts[i])
            connection->service->log.metrics[i] += connection->counts[i];
    memset(connection->counts, 0, sizeof connection->counts);
    /* With its share used up, it comes back as soon as it can send, behind the others. */
    return next == NEXT_NOTHING ? NEXT_WRITABLE : next;
}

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
    connection->next = take_turn(connection, runner);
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

static void route(struct loop *loop, struct connection *connection, enum next next)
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
        route(loop, connection, connection->next);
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
                route(loop, connection, take_turn(connection, &loop->runner));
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
    TRY(poller_open(uring, connections_max + 1, &loop->runner.poller));
    return server_thread_start(&loop->runner, service->budget, run, loop);
}

void loop_close(struct loop *loop)
{
    if (!loop->service)
        return;
    if (loop->runner.buffer.data) {
        loop_cull(loop, CULL_ALL);
        server_thread_join(&loop->runner);
    }
    poller_close(loop->runner.poller);
    if (loop->wake_fd >= 0)
        close(loop->wake_fd);
}
