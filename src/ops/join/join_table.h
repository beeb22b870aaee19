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

#define CACHE_LINE_BYTES 64
/*
 * Keys whose prefetches are issued together. A prefetch stalls the core during a TLB miss, so only
 * adjacent ones overlap. With more than about 20 in flight, the processor drops the rest.
 */
#define PREFETCH_BURST ((size_t)8)
/* Searches start at a multiple of this, so a bucket fills from its front. */
#define BUCKET_SLOTS 4

/*
 * The steps of a search in a join table, inline, so that a loop can overlap those of several keys:
 *
 *     home_slot(); first_candidate(); seek_key()
 */

static ALWAYS_INLINE _Atomic uint32_t *home_slot(const struct join_table *table, uint64_t hash)
{
    return table->slots + ((hash & UINT32_MAX) * table->slot_count >> 32 & -BUCKET_SLOTS);
}

static ALWAYS_INLINE _Atomic uint32_t *next_slot(const struct join_table *table,
                                                 _Atomic uint32_t *slot)
{
    return slot + 1 == table->slots + table->slot_count ? table->slots : slot + 1;
}

static ALWAYS_INLINE uint32_t tag_mask(const struct join_table *table)
{
    return ~table->offset_mask & ~SLOT_MATCHED;
}

static ALWAYS_INLINE uint32_t tag_of(const struct join_table *table, uint64_t hash)
{
    return (hash >> 24) & tag_mask(table);
}

/* The first slot from `slot` on that is empty or has the hash's tag. */
static ALWAYS_INLINE _Atomic uint32_t *seek_tag(const struct join_table *table,
                                                _Atomic uint32_t *slot, uint64_t hash)
{
    for (uint32_t tag = tag_of(table, hash);; slot = next_slot(table, slot)) {
        uint32_t word = atomic_load_explicit(slot, memory_order_relaxed);
        if ((word & tag_mask(table)) == tag || !word)
            return slot;
    }
}

/* seek_tag() from the home slot. Where in its bucket a key lies is found without a branch. */
static ALWAYS_INLINE _Atomic uint32_t *first_candidate(const struct join_table *table,
                                                       _Atomic uint32_t *bucket, uint64_t hash)
{
    uint32_t tag = tag_of(table, hash), found = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < BUCKET_SLOTS; i++) {
        uint32_t word = atomic_load_explicit(&bucket[i], memory_order_relaxed);
        found |= (uint32_t)(((word & tag_mask(table)) == tag) | !word) << i;
    }
    return LIKELY(found) ? bucket + __builtin_ctz(found)
                         : seek_tag(table, next_slot(table, bucket + BUCKET_SLOTS - 1), hash);
}

/* bytes_equal(), without a call for short keys. Both are followed by slack. */
static ALWAYS_INLINE bool keys_equal(struct bytes a, struct bytes b)
{
    if (a.size != b.size)
        return false;
    if (a.size - 1 < 8)
        return (load_le64(a.data) ^ load_le64(b.data)) << (64 - 8 * a.size) == 0;
    if (a.size - 1 < 16)
        return load_le64(a.data) == load_le64(b.data) &&
               load_le64(a.data + a.size - 8) == load_le64(b.data + a.size - 8);
    return bytes_equal(a, b);
}

/* Goes on from a result of seek_tag() to the key's slot, or to the empty one that it would get. */
static ALWAYS_INLINE _Atomic uint32_t *
seek_key(const struct join_table *table, _Atomic uint32_t *slot, uint64_t hash, struct bytes key)
{
    for (;; slot = seek_tag(table, next_slot(table, slot), hash)) {
        uint32_t offset = table_first(table, slot);
        if (!offset || LIKELY(keys_equal(table_row(table, offset).key, key)))
            return slot;
    }
}

#endif
