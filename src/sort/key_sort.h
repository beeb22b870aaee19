/* Stable sorting by key. The kernels allocate nothing and make no system calls. */
#ifndef SORT_KEY_SORT_H
#define SORT_KEY_SORT_H

#include "sort/order.h"

/* Bytes of working space for each record. */
#define KEY_SORT_BYTES 32

/* With `mark_ties`, it is set in each entry that ties with the one before. */
#define ENTRY_TIES ((uint64_t)1 << 63)

/* Each returns the entries in order, at the start of `space`. Presorted input costs one look. */
uint64_t *key_sort(const struct order *order, const struct records *batch, bool mark_ties,
                   void *space);
/* Each part is in order already, and ties go to the earlier part. */
uint64_t *key_merge(const struct order *order, const struct records *parts, size_t part_count,
                    bool mark_ties, void *space);

#endif
