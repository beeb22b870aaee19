/*
 * The one spill path. A spill is a list of blocks, each a `struct records`.
 *
 * Blocks stay in memory for as long as the budget has no other use for it, and go to the local
 * dirs, checksummed and perhaps compressed, after that. Callers never see the difference.
 *
 * One worker at a time appends to a spill. It can be read, by one worker at a time, once the writer
 * has called spill_flush() or has ended. Reading takes the records out and releases their space.
 */
#ifndef SPILL_SPILL_H
#define SPILL_SPILL_H

#include "sort/entry.h"
#include "spill/block_list.h"
#include "spill/spill_load.h"

/* All zeroes is an empty spill. Reading changes only `blocks`. */
struct spill {
    bool to_disk;         /* set by the owner: never hold these blocks in memory */
    bool will_be_spliced; /* set by the owner: its own list then needs no pages */
    bool counted;         /* in the statistics */
    struct block_list blocks;
    uint64_t record_count;
    uint64_t bytes;            /* of the blocks, when loaded */
    size_t largest_load_bytes; /* the largest buffer that reading will need */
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

static inline bool spill_has_ended(const struct spill *spill)
{
    return !block_list_length(&spill->blocks);
}

/* Gives the next block's records, or none at the end. `buffer` grows as they need. */
faro_status spill_read(struct worker *worker, struct spill *spill, struct region *buffer,
                       struct records *records);
/*
 * The same in two steps, if the spill has not ended. Only the first needs the spill to itself.
 * If it succeeds, io_submit() starts the read early, and the second must follow.
 */
struct spill_reading {
    struct spill_load load;
    struct records large; /* a large record, which the first step reads whole */
};
faro_status spill_read_start(struct worker *worker, struct spill *spill, struct region *buffer,
                             struct spill_reading *reading);
faro_status spill_read_finish(struct worker *worker, const struct spill *spill,
                              struct spill_reading *reading, struct records *records);

/* A way to read `spill` that leaves it as it is. There may be many at once. Free it first. */
struct spill spill_view(const struct spill *spill);
/* Reads the block in the middle of a spill that has records, and leaves it as it is. */
faro_status spill_sample(struct worker *worker, const struct spill *spill, struct region *buffer,
                         struct records *records);

/* Counts the spill in the statistics if `block`, which was taken from it, has been on a disk. */
void spill_count(struct job *job, struct spill *spill, const struct spill_block *block);
void spill_free(struct job *job, struct spill *spill);

#endif
