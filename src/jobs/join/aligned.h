/* Joins two datasets that are partitioned alike on the join's key, without shuffling either. */
#ifndef JOBS_JOIN_ALIGNED_H
#define JOBS_JOIN_ALIGNED_H

#include "jobs/join/hash.h"

/* Why the inputs cannot be joined so, or NULL if they can. */
const char *aligned_obstacle(const struct join *join);

faro_status aligned_join(struct join *join, struct hash_report *report);

#endif
