/*
 * One pass of the merge. It cuts the runs into slices of a few megabytes, by key range. Each worker
 * takes the next slice and puts it in order while the others do the same, so even a merge into a
 * pipe uses every core. Slices are numbered, for consumers that must keep their order.
 *
 * Equal keys may span slices, unless the runs fold. A block's space is released once it is read.
 */
#ifndef MERGE_MERGE_PASS_H
#define MERGE_MERGE_PASS_H

#include "spill/runs.h"

struct merge;

/* Starts as zeroes. It stays with one worker, whose queue may be reading ahead for the merge. */
struct slice {
    struct selection records; /* empty only at the end; they last until the next slice */
    uint64_t ticket;          /* 0, 1, 2 ... in key order */

    struct merge *merge;
    struct region space; /* KEY_SORT_BYTES a record, the entries first; the holder may change it */
    struct record_buffer folded;
    struct slice_work *work;
};

/* Whether a merge can leave a large record in its spill until that record's turn comes. */
static inline bool merge_can_defer_large(const struct runs *runs)
{
    return !runs->fold.enabled && !runs->order.compare;
}

/*
 * Takes the runs out of `runs`. They are runs_fan_in() at most. It defers large records if the
 * largest of each run together need more than `oversize_bytes`.
 */
faro_status merge_open_pass(struct runs *runs, unsigned workers, size_t memory_bytes,
                            size_t oversize_bytes, struct merge **merge);
/* After every worker is done with it. Takes NULL. */
void merge_close(struct merge *merge);

/* How many slices may be held at once: the number of workers to run. */
unsigned merge_workers(const struct merge *merge);
/* About how many bytes of values a slice holds at most, for sizing an output buffer. */
size_t merge_slice_bytes(const struct merge *merge);
/* The bytes that it will add to the job's progress. */
uint64_t merge_total_bytes(const struct merge *merge);

typedef faro_status slice_fn(void *context, struct worker *worker, const struct slice *slice);

/* One worker's part of the merge: shows `visit` one slice after another, until none is left. */
faro_status merge_each_slice(struct merge *merge, struct worker *worker, slice_fn *visit,
                             void *context);

/* The same a step at a time, for a reader that its caller drives. */
faro_status merge_next(struct merge *merge, struct worker *worker, struct slice *slice);
void slice_close(struct slice *slice);

#endif
