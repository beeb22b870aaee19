/*
 * Writes appends, which a sink has given their offsets, to that sink's files. The writes run in the
 * background until write_ring_drain(). One thread uses it at a time; write_ring_close() frees it.
 */
#ifndef SINK_APPEND_WRITER_H
#define SINK_APPEND_WRITER_H

#include "io/write_ring.h"
#include "sink/sink.h"
#include "sort/entry.h"

/* A direct write of this size keeps a disk busy. */
#define DIRECT_WRITE_BYTES MIB

struct append_writer {
    struct sink *sink;
    size_t write_bytes; /* the size of a buffer: a multiple of IO_ALIGN */
    struct write_ring ring;
};

/* `depth` is how many writes may be in flight. It takes no memory yet. */
void append_writer_init(struct append_writer *writer, struct sink *sink, struct io_queue *queue,
                        unsigned depth, size_t write_bytes);

/*
 * Copies the append's `data`, or the values of `records` unless that is NULL, to the ring's buffers
 * and writes them. For direct I/O, the last partial block is left to the sink.
 */
faro_status append_write_copy(struct append_writer *writer, const struct append *append,
                              const struct selection *records);

/* These two save the copy, and are not for direct I/O. `data` must last until the drain. */
faro_status append_write_borrowed(struct append_writer *writer, const struct append *append,
                                  const uint8_t *data);
/* Takes over `buffer`, which starts with the bytes, and leaves a free one in its place. */
faro_status append_write_buffer(struct append_writer *writer, const struct append *append,
                                struct region *buffer);

#endif
