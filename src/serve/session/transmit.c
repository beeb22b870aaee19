#include "serve/session/transmit.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>

#include "base/machine.h"
#include "base/text.h"
#include "serve/session/reply.h"

/* Up to this size, read() and send() cost less than sendfile(): see perf/transfer.c. */
#define SMALL_BLOCK_BYTES (16 * KIB)
#define SENDFILE_BYTES MIB
#define ENCRYPTED_READ_BYTES (128 * KIB)

/* Where a reply lies in the buffer. Its block is there too if it is small. */
struct reply_span {
    size_t begin, body, end;
};

struct reply_batch {
    struct wire_writer out;
    unsigned count;
    struct reply_span spans[CONNECTION_REPLIES];
    unsigned read_count;
    struct resident_read reads[CONNECTION_REPLIES];
    uint8_t reply_of_read[CONNECTION_REPLIES];
};

static bool is_large(const struct reply *reply)
{
    return reply->bytes.size > SMALL_BLOCK_BYTES;
}

static void put_head(struct wire_writer *out, const struct reply *reply)
{
    struct bytes text = {reply->text.data, reply->text.size};
    if (!reply->store) {
        wire_put_bytes(out, text);
    } else if (reply->is_stream) {
        size_t start = wire_begin_frame(out, WIRE_STREAM_RESPONSE);
        wire_put_str(out, text);
        wire_put_i64(out, reply->bytes.size);
        wire_end_frame(out, start, 0);
    } else {
        size_t start = wire_begin_frame(out, WIRE_CHUNK_SUCCESS);
        wire_put_i64(out, reply->stream);
        wire_put_i32(out, reply->chunk);
        wire_end_frame(out, start, reply->bytes.size);
    }
}

static size_t head_bytes(const struct reply *reply)
{
    struct wire_writer measure = {0};
    put_head(&measure, reply);
    return measure.size;
}

static faro_status find_bytes(struct connection *connection, struct reply *reply,
                              struct server_thread *thread)
{
    if (!reply->store || reply->bytes.found)
        return FARO_OK;
    thread->arrived_ns = reply->arrived_ns;
    TRY(block_find(&connection->service->files, reply->store, &reply->block, thread,
                   &reply->bytes));
    if (!reply->is_stream && reply->bytes.size > WIRE_FRAME_BYTES_MAX - WIRE_CHUNK_HEAD_BYTES) {
        message_set(0,
                    "%s is too large for a chunk; lower spark.network.maxRemoteBlockSizeFetchToMem",
                    size_text(reply->bytes.size).text);
        block_bytes_release(&reply->bytes);
        return FARO_E_LIMIT;
    }
    return FARO_OK;
}

/* A reply that fails or is deferred ends the batch. Its status is returned if it is the first. */
static faro_status lay_out(struct connection *connection, struct server_thread *thread,
                           struct reply_batch *batch)
{
    struct wire_writer *out = &batch->out;
    while (batch->count < connection->reply_count) {
        struct reply *reply = connection_reply(connection, batch->count);
        faro_status status = find_bytes(connection, reply, thread);
        if (status != FARO_OK)
            return batch->count ? FARO_OK : status;
        struct reply_span span = {.begin = out->size};
        put_head(out, reply);
        span.body = out->size;
        span.end = out->size += is_large(reply) ? 0 : reply->bytes.size;
        if (span.end > out->capacity)
            break;
        if (span.end > span.body) {
            batch->reply_of_read[batch->read_count] = batch->count;
            batch->reads[batch->read_count++] =
                (struct resident_read){reply->bytes.file->fd, out->data + span.body,
                                       reply->bytes.size, reply->bytes.offset, false};
        }
        batch->spans[batch->count++] = span;
        if (is_large(reply))
            break;
    }
    return FARO_OK;
}

static struct open_file *file_of_read(struct connection *connection,
                                      const struct reply_batch *batch, unsigned read)
{
    return connection_reply(connection, batch->reply_of_read[read])->bytes.file;
}

/* Reads the small blocks. Failures are treated as in lay_out(). */
static faro_status fill(struct connection *connection, struct server_thread *thread,
                        struct reply_batch *batch)
{
    poller_read(thread->poller, batch->reads, batch->read_count);
    /* Start all the disk's reads before waiting for the first. */
    for (unsigned i = 0; thread->pool && i < batch->read_count; i++) {
        const struct resident_read *read = &batch->reads[i];
        if (!read->done && root_may_block(file_of_read(connection, batch, i)->root, thread))
            posix_fadvise(read->fd, read->offset, read->size, POSIX_FADV_WILLNEED);
    }
    for (unsigned i = 0; i < batch->read_count; i++) {
        const struct resident_read *read = &batch->reads[i];
        if (read->done)
            continue;
        faro_status status = open_file_read(file_of_read(connection, batch, i), read->data,
                                            read->size, read->offset, thread);
        if (status != FARO_OK) {
            batch->count = batch->reply_of_read[i];
            return batch->count ? FARO_OK : status;
        }
    }
    return FARO_OK;
}

static void note_progress(struct connection *connection)
{
    connection->active_ns = machine_now_ns();
    connection->stalled_turns = 0;
}

static enum next_step after_socket_error(void)
{
    return errno == EAGAIN || errno == EINTR ? NEXT_WRITABLE : NEXT_CLOSE;
}

/* A large block would otherwise end in a short packet of its own. The turn's end uncorks. */
static void cork(struct connection *connection)
{
    if (!connection->corked && connection->reply_count > 1)
        connection->corked = setsockopt(connection->transport.fd, IPPROTO_TCP, TCP_CORK, &(int){1},
                                        sizeof(int)) == 0;
}

