#include "serve/transmit.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>

#include "base/machine.h"
#include "base/text.h"
#include "serve/answer.h"

/* Up to here, two copies cost less than the calls that avoid them: see perf/transfer.c. */
#define SMALL_BLOCK_BYTES (16 * KIB)
#define SENDFILE_BYTES MIB

/* Where a reply lies in the buffer. Its block is there too if it is small. */
struct piece {
    size_t begin, body, end;
};

struct batch {
    struct wire_writer out;
    unsigned count;
    struct piece pieces[CONNECTION_REPLIES];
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
    if (!reply->source) {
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
                              struct runner *runner)
{
    if (!reply->source || reply->bytes.found)
        return FARO_OK;
    runner->asked_ns = reply->asked_ns;
    TRY(block_find(&connection->service->files, reply->source, &reply->block, runner,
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

/* A reply that has trouble ends the batch. Its trouble is returned if it is the first. */
static faro_status lay_out(struct connection *connection, struct runner *runner,
                           struct batch *batch)
{
    struct wire_writer *out = &batch->out;
    while (batch->count < connection->reply_count) {
        struct reply *reply = connection_reply(connection, batch->count);
        faro_status status = find_bytes(connection, reply, runner);
        if (status != FARO_OK)
            return batch->count ? FARO_OK : status;
        struct piece piece = {.begin = out->size};
        put_head(out, reply);
        piece.body = out->size;
        piece.end = out->size += is_large(reply) ? 0 : reply->bytes.size;
        if (piece.end > out->capacity)
            break;
        if (piece.end > piece.body) {
            batch->reply_of_read[batch->read_count] = batch->count;
            batch->reads[batch->read_count++] =
                (struct resident_read){reply->bytes.file->fd, out->data + piece.body,
                                       reply->bytes.size, reply->bytes.offset, false};
        }
        batch->pieces[batch->count++] = piece;
        if (is_large(reply))
            break;
    }
    return FARO_OK;
}

static struct open_file *file_of_read(struct connection *connection, const struct batch *batch,
                                      unsigned read)
{
    return connection_reply(connection, batch->reply_of_read[read])->bytes.file;
}

/* Reads the small blocks. Trouble is treated as in lay_out(). */
static faro_status fill(struct connection *connection, struct runner *runner, struct batch *batch)
{
    poller_read(runner->poller, batch->reads, batch->read_count);
    /* The disk gets all of its reads before we wait for the first. */
    for (unsigned i = 0; runner->lane && i < batch->read_count; i++) {
        const struct resident_read *read = &batch->reads[i];
        if (!read->done && root_may_wait(file_of_read(connection, batch, i)->root, runner))
            posix_fadvise(read->fd, read->offset, read->size, POSIX_FADV_WILLNEED);
    }
    for (unsigned i = 0; i < batch->read_count; i++) {
        const struct resident_read *read = &batch->reads[i];
        if (read->done)
            continue;
        faro_status status = open_file_read(file_of_read(connection, batch, i), read->data,
                                            read->size, read->offset, runner);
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
    connection->vain_turns = 0;
}

static enum next after_socket_error(void)
{
    return errno == EAGAIN || errno == EINTR ? NEXT_WRITABLE : NEXT_CLOSE;
}

/* A large block would otherwise end in a short packet of its own. The turn's end uncorks. */
static void cork(struct connection *connection)
{
    if (!connection->corked && connection->reply_count > 1)
        connection->corked =
            setsockopt(connection->fd, IPPROTO_TCP, TCP_CORK, &(int){1}, sizeof(int)) == 0;
}

static enum next send_batch(struct connection *connection, const struct batch *batch)
{
    size_t from = connection->sent_bytes, end = batch->pieces[batch->count - 1].end;
    bool more = is_large(connection_reply(connection, batch->count - 1));
    if (more)
        cork(connection);
    ssize_t size = send(connection->fd, batch->out.data + from, end - from,
                        MSG_NOSIGNAL | (more ? MSG_MORE : 0));
    if (size < 0)
        return after_socket_error();
    note_progress(connection);

    size_t reached = from + size;
    for (const struct piece *piece = batch->pieces; piece < batch->pieces + batch->count; piece++) {
        connection->counts[METRIC_SENT_BYTES] +=
            CLAMP(reached, piece->body, piece->end) - CLAMP(from, piece->body, piece->end);
        if (reached < piece->end || is_large(connection_reply(connection, 0))) {
            connection->sent_bytes = reached - piece->begin;
            break;
        }
        connection_pop_reply(connection);
    }
    return reached < end ? NEXT_WRITABLE : NEXT_NOTHING;
}

/*
 * Once a reply has begun, closing is the only way to say that it failed. It also suits a shortage
 * that may pass: Spark retries after a lost connection, but not after a failure reply.
 */
static enum next fail_first(struct connection *connection, faro_status status)
{
    struct reply *reply = connection_reply(connection, 0);
    block_blame(status, reply->source, &reply->block);
    if (connection->sent_bytes || status == SHORTAGE ||
        answer_block_failure(connection, reply) != FARO_OK)
        return connection_refuse(connection);
    return NEXT_NOTHING;
}

static enum next send_large(struct connection *connection, struct runner *runner, uint64_t done)
{
    struct reply *reply = connection_reply(connection, 0);
    struct open_file *file = reply->bytes.file;
    off_t offset = reply->bytes.offset + done;
    size_t wanted = MIN(reply->bytes.size - done, SENDFILE_BYTES);
    reply->cold = reply->cold || !open_file_is_resident(file, offset, wanted);
    if (reply->cold && !root_may_wait(file->root, runner)) {
        runner_defer(runner, &file->root->lane);
        return NEXT_LANE;
    }
    ssize_t size = sendfile(connection->fd, file->fd, &offset, wanted);
    if (size == 0)
        return fail_first(connection, fail(FARO_E_CORRUPT, "its file ends too soon"));
    if (size < 0 && errno == EIO)
        return fail_first(connection, fail_errno("cannot read its file"));
    if (size < 0)
        return after_socket_error();
    note_progress(connection);
    connection->sent_bytes += size;
    connection->counts[METRIC_SENT_BYTES] += size;
    connection->counts[METRIC_ZERO_COPY_BYTES] += size;
    if (done + size == reply->bytes.size)
        connection_pop_reply(connection);
    return (size_t)size < wanted ? NEXT_WRITABLE : NEXT_NOTHING;
}

static enum next send_small(struct connection *connection, struct runner *runner)
{
    struct batch batch;
    batch.out = (struct wire_writer){runner->buffer.data, RUNNER_BUFFER_BYTES, 0};
    batch.count = batch.read_count = 0;
    faro_status status = lay_out(connection, runner, &batch) ?: fill(connection, runner, &batch);
    enum next next = NEXT_LANE;
    if (status == FARO_OK)
        next = send_batch(connection, &batch);
    else if (status != DEFERRED)
        next = fail_first(connection, status);
    /* Only a reply that has begun is bound to its file. */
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

enum next transmit(struct connection *connection, struct runner *runner)
{
    enum next next = is_past_head(connection) ? NEXT_NOTHING : send_small(connection, runner);
    if (next != NEXT_NOTHING || !is_past_head(connection))
        return next;
    return send_large(connection, runner,
                      connection->sent_bytes - head_bytes(connection_reply(connection, 0)));
}
