/*
 * Partitions a batch by copying each record straight to its segment. That reads the batch in order
 * and needs no entries, so it beats sorting and gathering short records, for a second copy of them.
 */
#ifndef SORT_SCATTER_H
#define SORT_SCATTER_H

#include "base/records.h"

/* The size of the `space` below. It must be under 4 GiB. */
size_t segments_space_bytes(const struct records *batch, uint32_t partition_count);
/* Stable. partitions[i] is record i's. */
void segments_scatter(const struct records *batch, const uint32_t *partitions,
                      uint32_t partition_count, void *space);
struct bytes segments_get(const void *space, uint32_t partition);
uint32_t segments_records(const void *space, uint32_t partition);

#endif
