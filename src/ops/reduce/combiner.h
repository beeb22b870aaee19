/*
 * One worker's combiner: it merges partials in a table, and passes them on to sorted runs when the
 * table is full. While keys hardly repeat, partials go around the table, which is tried again at
 * ever longer intervals in case the input has changed.
 */
#ifndef OPS_REDUCE_COMBINER_H
#define OPS_REDUCE_COMBINER_H

#include "ops/reduce/query.h"
#include "sort/hash_table.h"
#include "spill/runs.h"

struct combiner {
    struct table table;
    uint64_t passed_on; /* partials, to runs */
    uint64_t bypassed;  /* partials that never saw the table */
    size_t run_bytes;   /* the memory for its next run */

    /* Private. */
    const struct query *query;
    struct runs *runs;
    struct worker *worker;
    struct record_buffer pending; /* the next run */
    size_t run_memory_bytes;
    uint64_t bypass_left;
    bool full; /* and left so until the bypass ends */
};

/* Close it even after a failure. */
faro_status combiner_open(struct combiner *combiner, const struct query *query, struct runs *runs,
                          struct worker *worker, size_t memory_bytes);
/* Takes a zeroed combiner. */
void combiner_close(struct combiner *combiner);

/* Each partial is that of one record. */
faro_status combiner_add(struct combiner *combiner, struct records chunk);
/* Whether the table has every group, whole. */
static inline bool combiner_holds_all(const struct combiner *combiner)
{
    return !combiner->passed_on && !combiner->pending.count;
}

/* Passes on all that it holds, perhaps on another worker. Only combiner_close() may follow. */
faro_status combiner_finish(struct combiner *combiner, struct worker *worker);

#endif
