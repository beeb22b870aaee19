/*
 * Keeps the first records of each key, whole and in input order.
 *
 *     read      each batch becomes a run of the records that might be printed    candidates.h
 *     compare   a merge brings each key's records together, and chooses          choose.h
 *     write     each run is read again, and its chosen records put in order      marked_runs.h
 *
 * So a record is spilled once and read twice. A long key is spilled as its hash, and made again
 * from the record whenever another has the same hash.
 *
 * The last phase needs runs that fit in memory, and a bit for each record. Where an input is too
 * large for either, the chosen records are sorted by their positions instead.
 */
#ifndef OPS_UNIQ_UNIQ_H
#define OPS_UNIQ_UNIQ_H

#include "ops/operator.h"
#include "ops/uniq/settings.h"

/* Its state is a struct uniq. */
extern const struct operator_methods uniq_operator;

#endif
