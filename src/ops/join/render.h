/* Turns one side's records into rows: keys, with fragments (ops/join/row_layout.h) as values. */
#ifndef OPS_JOIN_RENDER_H
#define OPS_JOIN_RENDER_H

#include "ops/join/row_layout.h"
#include "source/batch_reader.h"

/* One worker's, whose buffers it uses. Set the first four fields and zero the rest. */
struct renderer {
    const struct row_layout *layout;
    const struct join_key *key;
    enum join_side side;
    struct worker *worker;
    uint32_t view_at[2]; /* the offsets of a fragment that was left in its batch */

    struct field key_fields[COLUMNS_MAX]; /* of the record in hand */
    uint64_t members_met;                 /* a bit for each checked column that a record has had */
};

/*
 * Renders the records of `batch` from *next on, until the rows take about `memory_bytes`, and moves
 * *next past them, or to the record that fails. The batch has keys unless they are checked ones.
 * *rows lasts as long as the batch, and until the next call.
 */
faro_status render_rows(struct renderer *renderer, const struct input_batch *batch,
                        size_t memory_bytes, uint32_t *next, struct records *rows);

#endif
