/*
 * A group's aggregates so far, in two forms.
 *
 * A *state* is for working on: the count, if the query counts, then a `struct sum`, `struct number`
 * or `struct text` at each aggregate's offset. All zeroes is a group with no records.
 *
 * A *partial* is a record for spills: the group's key, and as its value those same items packed,
 * with the count last and left out when it is 1. So a word that was seen once costs only its key.
 */
#ifndef OPS_REDUCE_AGGREGATES_H
#define OPS_REDUCE_AGGREGATES_H

#include "ops/reduce/query.h"
#include "ops/reduce/sum.h"
#include "sort/fold.h"
#include "sort/hash_table.h"

/* A chunk of partials beyond this is never kept or copied, but becomes a run as it is. */
#define OVERSIZE_BYTES MIB

/* Room for any query's state. */
struct state {
    uint64_t words[1 + QUERY_COLUMNS_MAX * sizeof(struct sum) / sizeof(uint64_t)];
};

static inline void *state_item(void *state, const struct aggregate *aggregate)
{
    return (uint8_t *)state + aggregate->offset;
}

/*
 * Merges a partial's value into `state`. Text that it keeps is copied into `table`, or for NULL
 * stays where it is, and then the call cannot fail.
 */
faro_status state_merge(const struct query *query, void *state, struct bytes value,
                        struct table *table);
/* Merges the state `other` into `state`, which may then point at its text. A table_combine_fn. */
void state_combine(const void *query, void *state, const void *other);
/* Makes `state` that of a partial's value, which it points into. */
void state_unpack(const struct query *query, void *state, struct bytes value);
/* Appends the partial of `key` and `state`. */
faro_status state_pack(const struct query *query, struct bytes key, void *state,
                       struct record_buffer *out);

/* Merges partials with equal keys. */
struct fold state_fold(const struct query *query);

#endif
