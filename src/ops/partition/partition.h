/*
 * The partition operator: every record goes to one of a dataset's partitions.
 *
 * A batch is assigned its partitions, and is put in their order. If that gives segments long enough
 * to read well, the batch is written straight out: as a map output, or onto the ends of the plain
 * files. Otherwise it is deferred as a run, and the runs are merged into longer segments.
 */
#ifndef OPS_PARTITION_PARTITION_H
#define OPS_PARTITION_PARTITION_H

#include "ops/partition/state.h"

extern const struct operator_methods partition_operator;

/* Whether it would gain from an input that numbers its records (`sequential`). */
bool partition_could_append(const struct operation *operation);

#endif
