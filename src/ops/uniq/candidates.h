/*
 * The read phase. It drops records that it can tell will not be kept, and makes runs of the rest.
 */
#ifndef OPS_UNIQ_CANDIDATES_H
#define OPS_UNIQ_CANDIDATES_H

#include "ops/operator.h"
#include "spill/runs.h"

/* `runs` starts as zeroes. Each has the position and the count of its whole batch. */
faro_status candidates_read(const struct operation *operation, struct runs *runs);

#endif
