/*
 * What the parts of a join share. Only `empty_keys` counts while workers run.
 *
 *     source    a side's rows, from its input (through render) or from a spill
 *     hash      broadcast and shuffled hash joins, from table, scatter, probe and cross
 *     aligned   datasets that are partitioned alike, a few partitions at a time
 *     sorted    the sort-merge join, and the ordering of a hash join's rows
 *     emit      puts shares together as output rows
 */
#ifndef JOBS_JOIN_STATE_H
#define JOBS_JOIN_STATE_H

#include "jobs/join/shape.h"
#include "shuffle/runs.h"

/* How a hash join divides the engine's working memory. */
struct join_memory {
    size_t feed_bytes, piece_bytes, scatter_bytes, port_bytes, results_bytes; /* for each worker */
    size_t table_bytes;                                                       /* for all of them */
};

struct join {
    struct faro_engine *engine;
    struct join_options options;
    struct join_key keys[2];
    struct shape shape;
    unsigned workers;
    struct join_memory memory;

    bool pairs;       /* a match gives a row of both sides */
    bool alone[2][2]; /* by side, then by whether it has a match: a row comes out by itself */

    uint64_t members_met[2]; /* by side: a bit for each JSON key column that some record has had */

    _Atomic uint64_t *empty_keys; /* by side: how many rows have had one */

    struct output *output;
    bool top_written;
    struct runs *results; /* where rows go in place of the output, to be sorted; or NULL */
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

/* Writes the header, once. It waits until rows are due, so that a refusal leaves no output. */
static inline faro_status join_write_top(struct join *join)
{
    if (join->top_written || join->results)
        return FARO_OK;
    join->top_written = true;
    return output_write(join->output, shape_text(&join->shape, SHAPE_TOP));
}

#endif
