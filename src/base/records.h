/*
 * Records in memory. An input batch, a spill block and a merge's input all have this one shape:
 * the values lie back to back, and so do the keys, each with a table of offsets.
 *
 * A value is the record as it is stored, with its newline or length prefix. A key is encoded so
 * that it compares with memcmp. SLACK_BYTES after the last value and the last key are readable.
 */
#ifndef BASE_RECORDS_H
#define BASE_RECORDS_H

#include "base/memory.h"

#define RECORDS_BITS 26
#define RECORDS_MAX ((uint32_t)1 << RECORDS_BITS)
/* A record's offsets, for its value and its key. */
#define RECORD_OFFSET_BYTES (2 * sizeof(uint32_t))
/* With a record of the greatest size in front of such a batch, offsets still fit in 32 bits. */
#define BATCH_BYTES_MAX GIB
/* A batch of this size, with its entries, is sorted and gathered within the last-level cache. */
#define CACHED_BATCH_BYTES (12 * MIB)

struct records {
    const uint8_t *values;
    const uint32_t *value_at; /* count + 1 offsets into `values`; the first need not be 0 */
    const uint8_t *keys;
    const uint32_t *key_at; /* likewise, or NULL when every key is empty */
    uint32_t count;
};

static inline struct bytes records_value(const struct records *records, size_t ordinal)
{
    const uint32_t *at = records->value_at + ordinal;
    return (struct bytes){records->values + at[0], at[1] - at[0]};
}

static inline struct bytes records_key(const struct records *records, size_t ordinal)
{
    if (!records->key_at)
        return (struct bytes){records->values, 0};
    const uint32_t *at = records->key_at + ordinal;
    return (struct bytes){records->keys + at[0], at[1] - at[0]};
}

/* A view of the ordinals from `begin` up to `end`. */
static inline struct records records_range(const struct records *all, uint32_t begin, uint32_t end)
{
    return (struct records){all->values, all->value_at + begin, all->keys,
                            all->key_at ? all->key_at + begin : NULL, end - begin};
}

/* The bytes of all values and keys. */
static inline size_t records_bytes(const struct records *records)
{
    size_t bytes = records->value_at[records->count] - records->value_at[0];
    return records->key_at ? bytes + records->key_at[records->count] - records->key_at[0] : bytes;
}

/* A record's number: which input, and which record in it, both from 0. */
struct position {
    uint64_t input;
    uint64_t record;
};

static inline bool position_before(struct position a, struct position b)
{
    return a.input != b.input ? a.input < b.input : a.record < b.record;
}

#endif
