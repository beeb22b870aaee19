#include "io/stream.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/file.h"

/* Direct writes that extend a file run one at a time, so its size is set this far ahead. */
#define PREALLOCATE_BYTES (32 * MIB)

faro_status stream_open(struct stream *stream, struct io_queue *queue, struct budget *budget,
                        size_t buffer_bytes)
{
    *stream = (struct stream){.queue = queue, .buffer_bytes = buffer_bytes};
    /* A page between the buffers keeps one's slack out of the next, which may be in flight. */
    size_t stride = buffer_bytes + IO_ALIGN;
    TRY(region_reserve(&stream->memory, budget, STREAM_BUFFERS * stride - SLACK_BYTES));
    for (unsigned i = 0; i < STREAM_BUFFERS; i++)
        stream->ops[i] = (struct io_op){.write = true, .data = stream->memory.data + i * stride};
    return FARO_OK;
}

static faro_status finish(struct stream *stream, struct io_op *op)
{
    int error = io_finish(stream->queue, op);
    op->error = 0;
    return error ? fail_system(error, "cannot write %s", stream->name) : FARO_OK;
}

void stream_close(struct stream *stream)
{
    for (unsigned i = 0; i < STREAM_BUFFERS; i++)
        io_finish(stream->queue, &stream->ops[i]);
    region_free(&stream->memory);
}

void stream_begin(struct stream *stream, int fd, const char *name, uint64_t offset, bool direct)
{
    stream->fd = fd;
    stream->name = name;
    stream->offset = stream->allocated = offset;
    stream->filled = 0;
    stream->direct = direct && offset % IO_ALIGN == 0 && file_set_direct(fd, true);
}

/* Writes the first `size` bytes of the current buffer, and moves on to the next. */
static faro_status send_buffer(struct stream *stream, size_t size)
{
    struct io_op *op = &stream->ops[stream->current];
    if (stream->observe)
        TRY(stream->observe(stream->context, (struct bytes){op->data, stream->filled}));
    op->fd = stream->fd;
    op->direct = stream->direct;
    op->size = size;
    op->offset = stream->offset;
    io_start(stream->queue, op);
    stream->offset += stream->filled;
    stream->filled = 0;
    stream->current = (stream->current + 1) % STREAM_BUFFERS;
    return finish(stream, &stream->ops[stream->current]);
}

faro_status stream_advance(struct stream *stream, size_t size)
{
    stream->filled += size;
    if (stream->filled < stream->buffer_bytes)
        return FARO_OK;
    if (stream->direct && stream_offset(stream) > stream->allocated) {
        /* Only a matter of speed: if there is truly no room, the write says so. */
        fallocate(stream->fd, 0, (off_t)stream->offset, PREALLOCATE_BYTES);
        stream->allocated = stream->offset + PREALLOCATE_BYTES;
    }
    return send_buffer(stream, stream->filled);
}

faro_status stream_write(struct stream *stream, const void *data, size_t size)
{
    for (const uint8_t *from = data; size;) {
        size_t room;
        uint8_t *to = stream_room(stream, &room);
        room = MIN(room, size);
        memcpy(to, from, room);
        from += room;
        size -= room;
        TRY(stream_advance(stream, room));
    }
    return FARO_OK;
}

faro_status stream_end(struct stream *stream)
{
    faro_status status = FARO_OK;
    if (stream->filled)
        status = send_buffer(stream, round_up(stream->filled, stream->direct ? IO_ALIGN : 1));
    for (unsigned i = 0; i < STREAM_BUFFERS; i++) {
        faro_status finished = finish(stream, &stream->ops[i]);
        status = finished ? finished : status;
    }
    if (stream->direct) {
        file_set_direct(stream->fd, false);
        if (!status && ftruncate(stream->fd, (off_t)stream->offset) != 0)
            status = fail_errno("cannot write %s", stream->name);
    }
    return status;
}
