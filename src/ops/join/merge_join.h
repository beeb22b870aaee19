/* The two ways to produce joined rows in key order. Both give the same bytes. */
#ifndef OPS_JOIN_MERGE_JOIN_H
#define OPS_JOIN_MERGE_JOIN_H

#include "ops/join/state.h"

/* The sort-merge join. Fragments have a row id of ROW_ID_SIDE_BYTES. */
faro_status merge_join(struct join *join);

/* Writes out the rows that a hash join has left in `results`, a set for each worker. */
faro_status merge_results(struct join *join, struct runs *results);

#endif
