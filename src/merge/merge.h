/*
 * Merges any number of runs. If they are more than one pass can take, as few neighbouring runs as
 * will do are merged first.
 *
 *     merge_open(); in each worker { merge_each_slice() }; merge_close()
 */
#ifndef MERGE_MERGE_H
#define MERGE_MERGE_H

#include "merge/merge_pass.h"

/*
 * Takes the runs out of `runs`, whose writers have flushed or ended. Given a worker as `alone`, it
 * makes the earlier passes there, and plans for one slice at a time. Given NULL, it uses the job's
 * workers.
 */
faro_status merge_open(struct runs *runs, struct worker *alone, size_t memory_bytes,
                       struct merge **merge);

/* A whole merge on one worker. */
faro_status merge_alone(struct runs *runs, struct worker *worker, size_t memory_bytes,
                        slice_fn *visit, void *context);

/* What follows is for a set that is growing, at a time when no worker adds to it. */

/* The first operand from `from` on that may give more runs. */
struct open_operands {
    uint64_t (*first)(const void *context, uint64_t from);
    const void *context;
};

/* Merges each stretch of short runs into one run, on the disks. */
faro_status merge_cached(struct runs *runs, struct open_operands open);
/* Makes the earlier passes now, until no more than `runs_left` are left, if it can. */
faro_status merge_early(struct runs *runs, size_t runs_left, struct open_operands open);
/* The same on one worker, for a set of its own in which ties do not matter. */
faro_status merge_early_alone(struct runs *runs, struct worker *worker, size_t memory_bytes,
                              size_t runs_left);

#endif
