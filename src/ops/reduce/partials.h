/* One worker's reader, which turns records into partials (aggregates.h) and tallies (tally.h). */
#ifndef OPS_REDUCE_PARTIALS_H
#define OPS_REDUCE_PARTIALS_H

#include "ops/reduce/cells.h"
#include "source/batch_reader.h"

struct partials {
    uint64_t columns_met; /* a bit for each of the query's columns that some record has had */

    /* Private. */
    const struct query *query;
    struct batch_reader *reader;
    size_t memory_bytes;
    struct input_batch batch;
    uint32_t done;         /* of the batch */
    struct worker *worker; /* whose buffers hold the partials */
    struct cell_reader cells;
    struct record_buffer tallies;
};

/* The partials and tallies of some records. They last until the next chunk. */
struct partials_chunk {
    struct records partials, tallies; /* none of either is the end */
};

/* Close it even after a failure. */
faro_status partials_open(struct partials *partials, const struct query *query, struct input *input,
                          struct worker *worker, size_t memory_bytes);
void partials_close(struct partials *partials);

/* As batch_reader_stop(): the end comes once the records in hand have been given. */
static inline void partials_stop(struct partials *partials)
{
    batch_reader_stop(partials->reader);
}

faro_status partials_next(struct partials *partials, struct partials_chunk *chunk);

#endif
