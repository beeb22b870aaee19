/* A stable radix sort of entries on the partition bits in use. */
#ifndef SORT_PARTITION_SORT_H
#define SORT_PARTITION_SORT_H

#include "sort/entry.h"

/* `spare` is as long as `entries`. Returns whichever of the two holds the result. */
uint64_t *partition_sort(uint64_t *entries, uint64_t *spare, size_t count, uint32_t partitions);

/*
 * Puts a batch in partition order, where partitions[i] is record i's. `space` takes the entries,
 * and `partitions` may lie in its second half.
 */
#define PARTITION_SORT_BYTES (2 * sizeof(uint64_t))
struct selection partition_batch(const struct records *batch, const uint32_t *partitions,
                                 void *space);

/* In sorted entries, the end of the partition that `begin` is in. */
size_t partition_end(const struct selection *sorted, size_t begin);

/* Runs keep a record's partition as the first bytes of its key, big-endian. */
#define PARTITION_PREFIX_BYTES 4

/* Copies each record's partition from there into its entry, which is changed in place. */
void entries_set_partitions(const struct selection *selection);

#endif
