#include "serve/session/reply.h"

/* Room for a reply's frame header and fixed fields. */
#define FIELDS_BYTES 48
/* A reply's text must fit a thread's buffer. */
#define PIECE_BYTES (128 * KIB)
/*
 * A reply this short is allowed beyond the connection's share of memory, so that a connection which
 * has reached its share can still be answered. The queue bounds their number.
 */
#define SHORT_REPLY_BYTES (2 * KIB)

struct reply *reply_queue(struct connection *connection, struct reply reply)
{
    struct reply *slot = connection_reply(connection, connection->reply_count++);
    *slot = reply;
    slot->arrived_ns = connection->arrived_ns;
    return slot;
}

faro_status reply_set_text(struct connection *connection, struct reply *reply, const void *data,
                           size_t size)
{
    TRY(size <= SHORT_REPLY_BYTES ? connection_resize_unlimited(connection, &reply->text, size)
                                  : connection_resize(connection, &reply->text, size));
    memcpy(reply->text.data, data, size);
    return FARO_OK;
}

/* Ends a failure's frame with this thread's message, and makes it the reply's text. */
static faro_status finish_failure(struct connection *connection, struct reply *reply,
                                  struct wire_writer *writer)
{
    connection->counts[METRIC_FAILED_REQUESTS]++;
    log_limited(&connection->service->log, "%s: %s", connection->peer, message_get());
    wire_put_str(writer, bytes_of_string(message_get()));
    wire_end_frame(writer, 0, 0);
    return reply_set_text(connection, reply, writer->data, writer->size);
}

faro_status reply_fail_block(struct connection *connection, struct reply *reply)
{
    uint8_t frame[FIELDS_BYTES + WIRE_STREAM_ID_BYTES_MAX + MESSAGE_BYTES];
    struct wire_writer writer = {frame, sizeof frame, 0};
    wire_begin_frame(&writer, reply->is_stream ? WIRE_STREAM_FAILURE : WIRE_CHUNK_FAILURE);
    if (reply->is_stream) {
        wire_put_str(&writer, (struct bytes){reply->text.data, reply->text.size});
    } else {
        wire_put_i64(&writer, reply->stream);
        wire_put_i32(&writer, reply->chunk);
    }
    block_store_release(reply->store);
    block_bytes_release(&reply->bytes);
    *reply = (struct reply){.text = reply->text};
    return finish_failure(connection, reply, &writer);
}

faro_status reply_fail_rpc(struct connection *connection, int64_t id)
{
    uint8_t frame[FIELDS_BYTES + MESSAGE_BYTES];
    struct wire_writer writer = {frame, sizeof frame, 0};
    wire_begin_frame(&writer, WIRE_RPC_FAILURE);
    wire_put_i64(&writer, id);
    return finish_failure(connection, reply_queue(connection, (struct reply){0}), &writer);
}

faro_status reply_fail_request(struct connection *connection, const struct wire_request *request)
{
    if (request->type == WIRE_ONE_WAY) {
        log_limited(&connection->service->log, "%s: %s", connection->peer, message_get());
        return FARO_OK;
    }
    bool is_stream = request->type == WIRE_STREAM_REQUEST;
    if (!is_stream && request->type != WIRE_CHUNK_REQUEST)
        return reply_fail_rpc(connection, request->id);
    struct reply *reply = reply_queue(
        connection,
        (struct reply){.stream = request->id, .chunk = request->chunk, .is_stream = is_stream});
    if (is_stream)
        TRY(reply_set_text(connection, reply, request->body.data, request->body.size));
    return reply_fail_block(connection, reply);
}

faro_status reply_queue_frame(struct connection *connection, const struct wire_writer *frame)
{
    struct reply *reply = reply_queue(connection, (struct reply){0});
    faro_status status = reply_set_text(connection, reply, frame->data, frame->size);
    connection->reply_count -= status != FARO_OK;
    return status;
}

void reply_queue_buffer(struct connection *connection, struct connection_buffer frame)
{
    if (frame.size <= PIECE_BYTES) {
        reply_queue(connection, (struct reply){.text = frame});
    } else {
        connection->long_reply = frame;
        connection->long_reply_queued = 0;
    }
}

bool reply_continue_long(struct connection *connection)
{
    const struct connection_buffer *whole = &connection->long_reply;
    size_t *queued = &connection->long_reply_queued;
    while (*queued < whole->size && connection->reply_count < CONNECTION_REPLIES) {
        struct connection_buffer piece = {whole->data + *queued,
                                          MIN(whole->size - *queued, PIECE_BYTES)};
        reply_queue(connection, (struct reply){.text = piece, .is_piece = true});
        *queued += piece.size;
    }
    return whole->data;
}
