/*
 * Range bounds, from a sample of the keys.
 *
 * The sample is the records whose numbers have the lowest hashes, so it is the same however the
 * input is cut into batches.
 *
 *     any threads { ranges_sample() }; ranges_choose_bounds(); any threads { ranges_find() }
 */
#ifndef OPS_PARTITION_RANGES_H
#define OPS_PARTITION_RANGES_H

#include <pthread.h>

#include "base/pack.h"
#include "base/record_buffer.h"

/* The sample has this many keys, so there can be no more ranges. */
#define RANGE_SAMPLE_KEYS 65536

/* Set `budget` and zero the rest. */
struct ranges {
    struct budget *budget;

    pthread_mutex_t mutex;
    struct region heap, keys; /* the sample: its highest hash on top, and a slot for each key */
    uint32_t sampled;
    _Atomic uint64_t unsampled_hashes; /* how many of the highest can no longer get in */

    struct record_buffer bounds; /* as its values: ascending and distinct */
    struct region prefixes;      /* eight bytes of each bound, after those that all of them share */
    size_t shared_bytes;
};

faro_status ranges_sample(struct ranges *ranges, const struct records *keyed,
                          struct position first);
faro_status ranges_choose_bounds(struct ranges *ranges, uint32_t count);
/* Restoring the bounds takes the place of ranges_sample() and ranges_choose_bounds(). */
void ranges_save(const struct ranges *ranges, struct packer *packer);
faro_status ranges_restore(struct ranges *ranges, struct unpacker *unpacker);
/* Sets partitions[i] to the number of bounds that key i has reached. */
void ranges_find(const struct ranges *ranges, const struct records *keyed, uint32_t *partitions);
void ranges_free(struct ranges *ranges);

#endif
