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

/*
 * These two are for a set that is growing, at a time when no worker adds to it. Later runs follow
 * the last of `open_input`, or belong to a later input.
 */

/* Merges each stretch of short runs into one run, on the disks. */
faro_status merge_cached(struct runs *runs, uint64_t open_input);
/* Makes the earlier passes now, until no more than `runs_left` are left, if it can. */
faro_status merge_early(struct runs *runs, size_t runs_left, uint64_t open_input);

#endif
