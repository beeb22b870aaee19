/*
 * One pass over an input that holds every record of its keys: the whole input, or some partitions.
 * A pass is made by a team of workers, or by one worker while the others make their own.
 */
#ifndef OPS_REDUCE_PASS_H
#define OPS_REDUCE_PASS_H

#include "ops/reduce/row_writer.h"
#include "spill/runs.h"

/* What a reduce is asked for, and what its passes share. */
struct reduce {
    const char *by;
    struct aggregate_request requests[QUERY_COLUMNS_MAX];
    size_t request_count;
    bool sorted;

    /* Set by the operator. */
    struct job *job;
    struct sink *sink;
    struct query query;
    struct region preamble;
    const char *shuffle; /* "yes" or "no", and why */
    bool in_place;
    _Atomic uint64_t columns_met; /* as in struct partials */
    _Atomic uint64_t passed_on, bypassed;
};

/* An empty set of runs for the partials of one pass. */
struct runs pass_runs(const struct reduce *reduce);

/* The two halves of a team's pass. Nothing is written until the second. */
faro_status pass_combine(struct reduce *reduce, struct input *input, struct runs *runs);
faro_status pass_merge(struct reduce *reduce, struct runs *runs);

/* A whole pass by one worker, through a writer of pass_writer_bytes(). */
faro_status pass_alone(struct reduce *reduce, struct input *input, struct sink_writer *writer);
size_t pass_writer_bytes(const struct worker *worker);

#endif
