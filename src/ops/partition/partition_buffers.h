/*
 * Each partition's bytes collect apart until they make an lz4 or snappy block. These stand
 * alone, so compressing this early costs no ratio. It copies a record once, with no entry to sort,
 * and leaves only compressed bytes to hold and to spill.
 *
 * A buffer is a chain of chunks from one pool, so skew wastes nothing. When the pool can grow no
 * more, buffers are emptied in rotation, which finds each about twice as full as the average.
 */
#ifndef OPS_PARTITION_PARTITION_BUFFERS_H
#define OPS_PARTITION_PARTITION_BUFFERS_H

#include "codec/encoder.h"

#define BUFFERED_BLOCK_BYTES (32 * KIB)
/* Not less than a block's encoder_bound(), with either codec. */
#define ENCODED_BLOCK_BYTES (BUFFERED_BLOCK_BYTES / 6 * 7 + 128)
#define POOL_LEAST_BYTES (16 * KIB)

/* Offsets in the pool. All zeroes is an empty buffer. */
struct partition_buffer {
    uint32_t at, end; /* the room in the last chunk */
    uint32_t first, chunks;
};

/* Set the first three fields and zero the rest. */
struct partition_buffers {
    struct budget *budget;
    uint32_t count;
    enum codec codec;

    struct region table, pool;
    struct encoder *encoder;
    uint32_t fresh;              /* where the pool has yet to be used */
    uint32_t spare, spare_count; /* a chain of chunks that were given back */
    uint32_t last_emptied;       /* the last buffer that partition_buffers_next_filled() gave */
};

/* A pool of this size is enough for every buffer to fill. */
size_t partition_buffers_ample_bytes(uint32_t count);
/* The pool must have POOL_LEAST_BYTES before any of the calls below, and at most 1 GiB. */
faro_status partition_buffers_reserve(struct partition_buffers *buffers, size_t pool_bytes);
/* Leaves them as new. */
void partition_buffers_free(struct partition_buffers *buffers);

/* The caller's bytes have no slack, so short ones go as two copies that overlap. */
static inline void copy_exactly(uint8_t *to, struct bytes from)
{
    if (from.size >= 16 && from.size <= 32) {
        memcpy(to, from.data, 16);
        memcpy(to + from.size - 16, from.data + from.size - 16, 16);
    } else {
        memcpy(to, from.data, from.size);
    }
}

/* The usual case of partition_buffers_add(), in which all fits in the last chunk. */
static inline bool partition_buffers_add_quickly(struct partition_buffers *buffers,
                                                 uint32_t partition, struct bytes bytes)
{
    struct partition_buffer *buffer = (struct partition_buffer *)buffers->table.data + partition;
    if (bytes.size > buffer->end - buffer->at)
        return false;
    uint8_t *to = buffers->pool.data + buffer->at;
    buffer->at += bytes.size;
    /* The processor cannot follow so many streams by itself. */
    __builtin_prefetch(to + bytes.size + 64, 1);
    __builtin_prefetch(to + bytes.size + 128, 1);
    copy_exactly(to, bytes);
    return true;
}

/* Returns the rest of `bytes`, if the buffer fills or the pool runs out. */
struct bytes partition_buffers_add(struct partition_buffers *buffers, uint32_t partition,
                                   struct bytes bytes);
size_t partition_buffers_size(const struct partition_buffers *buffers, uint32_t partition);
/* The next buffer in the rotation that is not empty. There must be one. */
uint32_t partition_buffers_next_filled(struct partition_buffers *buffers);
/* Empties a buffer into `out`, which holds ENCODED_BLOCK_BYTES. */
faro_status partition_buffers_encode(struct partition_buffers *buffers, uint32_t partition,
                                     uint8_t *out, size_t *size);

static inline size_t partition_buffers_bytes(const struct partition_buffers *buffers)
{
    return buffers->table.size + buffers->pool.size;
}

#endif
