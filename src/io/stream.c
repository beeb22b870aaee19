#include "io/stream.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/file.h"

/* Direct writes that extend a file run one at a time, so its size is set this far ahead. */
#define PREALLOCATE_BYTES (32 * MIB)

static faro_status check_write(void *context, struct ring_write *write, bool dropped)
{
    const struct stream *stream = context;
    if (!write->op.error || dropped)
        return FARO_OK;
    return fail_system(write->op.error, "cannot write %s", stream->name);
}

faro_status stream_open(struct stream *stream, struct io_queue *queue, struct budget *budget,
                        size_t buffer_bytes)
{
    *stream = (struct stream){
        .ring = {.queue = queue, .count = STREAM_BUFFERS, .ended = check_write, .context = stream},
        .buffer_bytes = buffer_bytes};
    for (unsigned i = 0; i < STREAM_BUFFERS; i++)
        TRY(region_reserve(&stream->ring.writes[i].buffer, budget, buffer_bytes));
    return write_ring_take(&stream->ring, &stream->current);
}

void stream_close(struct stream *stream)
{
    write_ring_close(&stream->ring);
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
    uint8_t *data = stream->current->buffer.data;
    if (stream->observe)
        TRY(stream->observe(stream->context, (struct bytes){data, stream->filled}));
    stream->current->op = (struct io_op){.write = true,
                                         .direct = stream->direct,
                                         .fd = stream->fd,
                                         .data = data,
                                         .size = size,
                                         .offset = stream->offset};
    io_start(stream->ring.queue, &stream->current->op);
    stream->offset += stream->filled;
    stream->filled = 0;
    return write_ring_take(&stream->ring, &stream->current);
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
    status = status ?: write_ring_drain(&stream->ring);
    if (stream->direct) {
        file_set_direct(stream->fd, false);
        if (!status && ftruncate(stream->fd, (off_t)stream->offset) != 0)
            status = fail_errno("cannot write %s", stream->name);
    }
    return status;
}
