#include "serve/session/event_loop.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/machine.h"
#include "serve/session/dispatch.h"
#include "serve/session/transmit.h"

/* The limits of one connection's turn, which keep it under a millisecond. */
#define TURN_BYTES (2 * MIB)
#define TURN_STEPS 32
/*
 * After this many turns in pools with no progress, a connection may block on any root. Otherwise,
 * where nonblocking reads always fail, a block whose index and data are on two roots would move
 * between their pools for ever.
 */
#define STALLED_TURNS_MAX 4

static enum next_step step(struct connection *connection, struct server_thread *thread,
                           bool *readable)
{
    /* A read may add to TLS's output, so send that first. */
    if (transport_has_unsent(&connection->transport))
        return transmit(connection, thread);
    faro_status status = dispatch_requests(connection, thread, readable);
    if (status != FARO_OK && status != DEFERRED)
        return connection_refuse(connection);
    if (connection->reply_count || transport_has_unsent(&connection->transport))
        return transmit(connection, thread);
    if (status == DEFERRED)
        return NEXT_POOL;
    if (connection->input_ended)
        return NEXT_CLOSE;
    return *readable ? NEXT_NOTHING : NEXT_READABLE;
}

/* Does a fair share of work. Never returns NEXT_NOTHING. */
static enum next_step take_turn(struct connection *connection, struct server_thread *thread)
{
    bool readable = !connection->input_ended;
    thread->may_block = thread->pool && ++connection->stalled_turns > STALLED_TURNS_MAX;
    connection->counts[METRIC_DISK_WAITS] += !!thread->pool;
    enum next_step next = NEXT_NOTHING;
    const uint64_t *counts = connection->counts;
    for (int i = 0;
         i < TURN_STEPS && counts[METRIC_SENT_BYTES] + counts[METRIC_RECEIVED_BYTES] < TURN_BYTES &&
         next == NEXT_NOTHING;
         i++)
        next = step(connection, thread, &readable);

    if (connection->corked)
        setsockopt(connection->transport.fd, IPPROTO_TCP, TCP_CORK, &(int){0}, sizeof(int));
    connection->corked = false;
    for (int i = 0; i < METRICS; i++)
        if (connection->counts[i])
            connection->service->log.metrics[i] += connection->counts[i];
    memset(connection->counts, 0, sizeof connection->counts);
    /* If it has more to do, waiting to be writable puts it at the back of the line. */
    return next == NEXT_NOTHING ? NEXT_WRITABLE : next;
}

/* Signals under the mutex: once that is released, the loop may end and be freed. */
static void post(struct event_loop *loop, struct connection *connection, enum close_scope scope)
{
    pthread_mutex_lock(&loop->mutex);
    if (!loop->inbox)
        eventfd_write(loop->wake_fd, 1);
    if (connection) {
        connection->task.next = loop->inbox;
        loop->inbox = &connection->task;
    }
    loop->scope = MAX(loop->scope, scope);
    pthread_mutex_unlock(&loop->mutex);
}

void event_loop_close_connections(struct event_loop *loop, enum close_scope scope)
{
    post(loop, NULL, scope);
}

static void take_turn_in_pool(struct blocking_task *task, struct server_thread *thread)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);
    connection->next = take_turn(connection, thread);
    if (connection->next == NEXT_POOL)
        blocking_pool_submit(thread->wanted_pool, task);
    else
        post(connection->loop, connection, CLOSE_NONE);
}

void event_loop_add(struct event_loop *loop, struct connection *connection)
{
    connection->loop = loop;
    connection->task.run = take_turn_in_pool;
    connection->next = NEXT_NOTHING;
    post(loop, connection, CLOSE_NONE);
}

static void route(struct event_loop *loop, struct connection *connection, enum next_step next)
{
    if (next == NEXT_POOL) {
        blocking_pool_submit(loop->thread.wanted_pool, &connection->task);
    } else if (next != NEXT_CLOSE && !loop->ending &&
               poller_arm(loop->thread.poller, connection->transport.fd,
                          next == NEXT_WRITABLE ? POLLOUT : POLLIN, connection)) {
        connection->armed = true;
    } else {
        LIST_REMOVE(connection, in_loop);
        connection_close(connection);
    }
}

