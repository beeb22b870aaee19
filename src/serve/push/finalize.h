/* Completes the files of a shuffle that takes no more blocks, and describes them to the driver. */
#ifndef SERVE_PUSH_FINALIZE_H
#define SERVE_PUSH_FINALIZE_H

#include "serve/push/partition.h"

/*
 * The partitions must have been flushed; *pending counts their unfinished writes. Waits for disks.
 * A partition whose files cannot be completed is marked as failed, and its files are removed.
 */
void partitions_finalize(struct partition_memory *memory, const struct block_store *dirs,
                         struct merge_id id, struct merged_partition *first, const size_t *pending);

/* Writes an RPC_MERGE_STATUSES of the first `most` complete partitions. Returns how many it has. */
uint32_t merge_statuses_put(struct wire_writer *out, struct merge_id id,
                            const struct merged_partition *first, uint32_t most);

#endif
