#include "serve/session/dispatch.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/machine.h"
#include "serve/session/fetch_handler.h"
#include "serve/session/reply.h"

static faro_status call(struct connection *connection, struct bytes request,
                        struct server_thread *thread, struct wire_writer *body)
{
    struct rpc rpc;
    TRY(rpc_decode(request, &rpc));
    TRY(session_check_app(&connection->session, rpc.app));
    return fetch_call(connection, &rpc, request, thread, body);
}

static faro_status answer_rpc(struct connection *connection, const struct wire_request *request,
                              struct server_thread *thread)
{
    struct wire_writer writer = {thread->buffer.data, THREAD_BUFFER_BYTES, 0};
    wire_begin_rpc(&writer, WIRE_RPC_RESPONSE, request->id);
    faro_status status = call(connection, request->body, thread, &writer);
    if (status == DEFERRED)
        return status;
    connection->counts[METRIC_RPC_REQUESTS]++;
    if (status != FARO_OK)
        return reply_fail_rpc(connection, request->id);
    wire_end_rpc(&writer, 0);
    return reply_queue_frame(connection, &writer);
}

/* `alone` is whether no bytes follow the request. A client waits for the answer to each step. */
static faro_status answer_handshake(struct connection *connection,
                                    const struct wire_request *request, bool alone,
                                    struct server_thread *thread)
{
    struct wire_writer writer = {thread->buffer.data, THREAD_BUFFER_BYTES, 0};
    struct session *session = &connection->session;
    faro_status status = session_answer(session, &connection->transport, request, &writer);
    if (status == FARO_OK && !alone)
        return fail(FARO_E_INPUT, "it did not wait for the answer to its handshake");
    if (status == FARO_OK)
        return reply_queue_frame(connection, &writer);
    if (session->state == SESSION_FAILED) {
        connection->counts[METRIC_FAILED_HANDSHAKES]++;
        connection->input_ended = true;
    }
    return reply_fail_request(connection, request);
}

/* Queues at most one reply. */
static faro_status answer_request(struct connection *connection, const struct wire_request *request,
                                  struct server_thread *thread)
{
    switch (request->type) {
    case WIRE_CHUNK_REQUEST:
        return fetch_answer_chunk(connection, request);
    case WIRE_STREAM_REQUEST:
        return fetch_answer_stream(connection, request->body, thread);
    case WIRE_RPC_REQUEST:
        return answer_rpc(connection, request, thread);
    case WIRE_ONE_WAY:
        log_limited(&connection->service->log, "%s: one-way messages are not supported",
                    connection->peer);
        return FARO_OK;
    default:
        connection->counts[METRIC_RPC_REQUESTS]++;
        message_set(0, REQUEST_NO_PUSH);
        return reply_fail_rpc(connection, request->id);
    }
}

static struct connection_buffer input_of(struct connection *connection)
{
    return connection->long_frame.data
               ? connection->long_frame
               : (struct connection_buffer){connection->input, sizeof connection->input};
}

/* Makes room for more of a frame. The buffer grows with the bytes received, not those claimed. */
static faro_status make_room(struct connection *connection, size_t frame_bytes)
{
    struct connection_buffer input = input_of(connection);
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

/* Dates the input as early as is certain: a file checked after that needs no further fstat(). */
static void note_arrival(struct connection *connection, size_t size, bool more)
{
    if (size <= connection->backlog_bytes) {
        connection->backlog_bytes -= size;
        return;
    }
    int unread = 0;
    /* Under TLS the socket holds more bytes than will come out of it. */
    if (more && !connection->transport.tls)
        ioctl(connection->transport.fd, SIOCINQ, &unread);
    connection->backlog_bytes = unread;
    connection->arrived_ns = machine_now_ns();
}

/* Sets *readable to whether the socket may have more. */
static faro_status receive(struct connection *connection, bool *readable)
{
    struct connection_buffer input = input_of(connection);
    size_t room = input.size - connection->input_end;
    ssize_t size =
        transport_receive(&connection->transport, input.data + connection->input_end, room);
    *readable = size == (ssize_t)room;
    if (size <= 0) {
        connection->input_ended = !size || (errno != EAGAIN && errno != EINTR);
        return size < 0 && errno == EPROTO ? FARO_E_INPUT : FARO_OK;
    }
    connection->input_end += size;
    connection->active_ns = machine_now_ns();
    note_arrival(connection, size, *readable);
    return FARO_OK;
}

/* Answers whole frames while there is room for replies. *wanted is the next frame's size. */
static faro_status answer_frames(struct connection *connection, struct server_thread *thread,
                                 size_t *wanted)
{
    struct session *session = &connection->session;
    while (connection->reply_count < CONNECTION_REPLIES && session->state != SESSION_FAILED) {
        size_t skipped =
            MIN(connection->skip_bytes, connection->input_end - connection->input_begin);
        connection->skip_bytes -= skipped;
        connection->input_begin += skipped;
        struct bytes rest = {input_of(connection).data + connection->input_begin,
                             connection->input_end - connection->input_begin};
        TRY(session_measure(session, rest, wanted));
        if (!*wanted || *wanted > rest.size)
            break;
        struct wire_request request;
        TRY(request_decode((struct bytes){rest.data, *wanted}, &request));
        TRY(session_admit(session)
                ? answer_request(connection, &request, thread)
                : answer_handshake(connection, &request, *wanted == rest.size, thread));
        connection->skip_bytes = request.upload_bytes;
        connection->input_begin += *wanted;
        connection->stalled_turns = 0;
        if (connection->long_frame.data) {
            connection_free(connection, &connection->long_frame);
            connection->input_begin = connection->input_end = 0;
        }
    }
    return FARO_OK;
}

faro_status dispatch_requests(struct connection *connection, struct server_thread *thread,
                              bool *readable)
{
    size_t wanted = 0;
    TRY(answer_frames(connection, thread, &wanted));
    if (connection->reply_count == CONNECTION_REPLIES || !*readable || connection->input_ended)
        return FARO_OK;
    TRY(make_room(connection, wanted));
    TRY(receive(connection, readable));
    return answer_frames(connection, thread, &wanted);
}
