/* The first half of a MapReduce job: from the input, through mappers and combiners, to runs. */
#ifndef OPS_MAPREDUCE_MAP_PHASE_H
#define OPS_MAPREDUCE_MAP_PHASE_H

#include "ops/mapreduce/state.h"

/* Adds the runs to mapreduce->groups. */
faro_status map_phase_run(struct mapreduce *mapreduce);

#endif
