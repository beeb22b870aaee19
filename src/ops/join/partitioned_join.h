/* Joins two datasets that are partitioned alike on the join's key, without shuffling either. */
#ifndef OPS_JOIN_PARTITIONED_JOIN_H
#define OPS_JOIN_PARTITIONED_JOIN_H

#include "ops/join/hash_join.h"

/* Why the inputs cannot be joined so, or NULL if they can. */
const char *partitioned_join_obstacle(const struct join *join);

faro_status partitioned_join(struct join *join, struct hash_report *report);

#endif
