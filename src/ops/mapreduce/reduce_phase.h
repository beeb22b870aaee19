/* The second half of a MapReduce job: each partition goes through a reducer to its file. */
#ifndef OPS_MAPREDUCE_REDUCE_PHASE_H
#define OPS_MAPREDUCE_REDUCE_PHASE_H

#include "ops/mapreduce/state.h"

/* Takes the runs of mapreduce->groups or, in place, the partitions of the input. */
faro_status reduce_phase_run(struct mapreduce *mapreduce);

#endif
