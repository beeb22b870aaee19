#include "serve/session/dispatch.h"

#include <inttypes.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/machine.h"
#include "base/text.h"

/* The most that a reply's fixed fields take, with its frame's. */
#define FIELDS_BYTES 48

static struct reply *queue_reply(struct connection *connection, struct reply reply)
{
    struct reply *slot = connection_reply(connection, connection->reply_count++);
    *slot = reply;
    slot->arrived_ns = connection->arrived_ns;
    return slot;
}

static faro_status set_text(struct connection *connection, struct reply *reply, const void *data,
                            size_t size)
{
    TRY(connection_resize(connection, &reply->text, size));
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
    return set_text(connection, reply, writer->data, writer->size);
}

faro_status answer_block_failure(struct connection *connection, struct reply *reply)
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

static faro_status answer_rpc_failure(struct connection *connection, int64_t id)
{
    uint8_t frame[FIELDS_BYTES + MESSAGE_BYTES];
    struct wire_writer writer = {frame, sizeof frame, 0};
    wire_begin_frame(&writer, WIRE_RPC_FAILURE);
    wire_put_i64(&writer, id);
    return finish_failure(connection, queue_reply(connection, (struct reply){0}), &writer);
}

/* Sets the reply's block to the chunk that it names. */
static faro_status take_chunk(struct connection *connection, struct reply *reply)
{
    struct fetch *fetch = TAILQ_FIRST(&connection->fetches);
    while (fetch && fetch->stream != reply->stream)
        fetch = TAILQ_NEXT(fetch, link);
    if (!fetch)
        return fail(FARO_E_ARGUMENT, "stream %" PRId64 " is not open on this connection",
                    reply->stream);
    if ((uint32_t)reply->chunk != fetch->next)
        return fail(FARO_E_ARGUMENT, "chunk %d is out of order: the next is %u", reply->chunk,
                    fetch->next);
    reply->store = block_store_retain(fetch->executor);
    reply->block = fetch->blocks[fetch->next++];
    if (fetch->next == fetch->count)
        connection_close_fetch(connection, fetch);
    return reply->store ? FARO_OK : fail(FARO_E_ARGUMENT, "the executor is not registered");
}

static faro_status answer_chunk(struct connection *connection, const struct wire_request *request)
{
    struct reply *reply =
        queue_reply(connection, (struct reply){.stream = request->id, .chunk = request->chunk});
    connection->counts[METRIC_CHUNK_REQUESTS]++;
    return take_chunk(connection, reply) ? answer_block_failure(connection, reply) : FARO_OK;
}

static faro_status answer_stream(struct connection *connection, struct bytes text,
                                 struct server_thread *thread)
{
    struct wire_stream_id id;
    faro_status status = stream_id_decode(text, &id);
    struct reply named = {
        .is_stream = true, .stream = id.stream, .chunk = id.chunk, .block = id.block};
    if (status == FARO_OK)
        status = id.is_range
                     ? dataset_cache_find(&connection->service->datasets, &id, thread, &named.store)
                     : take_chunk(connection, &named);
    /* Short of resources, close on a reader that has begun, which retries; tell a new one why. */
    if (status == DEFERRED || (status == OUT_OF_RESOURCES && id.dataset_id.size))
        return status;
    struct reply *reply = queue_reply(connection, named);
    connection->counts[METRIC_STREAM_REQUESTS]++;
    if (text.size)
        TRY(set_text(connection, reply, text.data, text.size));
    return status ? answer_block_failure(connection, reply) : FARO_OK;
}

/* Each of these writes the body of its response. */

static faro_status open_fetch(struct connection *connection, const struct rpc *rpc,
                              struct wire_writer *body)
{
    struct service *service = connection->service;
    if (connection->fetch_count == CONNECTION_STREAMS_MAX)
        return fail(FARO_E_LIMIT, "this connection has reached the limit of %d open streams",
                    CONNECTION_STREAMS_MAX);
    wire_put_u8(body, RPC_STREAM_HANDLE);
    wire_put_i64(body, ++connection->last_stream);
    wire_put_i32(body, rpc->block_count);
    if (!rpc->block_count)
        return FARO_OK;

    struct connection_buffer memory = {0};
    TRY(connection_resize(connection, &memory, FETCH_BYTES(rpc->block_count)));
    struct fetch *fetch = (struct fetch *)memory.data;
    *fetch = (struct fetch){.stream = connection->last_stream, .count = rpc->block_count};
    rpc_list_blocks(rpc, fetch->blocks);
    /* As in Spark's service, an unknown executor fails each chunk and not this request. */
    if (registry_find(&service->registry, rpc->app, rpc->executor, &fetch->executor) != FARO_OK)
        log_limited(&service->log, "%s: %s", connection->peer, message_get());
    TAILQ_INSERT_TAIL(&connection->fetches, fetch, link);
    connection->fetch_count++;
    connection->counts[METRIC_BATCH_FETCHES] += rpc->batch;
    return FARO_OK;
}

static void remove_blocks(struct connection *connection, const struct block_store *executor,
                          struct string_list names, struct wire_writer *body)
{
    int32_t count = 0;
    for (uint32_t i = 0; i < names.count; i++) {
        bool removed;
        if (block_file_remove(executor, wire_get_str(&names.items), &removed) != FARO_OK)
            log_limited(&connection->service->log, "%s: %s", connection->peer, message_get());
        count += removed;
    }
    connection->counts[METRIC_REMOVED_FILES] += count;
    wire_put_u8(body, RPC_BLOCKS_REMOVED);
    wire_put_i32(body, count);
}

