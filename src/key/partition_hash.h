/* The partition of a key. docs/specifications.md promises this function for good. */
#ifndef KEY_PARTITION_HASH_H
#define KEY_PARTITION_HASH_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bytes.h"

/* `earlier` is the hash of the columns before; for the first it is 0, which gives plain XXH3. */
static inline uint64_t partition_hash(struct bytes column, uint64_t earlier)
{
    return XXH3_64bits_withSeed(column.data, column.size, earlier);
}

/*
 * `hash` modulo `partitions`, without a division. With `reciprocal` = UINT64_MAX / partitions, the
 * quotient's estimate is at most one too low.
 */
static ALWAYS_INLINE uint32_t partition_of_hash(uint64_t hash, uint32_t partitions,
                                                uint64_t reciprocal)
{
    uint64_t rest = hash - (uint64_t)((unsigned __int128)hash * reciprocal >> 64) * partitions;
    return MIN(rest, rest - partitions);
}

static inline uint32_t partition_of_key(struct bytes key, uint32_t partitions)
{
    return partition_hash(key, 0) % partitions;
}

#endif
