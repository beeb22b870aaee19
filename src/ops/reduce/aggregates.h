/*
 * A group's aggregates so far, in two forms.
 *
 * A *state* is for working on: the count, if the query counts, then an *item* at each aggregate's
 * offset. All zeroes is a group with no records.
 *
 * A *partial* is a record for spills: the group's key, and as its value those same items packed,
 * with the count last and left out when it is 1. So a word that was seen once costs only its key.
 */
#ifndef OPS_REDUCE_AGGREGATES_H
#define OPS_REDUCE_AGGREGATES_H

#include "ops/reduce/float_sum.h"
#include "ops/reduce/moments.h"
#include "ops/reduce/query.h"
#include "sort/fold.h"
#include "sort/hash_table.h"

/* A chunk of partials beyond this is never kept or copied, but becomes a run as it is. */
#define OVERSIZE_BYTES MIB

/* The most that an item takes, less any text: packed, or in a state. */
#define ITEM_PACKED_BYTES FLOAT_SUM_PACKED_BYTES

/* Room for any query's state. */
struct state {
    uint64_t words[1 + QUERY_COLUMNS_MAX * ITEM_PACKED_BYTES / sizeof(uint64_t)];
};

/*
 * An ITEM_TEXT. Empty stands for no value. Unless it goes BY_ITSELF, it is
 *
 *     | bytes that compare as it should | the cell to show | the size of that:32 |
 */
struct text {
    const uint8_t *data;
    uint32_t size;
    uint32_t capacity; /* 0 unless `data` is a table's */
};

static inline struct bytes text_shown(const struct aggregate *aggregate, const struct text *text)
{
    if (aggregate->order == BY_ITSELF || !text->size)
        return (struct bytes){text->data, text->size};
    const uint8_t *end = text->data + text->size - sizeof(uint32_t);
    return (struct bytes){end - load_le32(end), load_le32(end)};
}

/* Packs the text of one cell, and returns the end. `order` is empty for BY_ITSELF or no value. */
uint8_t *text_pack_cell(uint8_t *out, struct bytes order, struct bytes shown);

/* Whether its text is JSON as it was written, where the input is JSON. */
static inline bool aggregate_keeps_json(const struct aggregate *aggregate)
{
    return aggregate->function == FUNCTION_SPELLING || aggregate->order != BY_ITSELF;
}

size_t item_bytes(const struct aggregate *aggregate);
/* False where a row shows a null, because the aggregate has met too few values. */
bool item_has_result(const struct aggregate *aggregate, const void *item);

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

/* Merges partials with equal keys, and tallies too if the query has any. */
struct fold state_fold(const struct query *query);

#endif
