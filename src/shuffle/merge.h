/*
 * The one merge. It cuts the runs into slices of a few megabytes, by key range. Each worker takes
 * the next slice and puts it in order while the others do the same, so even a merge into a pipe
 * uses every core. Slices are numbered, for consumers that must keep their order.
 *
 *     merge_open(); in each worker { merge_next() until the slice is empty; slice_close() };
 *     merge_close()
 *
 * Equal keys may span slices, unless the runs fold. A block's space is released once it is read.
 */
#ifndef SHUFFLE_MERGE_H
#define SHUFFLE_MERGE_H

#include "shuffle/runs.h"

struct merge;

/* Starts as zeroes. Its records last until it is next passed to merge_next() or slice_close().
 * It stays with one worker, whose queue may be reading ahead for the merge until then. */
struct slice {
    struct selection records; /* empty only at the end */
    uint64_t ticket;          /* 0, 1, 2 ... in key order */

    struct merge *merge;
    struct region space; /* begins with the entries, which the holder may change */
    struct arena folded;
    struct cut *cut;
    struct loads *loads;
};

/*
 * Takes the runs out of `runs`, whose writers have flushed or ended, and first merges some of them
 * if they are too many for `memory_bytes`. Given a worker as `alone`, it does that there, and plans
 * for one slice at a time; given NULL, it uses the engine's workers.
 */
faro_status merge_open(struct runs *runs, struct worker *alone, size_t memory_bytes,
                       struct merge **merge);
/* After every slice_close(). Takes NULL. */
void merge_close(struct merge *merge);

/* How many runs of usual blocks one pass can take in `memory_bytes`. */
size_t merge_fan_in(const struct faro_engine *engine, size_t memory_bytes);

/* How many slices may be held at once: the number of workers to run. */
unsigned merge_workers(const struct merge *merge);
/* About how many bytes of values a slice holds at most, for sizing an output buffer. */
size_t merge_slice_bytes(const struct merge *merge);
/* The bytes that it will add to the engine's progress. */
uint64_t merge_total_bytes(const struct merge *merge);

faro_status merge_next(struct merge *merge, struct worker *worker, struct slice *slice);
void slice_close(struct slice *slice);

#endif
