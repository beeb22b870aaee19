#include "serve/session/push_handler.h"

#include <stdio.h>

#include "serve/push/finalize.h"
#include "serve/push/merger.h"
#include "serve/session/reply.h"

/* What comes before the bitmaps in a WIRE_MERGED_META. */
#define META_HEAD_BYTES (WIRE_LENGTH_BYTES + 1 + 8 + 4)

faro_status push_check_enabled(const struct service *service)
{
    if (!service->merger)
        return fail(FARO_E_ARGUMENT, "push-based shuffle is off: start faro serve with {push}, or "
                                     "unset spark.shuffle.push.enabled");
    return FARO_OK;
}

static faro_status decode(struct connection *connection, struct bytes body, enum wire_rpc kind,
                          struct rpc *rpc)
{
    if (!body.size || body.data[0] != kind)
        return fail(FARO_E_ARGUMENT, kind == RPC_PUSH ? "uploading blocks is not supported"
                                                      : "this one-way message is not supported");
    TRY(push_check_enabled(connection->service));
    TRY(rpc_decode(body, rpc));
    return session_check_app(&connection->session, rpc->app);
}

faro_status push_answer_upload(struct connection *connection, const struct wire_request *request,
                               const uint8_t *block, struct server_thread *thread)
{
    struct service *service = connection->service;
    struct rpc push;
    enum push_code code = PUSH_UNMERGED;
    TRY(decode(connection, request->body, RPC_PUSH, &push));
    if (block)
        TRY(merger_push(service->merger, &push, (struct bytes){block, request->upload_bytes},
                        thread, &code));
    else if (request->upload_bytes > PUSH_BLOCK_BYTES_MAX)
        message_set(0, "it is beyond the limit of %s", size_text(PUSH_BLOCK_BYTES_MAX).text);
    else
        message_set(0, "there is no room for it; raise the server's {memory}");

    char id[64] = "";
    if (code != PUSH_ACCEPTED) {
        snprintf(id, sizeof id, "shufflePush_%d_%d_%d_%d", push.merge.shuffle, push.merge.merge,
                 push.map, push.reduce);
        connection->counts[METRIC_UNMERGED_BLOCKS]++;
    }
    if (code == PUSH_UNMERGED)
        log_limited(&service->log, "%s: %s is left unmerged: %s", connection->peer, id,
                    message_get());
    uint8_t frame[2 * sizeof id];
    struct wire_writer out = {frame, sizeof frame, 0};
    wire_begin_rpc(&out, WIRE_RPC_RESPONSE, request->id);
    wire_put_u8(&out, RPC_PUSH_CODE);
    wire_put_u8(&out, code);
    wire_put_str(&out, bytes_of_string(id));
    wire_end_rpc(&out, 0);
    return reply_queue_frame(connection, &out);
}

struct statuses_request {
    struct connection *connection;
    int64_t id;
};

/* If memory is short, reports fewer partitions. Reducers fetch the others' original blocks. */
static faro_status queue_statuses(void *context, struct merge_id id,
                                  const struct merged_partition *first)
{
    const struct statuses_request *request = context;
    struct connection *connection = request->connection;
    struct connection_buffer frame = {0};
    uint32_t count = UINT32_MAX;
    for (;; count /= 2) {
        struct wire_writer measure = {0};
        wire_begin_rpc(&measure, WIRE_RPC_RESPONSE, request->id);
        count = merge_statuses_put(&measure, id, first, count);
        faro_status status = connection_resize(connection, &frame, measure.size);
        if (status == FARO_OK)
            break;
        if (!count)
            return status;
        log_limited(&connection->service->log, "%s: reporting only %u partitions of shuffle %d: %s",
                    connection->peer, count / 2, id.shuffle, message_get());
    }
    struct wire_writer out = {frame.data, frame.size, 0};
    wire_begin_rpc(&out, WIRE_RPC_RESPONSE, request->id);
    merge_statuses_put(&out, id, first, count);
    wire_end_rpc(&out, 0);
    reply_queue_buffer(connection, frame);
    return FARO_OK;
}

faro_status push_answer_finalize(struct connection *connection, const struct wire_request *request,
                                 struct server_thread *thread)
{
    struct rpc rpc;
    TRY(decode(connection, request->body, RPC_FINALIZE, &rpc));
    return merger_finalize(connection->service->merger, &rpc, thread, queue_statuses,
                           &(struct statuses_request){connection, request->id});
}

faro_status push_answer_removal(struct connection *connection, const struct wire_request *request,
                                struct server_thread *thread)
{
    struct rpc rpc;
    TRY(decode(connection, request->body, RPC_REMOVE_MERGE, &rpc));
    return merger_remove(connection->service->merger, &rpc, thread);
}

static faro_status read_bitmaps(struct connection *connection, const struct wire_request *request,
                                const struct block_store *dirs, struct server_thread *thread,
                                struct connection_buffer *frame)
{
    struct file_cache *files = &connection->service->files;
    struct block_bytes bitmaps;
    int32_t chunks;
    thread->arrived_ns = connection->arrived_ns;
    TRY(merged_chunks_count(files, dirs, request->block, thread, &chunks));
    TRY(block_find(files, dirs, &request->block, thread, &bitmaps));
    faro_status status = bitmaps.size
                             ? connection_resize(connection, frame, META_HEAD_BYTES + bitmaps.size)
                             : fail(FARO_E_CORRUPT, "its meta file is empty");
    if (status == FARO_OK) {
        struct wire_writer out = {frame->data, frame->size, 0};
        wire_begin_frame(&out, WIRE_MERGED_META);
        wire_put_i64(&out, request->id);
        wire_put_i32(&out, chunks);
        wire_end_frame(&out, 0, bitmaps.size);
        status = open_file_read(bitmaps.file, frame->data + out.size, bitmaps.size, 0, thread);
    }
    block_bytes_release(&bitmaps);
    return status;
}

faro_status push_answer_bitmaps(struct connection *connection, const struct wire_request *request,
                                struct server_thread *thread)
{
    struct service *service = connection->service;
    struct block_store *dirs;
    struct connection_buffer frame = {0};
    TRY(push_check_enabled(service));
    TRY(session_check_app(&connection->session, request->body));
    TRY(merger_check_readable(service->merger, request->body, &request->block, 1, thread, &dirs));
    faro_status status = read_bitmaps(connection, request, dirs, thread, &frame);
    if (status == FARO_OK)
        reply_queue_buffer(connection, frame);
    else
        connection_free(connection, &frame);
    if (status != FARO_OK && status != DEFERRED)
        block_prefix_message(status, dirs, &request->block);
    block_store_release(dirs);
    return status;
}
