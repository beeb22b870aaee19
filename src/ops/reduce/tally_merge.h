/*
 * Makes rows of the slices of a merge of tallies (ops/reduce/tally.h).
 *
 * A group within one slice is finished there. A slice's first and last groups may go on in its
 * neighbours, so the worker packs their tallies into a *digest*, and in the slices' order adds that
 * to the one *open group*. Only that step is serial, and it is a copy of a few bytes for a value.
 * The open group spills, and whoever meets the next group finishes it.
 *
 * Counts that sorted ahead of the values would need no such copy, but would double the records
 * where groups are small.
 *
 *     open; for each slice, on any worker { add_slice }; finish; close
 */
#ifndef OPS_REDUCE_TALLY_MERGE_H
#define OPS_REDUCE_TALLY_MERGE_H

#include "merge/merge_pass.h"
#include "ops/reduce/query.h"
#include "sink/sink_writer.h"

struct tally_merge {
    const struct query *query;
    size_t held_bytes; /* of the digest, beyond which it is spilled */
    struct turn turn;  /* its next ticket is the number of slices so far */

    /* The open group. */
    struct record_buffer head;              /* its key and its partial, or nothing */
    uint64_t totals[1 + QUERY_COLUMNS_MAX]; /* of each series: its values, or its distinct ones */
    struct spill spilled;
    struct record_buffer digest; /* which follows that */
};

/* `memory_bytes` is that of the merge. */
void tally_merge_open(struct tally_merge *merge, const struct query *query, size_t memory_bytes);
/* Writes the rows of the groups that end before the slice's last. A write_slice_fn. */
faro_status tally_merge_add_slice(void *merge, const struct slice *slice,
                                  struct sink_writer *writer);
/* Writes the last row, if there were any tallies. */
faro_status tally_merge_finish(struct tally_merge *merge, struct sink_writer *writer);
void tally_merge_close(struct tally_merge *merge);

#endif
