/*
 * Bins: each partition's bytes collect apart until they make an lz4 block. Spark's blocks stand
 * alone, so compressing this early costs no ratio. It copies a record once, with no entry to sort,
 * and leaves only compressed bytes to hold and to spill.
 *
 * A bin is a chain of chunks from one pool, so skew wastes nothing. When the pool can grow no more,
 * bins are emptied in rotation, which finds each about twice as full as the average.
 */
#ifndef API_BINS_H
#define API_BINS_H

#include "codec/encoder.h"

#define BIN_BYTES (32 * KIB)
/* A block that did not compress, with its header and the end marker. */
#define BIN_ENCODED_BYTES (BIN_BYTES + 64)
#define BINS_LEAST_BYTES (16 * KIB)

/* Offsets in the pool. All zeroes is an empty bin. */
struct bin {
    uint32_t at, end; /* the room in the last chunk */
    uint32_t first, chunks;
};

/* Set the first two fields and zero the rest. */
struct bins {
    struct budget *budget;
    uint32_t count;

    struct region table, pool;
    struct encoder *encoder;
    uint32_t fresh;              /* where the pool has yet to be used */
    uint32_t spare, spare_count; /* a chain of chunks that were given back */
    uint32_t hand;               /* the last bin that bins_next_filled() gave */
};

/* A pool of this size is enough for every bin to fill. */
size_t bins_ample_bytes(uint32_t count);
/* The pool must have BINS_LEAST_BYTES before any of the calls below, and at most 1 GiB. */
faro_status bins_reserve(struct bins *bins, size_t pool_bytes);
/* Leaves them as new. */
void bins_free(struct bins *bins);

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

/* The usual case of bins_add(), in which all fits in the last chunk. */
static inline bool bins_add_quickly(struct bins *bins, uint32_t partition, struct bytes bytes)
{
    struct bin *bin = (struct bin *)bins->table.data + partition;
    if (bytes.size > bin->end - bin->at)
        return false;
    uint8_t *to = bins->pool.data + bin->at;
    bin->at += bytes.size;
    /* The processor cannot follow so many streams by itself. */
    __builtin_prefetch(to + bytes.size + 64, 1);
    __builtin_prefetch(to + bytes.size + 128, 1);
    copy_exactly(to, bytes);
    return true;
}

/* Returns the rest of `bytes`, if the bin fills or the pool runs out. */
struct bytes bins_add(struct bins *bins, uint32_t partition, struct bytes bytes);
size_t bins_size(const struct bins *bins, uint32_t partition);
/* The next bin in the rotation that is not empty. There must be one. */
uint32_t bins_next_filled(struct bins *bins);
/* Empties a bin into `out`, which holds BIN_ENCODED_BYTES. */
faro_status bins_encode(struct bins *bins, uint32_t partition, uint8_t *out, size_t *size);

static inline size_t bins_bytes(const struct bins *bins)
{
    return bins->table.size + bins->pool.size;
}

#endif
