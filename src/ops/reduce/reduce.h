/*
 * The reduce operator: one row for each key, with its aggregates.
 *
 *     input -> partials --> combiner --> sorted runs --> merge --> rows
 *              (key, state) a table for  folded          folded
 *                           each worker
 *
 * Each record becomes a partial aggregate at once, and every later stage only merges partials, in
 * whatever order they come. All merging is exact and commutative, so the results never depend on
 * that order. A dataset that is partitioned on the key goes through this a few partitions at a
 * time, and those that fit in a table go from there straight to rows.
 *
 * Distinct counts and quantiles need all of a group's values. Those take the same path as tallies
 * (tally.h), which always go through the merge.
 */
#ifndef OPS_REDUCE_REDUCE_H
#define OPS_REDUCE_REDUCE_H

#include "ops/operator.h"
#include "ops/reduce/pass.h"

extern const struct operator_methods reduce_operator;

#endif
