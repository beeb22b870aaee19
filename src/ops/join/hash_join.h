/*
 * The hash joins. Broadcast and shuffle are the two ends of one method, a *round*:
 *
 *  1. Partition whichever side seems the smaller, until one ends. That is the build side.
 *  2. Make tables of as many of its partitions as fit in memory.
 *  3. Stream the other side past them. Rows whose partition has no table are partitioned too.
 *  4. Join the pairs of partitions that remain, one to a worker. A pair that is too large for that,
 *     or is too great a part of the work, gets a round of its own, with all workers and a new salt.
 *
 * With every table in memory this is a broadcast join, and with none a shuffled one. So nothing is
 * decided from an estimate, and a side that is a little too large costs only a little.
 *
 * No salt splits a single key. So an inner round gives one key, a sample of its build side, a
 * partition to itself, which needs no table (a cross join). So the recursion ends.
 */
#ifndef OPS_JOIN_HASH_JOIN_H
#define OPS_JOIN_HASH_JOIN_H

#include "ops/join/state.h"

/* What the rounds did. Starts as zeroes, and adds up over calls. */
struct hash_report {
    enum join_side build;                /* of the last outer round */
    uint64_t partitions, shuffled;       /* of the outer rounds; the shuffled ones had no table */
    uint64_t inner_rounds, crossed_keys; /* the latter went to cross_join() */
};

/* `strategy` is not STRATEGY_MERGE. Names the phases if `inputs` are the join's own. */
faro_status hash_join(struct join *join, struct input *const inputs[2], enum join_strategy strategy,
                      struct hash_report *report);

#endif
