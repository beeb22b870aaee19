/*
 * What the parts of a join share. Only `empty_keys` changes while workers run.
 *
 *     row_reader         a side's rows, from its input (through render) or from a spill
 *     hash_join          broadcast and shuffled hash joins, from round and probe
 *     partitioned_join   datasets that are partitioned alike, a few partitions at a time
 *     merge_join         the sort-merge join, and the ordering of a hash join's rows
 *     emit               puts the two sides' parts together as output rows
 */
#ifndef OPS_JOIN_STATE_H
#define OPS_JOIN_STATE_H

#include "ops/join/row_layout.h"
#include "sink/sink.h"
#include "spill/runs.h"

/* How a hash join divides the engine's working memory. */
struct join_memory {
    /* For each worker. Rows that may be spilled come in larger batches and pieces. */
    size_t batch_bytes, piece_bytes, spilling_bytes, writer_bytes, results_bytes;
    size_t result_runs; /* the most that it lists */
    size_t table_bytes; /* for all of them */
};

struct join {
    struct join_options options;
    struct job *job;
    struct join_key keys[2];
    struct row_layout layout;
    unsigned workers;
    struct join_memory memory;

    bool pairs;       /* a match gives a row of both sides */
    bool alone[2][2]; /* [side][has a match]: whether such a row is output by itself */

    uint64_t members_met[2]; /* by side: a bit for each JSON key column that some record has had */

    _Atomic uint64_t *empty_keys; /* by side: how many rows have had one */

    struct sink *sink;
    struct runs *results; /* by worker: where rows go to be sorted, in place of the sink; or NULL */
};

/* What reading both sides adds to the progress, or 0 if unknown. */
static inline uint64_t join_stored_bytes(const struct join *join)
{
    uint64_t left = join->options.inputs[SIDE_LEFT]->stored_bytes;
    uint64_t right = join->options.inputs[SIDE_RIGHT]->stored_bytes;
    return left && right ? left + right : 0;
}

/* For a side that has been read to its end. */
static inline faro_status join_check_members(const struct join *join, enum join_side side)
{
    return join_key_check_met(&join->keys[side], join->options.inputs[side],
                              join->members_met[side]);
}

/* The most that the tables of a forced broadcast may take. */
static inline size_t hash_broadcast_bytes(const struct join *join)
{
    /* A tiny budget is not firm, and should not refuse a side that is smaller still. */
    return MAX(join->memory.table_bytes, MIN(join->job->engine->memory_bytes, 16 * MIB));
}

#endif
