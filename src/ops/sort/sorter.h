/*
 * The library's sorter. The caller's thread only copies records in and hands them out.
 *
 * Going in, it fills a ring of batches, and a team turns each full one into a run. Coming out, the
 * team merges a slice each, and lends the slices to the caller in order. Between the two, and when
 * the sorter has had to spill for another handle, there is no team. Nor is there one for records
 * that fit the first batch: the caller's thread sorts them where they lie.
 */
#ifndef OPS_SORT_SORTER_H
#define OPS_SORT_SORTER_H

#include "merge/merge.h"
#include "ops/callbacks.h"
#include "source/caller_batch.h"

struct sorter_slot {
    struct caller_batch batch;
    struct position position;
    bool full; /* and so the team's */
};

struct faro_sorter {
    struct job job;
    struct callbacks callbacks;
    struct runs runs;
    struct team *team;
    struct turn turn; /* in which slices are lent */

    /* The caller's. */
    struct caller_batch *filling;
    unsigned workers;    /* the ring has one slot more; 0 until there is a plan */
    size_t memory_bytes; /* the most that the plan allows */
    size_t batch_bytes;
    uint64_t records;
    bool finished;
    struct merge *merge;
    struct worker alone; /* in place of the merge, has the space in which one batch is sorted */
    struct records parts[2];
    struct selection rest; /* of the slice on loan, or of that batch */

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    uint64_t filled, taken; /* batches */
    bool draining;
    struct sorter_slot slots[];
};

faro_status sorter_open(struct faro_engine *engine, const faro_sorter_options *options,
                        struct faro_sorter **sorter);
faro_status sorter_put(struct faro_sorter *sorter, const faro_record *records, size_t count);
faro_status sorter_finish(struct faro_sorter *sorter);
faro_status sorter_next(struct faro_sorter *sorter, faro_record *records, size_t capacity,
                        size_t *count);
faro_status sorter_spill(struct faro_sorter *sorter);
void sorter_close(struct faro_sorter *sorter);

#endif
