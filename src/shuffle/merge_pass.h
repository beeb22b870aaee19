/* Between the two halves of the merge: merge_plan.c brings the runs down to what one pass takes. */
#ifndef SHUFFLE_MERGE_PASS_H
#define SHUFFLE_MERGE_PASS_H

#include "shuffle/merge.h"

/* Takes the runs out of `runs`. They are merge_fan_in() at most. */
faro_status merge_open_pass(struct runs *runs, unsigned workers, size_t memory_bytes,
                            struct merge **merge);

#endif
