/* The two ways to rows in key order. Both give the same bytes. */
#ifndef JOBS_JOIN_SORTED_H
#define JOBS_JOIN_SORTED_H

#include "jobs/join/state.h"

/* The sort-merge join. Shares have a stamp of STAMP_SIDE_BYTES. */
faro_status merge_join(struct join *join);

/* Writes out the rows that a hash join has left in `results`. */
faro_status merge_results(struct join *join, struct runs *results);

#endif