static enum next_step send_batch(struct connection *connection, const struct reply_batch *batch)
{
    size_t from = connection->sent_bytes, end = batch->spans[batch->count - 1].end;
    bool more = is_large(connection_reply(connection, batch->count - 1));
    if (more)
        cork(connection);
    ssize_t size = transport_send(&connection->transport, batch->out.data + from, end - from,
                                  more ? MSG_MORE : 0);
    if (size < 0)
        return after_socket_error();
    note_progress(connection);

    size_t reached = from + size;
    for (const struct reply_span *span = batch->spans; span < batch->spans + batch->count; span++) {
        connection->counts[METRIC_SENT_BYTES] +=
            CLAMP(reached, span->body, span->end) - CLAMP(from, span->body, span->end);
        if (reached < span->end || is_large(connection_reply(connection, 0))) {
            connection->sent_bytes = reached - span->begin;
            break;
        }
        connection_pop_reply(connection);
    }
    return reached < end ? NEXT_WRITABLE : NEXT_NOTHING;
}

/*
 * Once a reply has begun, closing is the only way to say that it failed. We also close when out of
 * resources, because Spark retries after a lost connection, but not after a failure reply.
 */
static enum next_step fail_first(struct connection *connection, faro_status status)
{
    struct reply *reply = connection_reply(connection, 0);
    block_prefix_message(status, reply->store, &reply->block);
    if (connection->sent_bytes || status == OUT_OF_RESOURCES ||
        reply_fail_block(connection, reply) != FARO_OK)
        return connection_refuse(connection);
    return NEXT_NOTHING;
}

/* Accounts for a send of `wanted` bytes from offset `done` of a large block. It gave `size`. */
static enum next_step advance_large(struct connection *connection, uint64_t done, size_t wanted,
                                    ssize_t size)
{
    if (size < 0)
        return after_socket_error();
    note_progress(connection);
    connection->sent_bytes += size;
    connection->counts[METRIC_SENT_BYTES] += size;
    if (done + size == connection_reply(connection, 0)->bytes.size)
        connection_pop_reply(connection);
    return (size_t)size < wanted ? NEXT_WRITABLE : NEXT_NOTHING;
}

static enum next_step send_large_encrypted(struct connection *connection,
                                           struct server_thread *thread, uint64_t done)
{
    struct block_bytes *bytes = &connection_reply(connection, 0)->bytes;
    size_t wanted = MIN(bytes->size - done, ENCRYPTED_READ_BYTES);
    faro_status status =
        open_file_read(bytes->file, thread->buffer.data, wanted, bytes->offset + done, thread);
    if (status != FARO_OK)
        return status == DEFERRED ? NEXT_POOL : fail_first(connection, status);
    return advance_large(connection, done, wanted,
                         transport_send(&connection->transport, thread->buffer.data, wanted, 0));
}

static enum next_step send_large_clear(struct connection *connection, struct server_thread *thread,
                                       uint64_t done)
{
    struct reply *reply = connection_reply(connection, 0);
    struct open_file *file = reply->bytes.file;
    off_t offset = reply->bytes.offset + done;
    size_t wanted = MIN(reply->bytes.size - done, SENDFILE_BYTES);
    reply->cold = reply->cold || !open_file_is_resident(file, offset, wanted);
    if (reply->cold && !root_may_block(file->root, thread)) {
        defer_to_pool(thread, &file->root->pool);
        return NEXT_POOL;
    }
    ssize_t size = sendfile(connection->transport.fd, file->fd, &offset, wanted);
    if (size == 0)
        return fail_first(connection, fail(FARO_E_CORRUPT, "its file ends too soon"));
    if (size < 0 && errno == EIO)
        return fail_first(connection, fail_errno("cannot read its file"));
    connection->counts[METRIC_ZERO_COPY_BYTES] += MAX(size, 0);
    return advance_large(connection, done, wanted, size);
}

static enum next_step send_small(struct connection *connection, struct server_thread *thread)
{
    struct reply_batch batch;
    batch.out = (struct wire_writer){thread->buffer.data, THREAD_BUFFER_BYTES, 0};
    batch.count = batch.read_count = 0;
    faro_status status = lay_out(connection, thread, &batch) ?: fill(connection, thread, &batch);
    enum next_step next = NEXT_POOL;
    if (status == FARO_OK)
        next = send_batch(connection, &batch);
    else if (status != DEFERRED)
        next = fail_first(connection, status);
    /* Only a reply that is partly sent keeps its file open. */
    for (unsigned i = !!connection->sent_bytes; i < connection->reply_count; i++)
        block_bytes_release(&connection_reply(connection, i)->bytes);
    return next;
}

static bool is_past_head(struct connection *connection)
{
    const struct reply *first = connection_reply(connection, 0);
    return connection->reply_count && is_large(first) &&
           connection->sent_bytes >= head_bytes(first);
}

enum next_step transmit(struct connection *connection, struct server_thread *thread)
{
    if (transport_flush(&connection->transport) != 0)
        return after_socket_error();
    if (!connection->reply_count)
        return NEXT_NOTHING;
    enum next_step next = is_past_head(connection) ? NEXT_NOTHING : send_small(connection, thread);
    if (next != NEXT_NOTHING || !is_past_head(connection))
        return next;
    uint64_t done = connection->sent_bytes - head_bytes(connection_reply(connection, 0));
    return transport_is_clear(&connection->transport)
               ? send_large_clear(connection, thread, done)
               : send_large_encrypted(connection, thread, done);
}
