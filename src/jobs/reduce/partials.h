/* One worker's tap on an input, which gives each record as a partial aggregate (see state.h). */
#ifndef JOBS_REDUCE_PARTIALS_H
#define JOBS_REDUCE_PARTIALS_H

#include "jobs/feed.h"
#include "jobs/reduce/query.h"

struct partials {
    uint64_t columns_met; /* a bit for each of the query's columns that some record has had */

    /* Private. */
    const struct query *query;
    struct feed *feed;
    size_t memory_bytes;
    struct feed_batch batch;
    uint32_t done; /* of the batch */
    struct key_buffer key;
    struct region unescaped;
    struct arena made;
};

/* Close it even after a failure. */
faro_status partials_open(struct partials *partials, const struct query *query, struct input *input,
                          struct worker *worker, size_t memory_bytes);
void partials_close(struct partials *partials);

/* At most TABLE_STRETCH partials, which last until the next call. None is the end. */
faro_status partials_next(struct partials *partials, struct records *stretch);

#endif
