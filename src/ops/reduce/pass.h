/*
 * One pass over an input that holds every record of its keys: the whole input, or some partitions.
 * A pass is made by a team of workers, or by one worker while the others make their own.
 */
#ifndef OPS_REDUCE_PASS_H
#define OPS_REDUCE_PASS_H

#include "ops/reduce/combiner.h"
#include "ops/reduce/row_writer.h"
#include "spill/runs.h"

/* What a reduce is asked for, and what its passes share. */
struct reduce {
    struct query_request request;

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

/* A team's pass. Starts as zeroes. */
struct team_pass {
    struct reduce *reduce;
    struct runs runs;
    unsigned workers;
    /* One for each worker. Those that never had to pass anything on stay open. */
    struct combiner *combiners;
    uint64_t salt[2];          /* of all their tables */
    _Atomic bool has_ended;    /* a worker has met the end of the input, and may keep its table */
    _Atomic size_t next_range; /* of hashes, when the tables are joined */
    size_t range_count;
};

/* Its two halves. Nothing is written until the second. */
faro_status pass_combine(struct team_pass *pass, struct reduce *reduce, struct input *input);
faro_status pass_write(struct team_pass *pass);
/* Also after a failure. */
void pass_close(struct team_pass *pass);

/* A whole pass by one worker, through a writer of pass_writer_bytes(). */
faro_status pass_alone(struct reduce *reduce, struct input *input, struct sink_writer *writer);
size_t pass_writer_bytes(const struct worker *worker);

#endif