static void diagnose(struct connection *connection, const struct block_store *executor,
                     const struct rpc *rpc, struct wire_writer *body)
{
    static const char *const verdicts[] = {
        [CAUSE_DISK] = "it is damaged on the disk",
        [CAUSE_NETWORK] = "it is sound here, and was damaged on its way",
        [CAUSE_UNKNOWN] = "it or its checksum cannot be read",
        [CAUSE_NONE] = "it arrived as it was written",
        [CAUSE_UNKNOWN_ALGORITHM] = "its kind of checksum is unknown",
    };
    struct service *service = connection->service;
    enum corruption_cause cause = block_diagnose(&service->files, executor, rpc);
    block_prefix_message(fail(FARO_E_CORRUPT, "%s", verdicts[cause]), executor, &rpc->block);
    log_limited(&service->log, "%s: diagnosis of %s", connection->peer, message_get());
    wire_put_u8(body, RPC_CAUSE);
    wire_put_u8(body, cause);
}

static faro_status remove_or_diagnose(struct connection *connection, const struct rpc *rpc,
                                      struct server_thread *thread, struct wire_writer *body)
{
    struct block_store *executor;
    TRY(require_pool(thread, &connection->service->maintenance_pool));
    TRY(registry_find(&connection->service->registry, rpc->app, rpc->executor, &executor));
    if (rpc->kind == RPC_REMOVE_BLOCKS)
        remove_blocks(connection, executor, rpc->list, body);
    else
        diagnose(connection, executor, rpc, body);
    block_store_release(executor);
    return FARO_OK;
}

/* Writes one executor's number of dirs, and those dirs as it spelled them. */
static faro_status put_dirs(struct registry *registry, struct bytes app, struct bytes name,
                            struct wire_writer *counts, struct wire_writer *dirs, int32_t *total)
{
    struct block_store *executor;
    struct rpc registration;
    TRY(registry_find(registry, app, name, &executor));
    rpc_decode(executor->request, &registration);
    wire_put_i32(counts, registration.list.count);
    for (uint32_t i = 0; i < registration.list.count; i++, ++*total)
        wire_put_str(dirs, wire_get_str(&registration.list.items));
    block_store_release(executor);
    return FARO_OK;
}

static faro_status list_local_dirs(struct registry *registry, const struct rpc *rpc,
                                   struct wire_writer *body)
{
    struct wire_reader names = rpc->list.items;
    wire_put_u8(body, RPC_LOCAL_DIRS);
    wire_put_i32(body, rpc->list.count);
    wire_put_bytes(body, names.rest);
    wire_put_i32(body, rpc->list.count);
    struct wire_writer counts = *body;
    body->size += (rpc->list.count + 1) * sizeof(int32_t);
    int32_t total = 0;
    for (uint32_t i = 0; i < rpc->list.count && body->size <= body->capacity; i++)
        TRY(put_dirs(registry, rpc->app, wire_get_str(&names), &counts, body, &total));
    wire_put_i32(&counts, total);
    if (body->size > body->capacity)
        return fail(FARO_E_LIMIT, "the list of local dirs is beyond the limit of %s",
                    size_text(body->capacity).text);
    return FARO_OK;
}

static faro_status call(struct connection *connection, struct bytes request,
                        struct server_thread *thread, struct wire_writer *body)
{
    struct service *service = connection->service;
    struct rpc rpc;
    TRY(rpc_decode(request, &rpc));
    switch (rpc.kind) {
    case RPC_REGISTER:
        TRY(require_pool(thread, &service->registry_pool));
        return registry_add(&service->registry, request);
    case RPC_GET_LOCAL_DIRS:
        return list_local_dirs(&service->registry, &rpc, body);
    case RPC_REMOVE_BLOCKS:
    case RPC_DIAGNOSE:
        return remove_or_diagnose(connection, &rpc, thread, body);
    default:
        return open_fetch(connection, &rpc, body);
    }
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
        return answer_rpc_failure(connection, request->id);
    wire_end_rpc(&writer, 0);
    return set_text(connection, queue_reply(connection, (struct reply){0}), writer.data,
                    writer.size);
}

/* Queues at most one reply. */
static faro_status answer_request(struct connection *connection, const struct wire_request *request,
                                  struct server_thread *thread)
{
    switch (request->type) {
    case WIRE_CHUNK_REQUEST:
        return answer_chunk(connection, request);
    case WIRE_STREAM_REQUEST:
        return answer_stream(connection, request->body, thread);
    case WIRE_RPC_REQUEST:
        return answer_rpc(connection, request, thread);
    case WIRE_ONE_WAY:
        log_limited(&connection->service->log, "%s: one-way messages are not supported",
                    connection->peer);
        return FARO_OK;
    default:
        connection->counts[METRIC_RPC_REQUESTS]++;
        message_set(0, REQUEST_NO_PUSH);
        return answer_rpc_failure(connection, request->id);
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
    if (more)
        ioctl(connection->fd, SIOCINQ, &unread);
    connection->backlog_bytes = unread;
    connection->arrived_ns = machine_now_ns();
}

/* Returns whether the socket may have more. */
static bool receive(struct connection *connection)
{
    struct connection_buffer input = input_of(connection);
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

/* Answers whole frames while there is room for replies. *wanted is the next frame's size. */
static faro_status answer_frames(struct connection *connection, struct server_thread *thread,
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
        struct wire_request request;
        TRY(request_decode((struct bytes){rest.data, *wanted}, &request));
        TRY(answer_request(connection, &request, thread));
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
    if (connection->reply_count == CONNECTION_REPLIES || !*readable)
        return FARO_OK;
    TRY(make_room(connection, wanted));
    *readable = receive(connection);
    return answer_frames(connection, thread, &wanted);
}
