/*
 * A group's aggregates so far, in two forms.
 *
 * A *state* is for working on: the count, if the query counts, then a `struct sum`, `struct number`
 * or `struct text` at each aggregate's offset. All zeroes is a group with no records.
 *
 * A *partial* is a record for spills: the group's key, and as its value those same items packed,
 * with the count last and left out when it is 1. So a word that was seen once costs only its key.
 */
#ifndef JOBS_REDUCE_STATE_H
#define JOBS_REDUCE_STATE_H

#include "jobs/reduce/query.h"
#include "jobs/reduce/sum.h"
#include "sort/fold.h"
#include "sort/table.h"

/* A stretch of partials beyond this is never kept or copied, but becomes a run as it is. */
#define OUTSIZE_BYTES MIB

/* Empty stands for no value. */
struct text {
    const uint8_t *data;
    uint32_t size;
    uint32_t capacity; /* 0 unless `data` is a table's */
};

/* Room for any query's state. */
struct state {
    uint64_t words[1 + QUERY_COLUMNS_MAX * sizeof(struct sum) / sizeof(uint64_t)];
};

static inline void *state_item(void *state, const struct aggregate *aggregate)
{
    return (uint8_t *)state + aggregate->offset;
}

/* Adds room for `function` to the query's states, and returns its offset. */
size_t state_place(struct query *query, enum function function);

/*
 * Merges a partial's value into `state`. Text that it keeps is copied into `table`, or for NULL
 * stays where it is, and then the call cannot fail.
 */
faro_status state_merge(const struct query *query, void *state, struct bytes value,
                        struct table *table);
/* Makes `state` that of a partial's value, which it points into. */
void state_unpack(const struct query *query, void *state, struct bytes value);
/* Appends the partial of `key` and `state`. */
faro_status state_pack(const struct query *query, struct bytes key, void *state, struct arena *out);

/* Merges partials with equal keys. */
struct fold state_fold(const struct query *query);

#endif
