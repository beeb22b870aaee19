#include "serve/connection.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/text.h"

/* So that others wait less than a millisecond for each connection ahead of them. */
#define TURN_BYTES (2 * MIB)
#define TURN_STEPS 32
/* A connection that holds more than this must leave a quarter of the budget to the others. */
#define MODEST_BYTES (128 * KIB)
/* Where nothing can be read without waiting, a block that needs two roots would bounce for ever. */
#define VAIN_TURNS_MAX 4

faro_status connection_open(struct service *service, int fd, const char *peer,
                            struct connection **opened)
{
    TRY(budget_charge(service->budget, sizeof **opened));
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        budget_release(service->budget, sizeof *connection);
        return fail_memory();
    }
    connection->service = service;
    connection->fd = fd;
    connection->active_ns = machine_now_ns();
    snprintf(connection->peer, sizeof connection->peer, "%s", peer);
    TAILQ_INIT(&connection->fetches);
    service->log.metrics[METRIC_CONNECTIONS]++;
    *opened = connection;
    return FARO_OK;
}

void connection_close(struct connection *connection)
{
    struct service *service = connection->service;
    while (connection->reply_count)
        transmit_pop(connection);
    while (connection->fetch_count)
        fetch_close(connection, TAILQ_FIRST(&connection->fetches));
    connection_free(connection, &connection->long_frame);
    service->log.metrics[METRIC_CONNECTIONS]--;
    close(connection->fd);
    free(connection);
    budget_release(service->budget, sizeof *connection);
}

faro_status connection_resize(struct connection *connection, struct held *held, size_t size)
{
    struct budget *budget = connection->service->budget;
    size_t total = connection->held_bytes - held->size + size;
    if (total > CONNECTION_BYTES_MAX)
        return fail(FARO_E_LIMIT, "this connection's requests are beyond the limit of %s",
                    size_text(CONNECTION_BYTES_MAX).text);
    if (total > MODEST_BYTES && budget->used_bytes + size > budget->limit_bytes / 4 * 3)
        return fail(FARO_E_MEMORY, "no room for a request of %s; raise the server's --memory",
                    size_text(size).text);
    TRY(budget_charge(budget, size));
    uint8_t *data = realloc(held->data, MAX(size, 1));
    budget_release(budget, data ? held->size : size);
    if (!data)
        return fail_memory();
    *held = (struct held){data, size};
    connection->held_bytes = total;
    return FARO_OK;
}

void connection_free(struct connection *connection, struct held *held)
{
    if (!held->data)
        return;
    connection->held_bytes -= held->size;
    budget_release(connection->service->budget, held->size);
    free(held->data);
    *held = (struct held){0};
}

enum next connection_refuse(struct connection *connection)
{
    connection->counts[METRIC_REFUSED]++;
    log_complaint(&connection->service->log, "%s: closing: %s", connection->peer, message_get());
    return NEXT_CLOSE;
}

bool connection_is_quiet(const struct connection *connection)
{
    int unsent = 0, unread = 0;
    ioctl(connection->fd, SIOCOUTQ, &unsent);
    ioctl(connection->fd, SIOCINQ, &unread);
    return !connection->reply_count && !connection->fetch_count && !unsent && !unread &&
           connection->input_begin == connection->input_end;
}

static struct held input_of(struct connection *connection)
{
    return connection->long_frame.data ? connection->long_frame
                                       : (struct held){connection->input, sizeof connection->input};
}

/* Makes room for more of a frame. It grows as its bytes come, not as its length promises. */
static faro_status make_room(struct connection *connection, size_t frame_bytes)
{
    struct held input = input_of(connection);
    size_t size = connection->input_end - connection->input_begin;
    if (connection->input_begin)
        memmove(input.data, input.data + connection->input_begin, size);
    connection->input_begin = 0;
    connection->input_end = size;
    if (size < input.size)
        return FARO_OK;
    TRY(connection_resize(connection, &connection->long_frame, MIN(frame_bytes, 8 * size)));
    if (input.data == connection->input)
        memcpy(connection->long_frame.data, connection->input, size);
    return FARO_OK;
}

/* The earlier a request is known to have come, the likelier that its files were checked since. */
static void note_arrival(struct connection *connection, size_t size, bool more)
{
    if (size <= connection->backlog_bytes) {
        connection->backlog_bytes -= size;
        return;
    }
    int unread = 0;
    if (more)
        ioctl(connection->fd, SIOCINQ, &unread);
    connection->backlog_bytes = unread;
    connection->asked_ns = machine_now_ns();
}

/* Returns whether the socket may have more. */
static bool receive(struct connection *connection)
{
    struct held input = input_of(connection);
    size_t room = input.size - connection->input_end;
    ssize_t size = recv(connection->fd, input.data + connection->input_end, room, 0);
    if (size <= 0) {
        connection->input_ended = !size || (errno != EAGAIN && errno != EINTR);
        return false;
    }
    connection->input_end += size;
    connection->active_ns = machine_now_ns();
    note_arrival(connection, size, (size_t)size == room);
    return (size_t)size == room;
}

/* Answers the frames that have come, while there is room for replies. *wanted is the next's size.
 */
static faro_status answer_frames(struct connection *connection, struct runner *runner,
                                 size_t *wanted)
{
    while (connection->reply_count < CONNECTION_REPLIES) {
        size_t skipped =
            MIN(connection->skip_bytes, connection->input_end - connection->input_begin);
        connection->skip_bytes -= skipped;
        connection->input_begin += skipped;
        struct bytes rest = {input_of(connection).data + connection->input_begin,
                             connection->input_end - connection->input_begin};
        TRY(request_measure(rest, wanted));
        if (!*wanted || *wanted > rest.size)
            break;
        struct request request;
        TRY(request_decode((struct bytes){rest.data, *wanted}, &request));
        TRY(answer_request(connection, &request, runner));
        connection->skip_bytes = request.upload_bytes;
        connection->input_begin += *wanted;
        connection->vain_turns = 0;
        if (connection->long_frame.data) {
            connection_free(connection, &connection->long_frame);
            connection->input_begin = connection->input_end = 0;
        }
    }
    return FARO_OK;
}

static faro_status take_requests(struct connection *connection, struct runner *runner,
                                 bool *readable)
{
    size_t wanted = 0;
    TRY(answer_frames(connection, runner, &wanted));
    if (connection->reply_count == CONNECTION_REPLIES || !*readable)
        return FARO_OK;
    TRY(make_room(connection, wanted));
    *readable = receive(connection);
    return answer_frames(connection, runner, &wanted);
}

static enum next step(struct connection *connection, struct runner *runner, bool *readable)
{
    faro_status status = take_requests(connection, runner, readable);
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

enum next connection_turn(struct connection *connection, struct runner *runner)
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
