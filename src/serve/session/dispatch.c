#include "serve/session/dispatch.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/machine.h"
#include "serve/session/fetch_handler.h"
#include "serve/session/push_handler.h"
#include "serve/session/reply.h"

/* Holds 64 blocks of 4 KiB, so that one receive and one send serve a full queue of pushes. */
#define PUSH_INPUT_BYTES THREAD_BUFFER_BYTES

static faro_status run_rpc(struct connection *connection, struct bytes request,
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
    faro_status status = run_rpc(connection, request->body, thread, &writer);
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

/* Queues at most one reply. `block` is an upload's data, or NULL if that is being skipped. */
static faro_status answer_request(struct connection *connection, const struct wire_request *request,
                                  const uint8_t *block, struct server_thread *thread)
{
    faro_status status;
    switch (request->type) {
    case WIRE_CHUNK_REQUEST:
        return fetch_answer_chunk(connection, request);
    case WIRE_STREAM_REQUEST:
        return fetch_answer_stream(connection, request->body, thread);
    case WIRE_RPC_REQUEST:
        if (!request->body.size || request->body.data[0] != RPC_FINALIZE)
            return answer_rpc(connection, request, thread);
        status = push_answer_finalize(connection, request, thread);
        break;
    case WIRE_UPLOAD:
        status = push_answer_upload(connection, request, block, thread);
        break;
    case WIRE_ONE_WAY:
        status = push_answer_removal(connection, request, thread);
        break;
    default:
        status = push_answer_bitmaps(connection, request, thread);
    }
    if (status == DEFERRED)
        return status;
    connection->counts[METRIC_RPC_REQUESTS]++;
    return status == FARO_OK ? FARO_OK : reply_fail_request(connection, request);
}

static struct connection_buffer input_of(struct connection *connection)
{
    return connection->long_frame.data
               ? connection->long_frame
               : (struct connection_buffer){connection->input, sizeof connection->input};
}

static faro_status grow_input(struct connection *connection, size_t size)
{
    bool was_short = !connection->long_frame.data;
    TRY(connection_resize(connection, &connection->long_frame, size));
    if (was_short)
        memcpy(connection->long_frame.data, connection->input, connection->input_end);
    return FARO_OK;
}

/* Gives a pushing connection a large input buffer, if memory is plentiful. */
static bool widen_input(struct connection *connection, struct server_thread *thread)
{
    const struct budget *budget = connection->service->budget;
    struct connection_buffer input = input_of(connection);
    if (!connection->pushing || input.size >= PUSH_INPUT_BYTES)
        return false;
    if (!thread->spare_input)
        return budget->used_bytes < budget->limit_bytes / 2 &&
               grow_input(connection, PUSH_INPUT_BYTES) == FARO_OK;
    memcpy(thread->spare_input, input.data, connection->input_end);
    connection_free(connection, &connection->long_frame);
    connection->long_frame = (struct connection_buffer){thread->spare_input, PUSH_INPUT_BYTES};
    connection->buffer_bytes += PUSH_INPUT_BYTES;
    thread->spare_input = NULL;
    return true;
}

/* Frees an empty input buffer. Each loop keeps one large one, to save page faults. */
static void release_input(struct connection *connection, struct server_thread *thread)
{
    struct connection_buffer *input = &connection->long_frame;
    if (!input->data || connection->input_begin < connection->input_end)
        return;
    if (input->size == PUSH_INPUT_BYTES && !thread->pool && !thread->spare_input) {
        thread->spare_input = input->data;
        connection->buffer_bytes -= input->size;
        *input = (struct connection_buffer){0};
    }
    connection_free(connection, input);
    connection->input_begin = connection->input_end = 0;
}

/* Makes room for more of a request. The buffer grows with the bytes received, not those claimed. */
static faro_status make_room(struct connection *connection, size_t request_bytes,
                             struct server_thread *thread)
{
    struct connection_buffer input = input_of(connection);
    size_t size = connection->input_end - connection->input_begin;
    if (connection->input_begin)
        memmove(input.data, input.data + connection->input_begin, size);
    connection->input_begin = 0;
    connection->input_end = size;
    if (widen_input(connection, thread) || size < input.size)
        return FARO_OK;
    return grow_input(connection, MIN(request_bytes, 8 * size));
}

/* Records by when the input had arrived. A file checked since then needs no new fstat(). */
static void note_arrival(struct connection *connection, size_t size, bool more)
{
    if (size <= connection->backlog_bytes) {
        connection->backlog_bytes -= size;
        return;
    }
    int unread = 0;
    /* With TLS the count would include the records' overhead, and so be too high. */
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
    connection->counts[METRIC_RECEIVED_BYTES] += size;
    connection->active_ns = machine_now_ns();
    note_arrival(connection, size, *readable);
    return FARO_OK;
}

static bool can_answer(struct connection *connection)
{
    return !reply_continue_long(connection) && connection->reply_count < CONNECTION_REPLIES &&
           connection->session.state != SESSION_FAILED;
}

/* What the input needs for its next request. */
struct wanted_input {
    size_t bytes;
    bool for_block; /* it has the frame of an upload */
};

/* Answers whole requests while there is room for replies. */
static faro_status answer_frames(struct connection *connection, struct server_thread *thread,
                                 struct wanted_input *wanted)
{
    struct session *session = &connection->session;
    while (can_answer(connection)) {
        size_t skipped =
            MIN(connection->skip_bytes, connection->input_end - connection->input_begin);
        connection->skip_bytes -= skipped;
        connection->input_begin += skipped;
        struct bytes rest = {input_of(connection).data + connection->input_begin,
                             connection->input_end - connection->input_begin};
        size_t size;
        TRY(session_measure(session, rest, &size));
        *wanted = (struct wanted_input){size, false};
        if (!size || size > rest.size)
            break;
        struct wire_request request;
        TRY(request_decode((struct bytes){rest.data, size}, &request));
        bool admitted = session_admit(session);
        connection->pushing =
            admitted && request.type == WIRE_UPLOAD && connection->service->merger;
        bool holds_block = connection->pushing && !connection->upload_dropped &&
                           request.upload_bytes <= PUSH_BLOCK_BYTES_MAX;
        if (holds_block)
            *wanted = (struct wanted_input){size + request.upload_bytes, true};
        if (wanted->bytes > rest.size)
            break;
        TRY(admitted ? answer_request(connection, &request, holds_block ? rest.data + size : NULL,
                                      thread)
                     : answer_handshake(connection, &request, size == rest.size, thread));
        connection->skip_bytes = holds_block ? 0 : request.upload_bytes;
        connection->input_begin += wanted->bytes;
        connection->upload_dropped = false;
        connection->stalled_turns = 0;
        if (!connection->pushing)
            release_input(connection, thread);
    }
    return FARO_OK;
}

faro_status dispatch_requests(struct connection *connection, struct server_thread *thread,
                              bool *readable)
{
    struct wanted_input wanted = {0};
    TRY(answer_frames(connection, thread, &wanted));
    if (can_answer(connection) && *readable && !connection->input_ended) {
        faro_status status = make_room(connection, wanted.bytes, thread);
        connection->upload_dropped = status != FARO_OK && wanted.for_block;
        if (!connection->upload_dropped)
            TRY(status ?: receive(connection, readable));
        TRY(answer_frames(connection, thread, &wanted));
    }
    if (!*readable)
        release_input(connection, thread);
    return FARO_OK;
}
