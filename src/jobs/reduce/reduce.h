/*
 * The reduce job: one row for each key, with its aggregates.
 *
 *     feed --> partials --> combiner --> sorted runs --> merge --> rows
 *              (key, state) a table for  folded          folded
 *                           each worker
 *
 * Each record becomes a partial aggregate at once, and every later stage only merges partials, in
 * whatever order they come. All merging is exact and commutative, so the results never depend on
 * that order. A dataset that is partitioned on the key goes through this a few partitions at a
 * time, and those that fit in a table go from there straight to rows.
 */
#ifndef JOBS_REDUCE_REDUCE_H
#define JOBS_REDUCE_REDUCE_H

#include "jobs/reduce/query.h"

struct reduce_options {
    const char *const *operands;
    size_t operand_count;
    struct input_options input;
    struct request requests[QUERY_COLUMNS_MAX];
    size_t request_count;
    bool sorted;
    const char *output_path; /* NULL is standard output */
    bool sync;
};

/* For the caller to read. */
struct reduce {
    const struct reduce_options *options;
    struct input *input;
    struct query query;
    bool in_place;
    const char *shuffle; /* "yes" or "no", and why */

    /* Private: what `input` was opened with. */
    struct input_options input_options;
    const char *column_lists[QUERY_COLUMNS_MAX];
};

/* Opens the input and makes the plan. `options` must last; close `reduce` even after a failure. */
faro_status reduce_open(struct reduce *reduce, struct faro_engine *engine,
                        const struct reduce_options *options);
faro_status reduce_run(struct reduce *reduce);
void reduce_close(struct reduce *reduce);

#endif
