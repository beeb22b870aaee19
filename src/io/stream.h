/*
 * Writes a file that has no other writer, from front to back, in buffers of one size. One stream
 * serves many files in turn, and keeps its buffers. Files that workers share are written by
 * sink/append_writer.h instead.
 *
 *     open, { begin, { room + advance | write }, end }, close
 */
#ifndef IO_STREAM_H
#define IO_STREAM_H

#include "io/write_ring.h"

#define STREAM_BUFFERS 4

struct stream {
    struct write_ring ring;
    struct ring_write *current;
    size_t buffer_bytes;
    size_t filled;

    int fd;
    const char *name;
    bool direct;
    uint64_t offset;    /* of the current buffer in the file */
    uint64_t allocated; /* how far the file has been preallocated */

    /* Optional: sees each buffer just before it is written; all but a file's last are full. */
    faro_status (*observe)(void *context, struct bytes bytes);
    void *context;
};

/* Takes STREAM_BUFFERS times `buffer_bytes`, a multiple of IO_ALIGN, from the budget. */
faro_status stream_open(struct stream *stream, struct io_queue *queue, struct budget *budget,
                        size_t buffer_bytes);
/* Waits for writes in flight and drops the rest. Takes a zeroed stream. */
void stream_close(struct stream *stream);

/*
 * Starts at `offset` in `fd`, which stays the caller's, as does `name`. With `direct`, and an
 * aligned offset, the page cache is bypassed where the file system allows.
 */
void stream_begin(struct stream *stream, int fd, const char *name, uint64_t offset, bool direct);
/* Returns when every byte is in the file. */
faro_status stream_end(struct stream *stream);

/* The free part of the current buffer: never empty, and followed by SLACK_BYTES. */
static inline uint8_t *stream_room(const struct stream *stream, size_t *size)
{
    *size = stream->buffer_bytes - stream->filled;
    return stream->current->buffer.data + stream->filled;
}

faro_status stream_advance(struct stream *stream, size_t size);
faro_status stream_write(struct stream *stream, const void *data, size_t size);

static inline uint64_t stream_offset(const struct stream *stream)
{
    return stream->offset + stream->filled;
}

#endif
