/*
 * The one spill path. A spill is a list of blocks, each a `struct records`.
 *
 * Blocks stay in memory for as long as the budget has no other use for it, and go to the local
 * dirs, checksummed and perhaps compressed, after that. Callers never see the difference.
 *
 * One worker at a time appends to a spill. Its blocks can be loaded, by any workers and any number
 * of times, once the writer has called spill_flush() or has ended.
 */
#ifndef SPILL_SPILL_H
#define SPILL_SPILL_H

#include "runtime/worker.h"
#include "sort/entry.h"

/* All zeroes is an empty spill. */
struct spill {
    bool to_disk; /* set by the owner: never hold these blocks in memory */
    struct spill_block *blocks;
    size_t block_count, block_capacity;
    uint64_t record_count;
    uint64_t bytes;            /* of the blocks, when loaded */
    size_t largest_load_bytes; /* the largest buffer that a load will need */
    _Atomic bool counted;      /* in the statistics */
};

/* Copies the selected records, with their keys. A NULL `entries` selects all of parts[0]. */
faro_status spill_append(struct worker *worker, struct spill *spill,
                         const struct selection *selection);
/*
 * Copies a selection in partition order. Each partition's values become as few records as blocks
 * allow, cut anywhere, keyed by the partition as a big-endian 32-bit number. Merging those is
 * concatenating segments.
 */
faro_status spill_append_segments(struct worker *worker, struct spill *spill,
                                  const struct selection *selection);
/* Moves the blocks of `tail` to the end of `spill`. */
faro_status spill_splice(struct job *job, struct spill *spill, struct spill *tail);
faro_status spill_flush(struct worker *worker);

/* A buffer of this size loads any block but one that holds a single, larger record. */
size_t spill_load_bytes(const struct job *job);
size_t spill_block_load_bytes(const struct spill *spill, size_t block);

/* A block on its way into `buffer`, which grows if it must and stays the caller's. */
struct spill_load {
    const struct spill_block *block;
    struct region *buffer;
    struct io_op op;
};

/* Queues the read; io_submit() starts it early. Every load that starts must be finished. */
faro_status spill_load_start(struct worker *worker, const struct spill *spill, size_t block,
                             struct region *buffer, struct spill_load *load);
faro_status spill_load_finish(struct worker *worker, struct spill_load *load,
                              struct records *records);
/* Both at once. */
faro_status spill_load(struct worker *worker, const struct spill *spill, size_t block,
                       struct region *buffer, struct records *records);

/* Gives up one block's space, for good. Different blocks may be dropped from different threads. */
void spill_drop(struct job *job, struct spill *spill, size_t block);
void spill_free(struct job *job, struct spill *spill);

#endif
