/* A stable, most-significant-digit radix sort of entries on 64-bit prefixes. */
#ifndef SORT_RADIX_H
#define SORT_RADIX_H

#include "base/bytes.h"

struct prefixed {
    uint64_t prefix;
    uint64_t entry;
};

/* `varying` has the bits in which any two prefixes differ. `spare` is as long as `items`. */
void radix_sort(struct prefixed *items, struct prefixed *spare, size_t count, uint64_t varying);

#endif