static bool is_late_handshake(const struct event_loop *loop, const struct session *session,
                              uint64_t now_ns)
{
    return session->state != SESSION_OPEN &&
           now_ns - session->began_ns > MIN(loop->idle_ns, HANDSHAKE_SECONDS_MAX * SECOND_NS);
}

/* Shutting a socket down makes it ready, and its turn closes it. So no poll is ever cancelled. */
static void shut_down_connections(struct event_loop *loop, enum close_scope scope)
{
    struct log *log = &loop->service->log;
    uint64_t now_ns = machine_now_ns();
    for (struct connection *connection = LIST_FIRST(&loop->connections); connection;
         connection = LIST_NEXT(connection, in_loop)) {
        bool ends = scope == CLOSE_ALL;
        if (connection->armed && is_late_handshake(loop, &connection->session, now_ns)) {
            ends = true;
            log->metrics[METRIC_FAILED_HANDSHAKES]++;
            log_limited(log, "%s: closing: its handshake takes too long", connection->peer);
        } else if (connection->armed && now_ns - connection->active_ns > loop->idle_ns) {
            ends = true;
            log->metrics[METRIC_TIMED_OUT]++;
            if (!connection_is_quiet(connection))
                log_limited(log, "%s: closing: it has stalled for longer than {idle-timeout}",
                            connection->peer);
        } else if (connection->armed && scope == CLOSE_QUIET) {
            ends = connection_is_quiet(connection);
        }
        if (ends)
            shutdown(connection->transport.fd, SHUT_RDWR);
    }
}

static void read_inbox(struct event_loop *loop)
{
    eventfd_t wakes;
    pthread_mutex_lock(&loop->mutex);
    eventfd_read(loop->wake_fd, &wakes);
    struct blocking_task *task = loop->inbox;
    enum close_scope scope = loop->scope;
    loop->inbox = NULL;
    loop->scope = CLOSE_NONE;
    pthread_mutex_unlock(&loop->mutex);

    loop->ending |= scope == CLOSE_ALL;
    while (task) {
        struct connection *connection = CONTAINER_OF(task, struct connection, task);
        task = task->next;
        if (connection->next == NEXT_NOTHING)
            LIST_INSERT_HEAD(&loop->connections, connection, in_loop);
        route(loop, connection, connection->next);
    }
    if (scope != CLOSE_NONE)
        shut_down_connections(loop, scope);
}

static void *run(void *context)
{
    struct event_loop *loop = context;
    bool listening = false;
    while (!loop->ending || !LIST_EMPTY(&loop->connections)) {
        listening = listening || poller_arm(loop->thread.poller, loop->wake_fd, POLLIN, NULL);
        void *ready[POLLER_BATCH];
        size_t count = poller_wait(loop->thread.poller, ready);
        for (size_t i = 0; i < count; i++) {
            struct connection *connection = ready[i];
            if (connection) {
                connection->armed = false;
                route(loop, connection, take_turn(connection, &loop->thread));
            } else {
                listening = false;
                read_inbox(loop);
            }
        }
    }
    return NULL;
}

faro_status event_loop_open(struct event_loop *loop, struct service *service, bool uring,
                            size_t connections_max, uint64_t idle_ns)
{
    *loop = (struct event_loop){service, idle_ns, .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (loop->wake_fd < 0)
        return fail_errno("cannot make an eventfd");
    TRY(poller_open(uring, connections_max + 1, &loop->thread.poller));
    return server_thread_start(&loop->thread, service->budget, run, loop);
}

void event_loop_close(struct event_loop *loop)
{
    if (!loop->service)
        return;
    if (loop->thread.buffer.data) {
        event_loop_close_connections(loop, CLOSE_ALL);
        server_thread_join(&loop->thread);
    }
    poller_close(loop->thread.poller);
    if (loop->wake_fd >= 0)
        close(loop->wake_fd);
}
