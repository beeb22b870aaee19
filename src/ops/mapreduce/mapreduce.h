/*
 * The MapReduce operator: runs the user's mapper, combiner and reducer around a shuffle, as Hadoop
 * Streaming does. Each worker drives one command of each kind at a time. A dataset that is already
 * partitioned as asked goes straight to the reducers.
 */
#ifndef OPS_MAPREDUCE_MAPREDUCE_H
#define OPS_MAPREDUCE_MAPREDUCE_H

#include "ops/mapreduce/state.h"

extern const struct operator_methods mapreduce_operator;

/* With a mapper, keys are those of its lines, and can be bound before any input is opened. */
faro_status mapreduce_bind_keys(struct mapreduce *mapreduce);

#endif
