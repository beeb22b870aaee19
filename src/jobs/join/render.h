/* Turns one side's records into rows: their keys, with their shares (jobs/join/shape.h) as values.
 */
#ifndef JOBS_JOIN_RENDER_H
#define JOBS_JOIN_RENDER_H

#include "jobs/feed.h"
#include "jobs/join/pen.h"
#include "jobs/join/shape.h"

/* One worker's. It does not move once it is open. */
struct renderer {
    const struct shape *shape;
    const struct join_key *key;
    enum join_side side;
    struct arena rows;
    struct pen pen;
    uint32_t lent_at[2]; /* the offsets of a share that was left in its batch */
    struct key_buffer buffer;
    struct field key_fields[COLUMNS_MAX]; /* of the record in hand */
    uint64_t members_met;                 /* a bit for each checked column that a record has had */
};

void renderer_open(struct renderer *renderer, const struct shape *shape, const struct join_key *key,
                   enum join_side side);
void renderer_close(struct renderer *renderer);
/* Frees the last rows if a long record has stretched them far beyond `memory_bytes`. */
void renderer_shed(struct renderer *renderer, size_t memory_bytes);

/*
 * Renders the records of `batch` from *next on, until the rows take about `memory_bytes`, and moves
 * *next past them, or to the record that fails. The batch has keys unless they are checked ones.
 * *rows lasts as long as the batch, and until the next call.
 */
faro_status render_rows(struct renderer *renderer, const struct feed_batch *batch,
                        size_t memory_bytes, uint32_t *next, struct records *rows);

#endif
