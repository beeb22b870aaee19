/*
 * One pass over an input that holds every record of its keys: the whole input, or some partitions.
 * A pass is made by a team of workers, or by one worker while the others make their own.
 */
#ifndef JOBS_REDUCE_PASS_H
#define JOBS_REDUCE_PASS_H

#include "jobs/reduce/rows.h"
#include "shuffle/runs.h"

/* What the passes of one job share. */
struct passes {
    struct faro_engine *engine;
    const struct query *query;
    struct output *output;
    bool sorted;

    /* Totals. */
    _Atomic uint64_t columns_met; /* as in struct partials */
    _Atomic uint64_t passed_on, bypassed;
};

/* An empty set of runs for the partials of one pass. */
struct runs pass_runs(const struct passes *passes);

/* The two halves of a team's pass. Nothing is written until the second. */
faro_status pass_combine(struct passes *passes, struct input *input, struct runs *runs);
faro_status pass_merge(struct passes *passes, struct runs *runs);

/* The `piece_bytes` for rows that come in no order. */
size_t pass_port_bytes(const struct worker *worker);
/* A whole pass by one worker, through a port of pass_port_bytes(). */
faro_status pass_alone(struct passes *passes, struct worker *worker, struct input *input,
                       struct rows *rows);

#endif
