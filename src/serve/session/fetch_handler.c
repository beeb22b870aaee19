#include "serve/session/fetch_handler.h"

#include <inttypes.h>

#include "serve/push/merger.h"
#include "serve/session/push_handler.h"
#include "serve/session/reply.h"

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

faro_status fetch_answer_chunk(struct connection *connection, const struct wire_request *request)
{
    struct reply *reply =
        reply_queue(connection, (struct reply){.stream = request->id, .chunk = request->chunk});
    connection->counts[METRIC_CHUNK_REQUESTS]++;
    return take_chunk(connection, reply) ? reply_fail_block(connection, reply) : FARO_OK;
}

faro_status fetch_answer_stream(struct connection *connection, struct bytes text,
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
    /* Out of resources: close on a client in mid-read, so that it retries. Tell a new one why. */
    if (status == DEFERRED || (status == OUT_OF_RESOURCES && id.dataset_id.size))
        return status;
    struct reply *reply = reply_queue(connection, named);
    connection->counts[METRIC_STREAM_REQUESTS]++;
    if (text.size)
        TRY(reply_set_text(connection, reply, text.data, text.size));
    return status ? reply_fail_block(connection, reply) : FARO_OK;
}

/* Each of these writes the body of its response. */

static faro_status open_fetch(struct connection *connection, const struct rpc *rpc,
                              struct server_thread *thread, struct wire_writer *body)
{
    struct service *service = connection->service;
    if (connection->fetch_count == CONNECTION_STREAMS_MAX)
        return fail(FARO_E_LIMIT, "this connection has reached the limit of %d open streams",
                    CONNECTION_STREAMS_MAX);
    if (rpc->merged)
        TRY(push_check_enabled(service));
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
    if (rpc->merged) {
        faro_status status = merger_check_readable(service->merger, rpc->app, fetch->blocks,
                                                   fetch->count, thread, &fetch->executor);
        if (status != FARO_OK) {
            connection_free(connection, &memory);
            return status;
        }
    } else if (registry_find(&service->registry, rpc->app, rpc->executor, &fetch->executor)) {
        /* As in Spark's service, an unknown executor fails each chunk and not this request. */
        log_limited(&service->log, "%s: %s", connection->peer, message_get());
    }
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

static faro_status register_executor(struct service *service, const struct rpc *rpc,
                                     struct bytes request)
{
    if (service->merger && bytes_equal(rpc->executor, bytes_of_string(WIRE_MERGER)))
        return fail(FARO_E_ARGUMENT, "no executor may be named " WIRE_MERGER);
    TRY(registry_add(&service->registry, request));
    if (service->merger)
        merger_register(service->merger, rpc);
    return FARO_OK;
}

faro_status fetch_call(struct connection *connection, const struct rpc *rpc, struct bytes request,
                       struct server_thread *thread, struct wire_writer *body)
{
    struct service *service = connection->service;
    switch (rpc->kind) {
    case RPC_REGISTER:
        TRY(require_pool(thread, &service->registry_pool));
        return register_executor(service, rpc, request);
    case RPC_GET_LOCAL_DIRS:
        return list_local_dirs(&service->registry, rpc, body);
    case RPC_REMOVE_BLOCKS:
    case RPC_DIAGNOSE:
        return remove_or_diagnose(connection, rpc, thread, body);
    case RPC_OPEN_BLOCKS:
    case RPC_FETCH_BLOCKS:
    case RPC_FETCH_CHUNKS:
        return open_fetch(connection, rpc, thread, body);
    default:
        return fail(FARO_E_ARGUMENT, "message %u does not belong in an RPC", rpc->kind);
    }
}
