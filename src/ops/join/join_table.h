/*
 * The hash table of one partition: filled by one worker, then probed by any number.
 *
 * Rows lie back to back, and open-addressed slots lead to the latest row of each key. A row links
 * to the one before it with the same key, so a hot key lengthens nobody else's search. A lookup
 * costs two cache misses, which probe_rows() overlaps with the work on other keys.
 *
 *     slot   | matched:1 | tag: the bits that the offset leaves | offset of the row, or 0 |
 *     row    | link:32 | key size:8 | value size:8 | key | value |
 *
 * Where either size needs more than a byte, the key's reads ROW_LONG and both follow as 32 bits.
 */
#ifndef OPS_JOIN_JOIN_TABLE_H
#define OPS_JOIN_JOIN_TABLE_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/records.h"

#define TABLE_BYTES_MAX GIB /* so that an offset leaves room in its slot */

#define ROW_HEAD_BYTES 6
#define ROW_LONG 255
#define SLOT_MATCHED ((uint32_t)1 << 31)

/* All zeroes is no table. */
struct join_table {
    _Atomic uint32_t *slots;
    uint8_t *rows;
    uint32_t slot_count;
    uint32_t offset_mask;
    uint32_t used_bytes;
    uint32_t prefetch_bytes; /* about those of a usual row */
};

struct table_row {
    struct bytes key, value;
    uint32_t link;
};

/* The top bits choose the partition, and the others are the table's. */
static inline uint64_t join_hash(struct bytes key, uint64_t salt)
{
    return XXH3_64bits_withSeed(key.data, key.size, salt);
}

static inline uint32_t hash_partition(uint64_t hash, uint32_t partitions)
{
    return (hash >> 32) * partitions >> 32;
}

static inline size_t table_row_bytes(size_t key_size, size_t value_size)
{
    size_t head = MAX(key_size, value_size) < ROW_LONG ? ROW_HEAD_BYTES : ROW_HEAD_BYTES + 8;
    return head + key_size + value_size;
}

/* The memory for `count` rows whose table_row_bytes() add up to `row_bytes`. */
uint64_t join_table_bytes(uint64_t count, uint64_t row_bytes);
/* `memory` is join_table_bytes() long, TABLE_BYTES_MAX at most, and stays the caller's. */
void join_table_init(struct join_table *table, uint8_t *memory, uint64_t count, uint64_t row_bytes);
void join_table_add(struct join_table *table, const struct records *rows, uint64_t salt);

/* The offset of the first of a slot's rows, or 0. */
static inline uint32_t table_first(const struct join_table *table, const _Atomic uint32_t *slot)
{
    return atomic_load_explicit(slot, memory_order_relaxed) & table->offset_mask;
}

static inline struct table_row table_row(const struct join_table *table, uint32_t offset)
{
    const uint8_t *head = table->rows + offset, *key = head + ROW_HEAD_BYTES;
    size_t key_size = head[4], value_size = head[5];
    if (UNLIKELY(key_size == ROW_LONG)) {
        key_size = load_le32(key);
        value_size = load_le32(key + 4);
        key += 8;
    }
    return (struct table_row){{key, key_size}, {key + key_size, value_size}, load_le32(head)};
}

/* Marks are read only once the probing workers have ended, which orders them. */
static inline bool slot_is_matched(const _Atomic uint32_t *slot)
{
    return atomic_load_explicit(slot, memory_order_relaxed) & SLOT_MATCHED;
}

/* Writes only the first time, so that a hot key's cache line stays shared. */
static inline void slot_mark_matched(_Atomic uint32_t *slot)
{
    uint32_t word = atomic_load_explicit(slot, memory_order_relaxed);
    if (!(word & SLOT_MATCHED))
        atomic_store_explicit(slot, word | SLOT_MATCHED, memory_order_relaxed);
}

#endif
