/*
 * The steps of a search in a join table, inline, so that a loop can overlap those of several keys:
 *
 *     home_slot(); first_candidate(); seek_key()
 */
#ifndef OPS_JOIN_TABLE_SEARCH_H
#define OPS_JOIN_TABLE_SEARCH_H

#include "ops/join/join_table.h"

#define CACHE_LINE_BYTES 64
/*
 * Keys whose prefetches are issued together. A prefetch holds up the core until its page is found,
 * so only close neighbours overlap. But with more than about 20 under way, the rest are dropped.
 */
#define PREFETCH_BURST ((size_t)8)
#define BUCKET_SLOTS                                                                               \
    4 /* searches start at a multiple of this, so a bucket fills from its front                    \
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
