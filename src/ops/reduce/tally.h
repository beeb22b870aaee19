/*
 * Tallies, for the aggregates that need all of a group's values: distinct counts and quantiles.
 *
 * A *series* is one column's values in one encoding, and a *tally* says how often a group has one
 * value of it. That is a count by a longer key, so tallies are combined, spilled and merged as any
 * partials are, and a group of any size comes out of the merge with its values in order.
 *
 *     key      | the group's key | series:8 | the value | the size of the group's key |
 *     value    | varint: the count, left out when it is 1 |
 *
 * The size is one byte, or else 32 bits and then TALLY_LONG_GROUP. The group's own partial has such
 * a key too, of series 0 and with no value, so that it comes first.
 */
#ifndef OPS_REDUCE_TALLY_H
#define OPS_REDUCE_TALLY_H

#include "base/record_buffer.h"
#include "base/varint.h"

#define TALLY_LONG_GROUP 255
/* The most that a key has beside the group's and the value. */
#define TALLY_EXTRA_BYTES (2 + sizeof(uint32_t))

static inline size_t tally_extra_bytes(size_t group_size)
{
    return group_size < TALLY_LONG_GROUP ? 2 : TALLY_EXTRA_BYTES;
}

/* Begins a record's key. Sets *at to where a value of up to `size` bytes goes. */
static ALWAYS_INLINE faro_status tally_begin(struct record_buffer *out, struct bytes group,
                                             unsigned series, size_t size, uint8_t **at)
{
    TRY(record_buffer_make_room(out, group.size + size + TALLY_EXTRA_BYTES, out->partial_bytes));
    uint8_t *key = out->keys.data + out->key_bytes;
    if (group.size)
        copy_loosely(key, group.data, group.size);
    key[group.size] = series;
    *at = key + group.size + 1;
    return FARO_OK;
}

/* Writes the last part of a key, and returns its end. */
static inline uint8_t *tally_end_key(uint8_t *at, size_t group_size)
{
    if (UNLIKELY(group_size >= TALLY_LONG_GROUP)) {
        store_le32(at, group_size);
        at += sizeof(uint32_t);
    }
    *at = MIN(group_size, TALLY_LONG_GROUP);
    return at + 1;
}

/* Makes a record of that key, whose value has ended at `at`, and of the buffer's partial value. */
static ALWAYS_INLINE void tally_end(struct record_buffer *out, struct bytes group, uint8_t *at)
{
    size_t key_size = tally_end_key(at, group.size) - out->keys.data - out->key_bytes;
    record_buffer_commit(out, key_size, out->partial_bytes);
    out->partial_bytes = 0;
}

/* The group's key. The series follows it, and then the value. */
static inline struct bytes tally_group(struct bytes key)
{
    const uint8_t *last = key.data + key.size - 1;
    return (struct bytes){
        key.data, LIKELY(*last < TALLY_LONG_GROUP) ? *last : load_le32(last - sizeof(uint32_t))};
}

/* No branch depends on whether a small count is there. */
static inline uint64_t tally_count(struct bytes value)
{
    if (UNLIKELY(value.size > 1))
        return varint_take(&value.data);
    return (*value.data & -value.size) + 1 - value.size;
}

#endif
