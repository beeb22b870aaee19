/*
 * One worker's counts of the keys that it has met. They let it drop a record unsorted, when it has
 * seen enough earlier ones. It forgets them all when memory is full, which only drops fewer.
 */
#ifndef OPS_UNIQ_SEEN_KEYS_H
#define OPS_UNIQ_SEEN_KEYS_H

#include "sort/hash_table.h"

#define SEEN_COUNT_BITS 24
#define SEEN_KEEP_MAX ((1U << SEEN_COUNT_BITS) - 1)

/* Set the first group and zero the rest. */
struct seen_keys {
    struct budget *budget;
    size_t memory_bytes;
    uint32_t keep;

    struct table table;
    uint64_t bypass_left; /* records that are let through without a look, as keys seldom repeat */
};

/*
 * Lists in `ordinals` the records of a batch that might be among the first `keep` of their keys.
 * Empty keys all are. Batches that begin in one `operand` must come in order.
 */
faro_status seen_keys_filter(struct seen_keys *seen, const struct records *batch, uint64_t operand,
                             uint32_t *ordinals, uint32_t *count);
void seen_keys_free(struct seen_keys *seen);

#endif
