/* Merging, packing and unpacking aggregates. */
#include "ops/reduce/aggregates.h"

#include "ops/reduce/tally.h"

_Static_assert(MOMENTS_PACKED_BYTES <= ITEM_PACKED_BYTES &&
                   sizeof(struct moments) <= ITEM_PACKED_BYTES &&
                   sizeof(struct quantile) <= ITEM_PACKED_BYTES,
               "a sum of floats is the largest item");

static bool has_squares(const struct aggregate *aggregate)
{
    return aggregate->function == FUNCTION_STDDEV;
}

size_t item_bytes(const struct aggregate *aggregate)
{
    static const size_t sizes[] = {
        [ITEM_SUM] = sizeof(struct sum),          [ITEM_MOMENTS] = sizeof(struct moments),
        [ITEM_NUMBER] = sizeof(struct number),    [ITEM_TEXT] = sizeof(struct text),
        [ITEM_COUNT] = sizeof(uint64_t),          [ITEM_DISTINCT] = sizeof(uint64_t),
        [ITEM_QUANTILE] = sizeof(struct quantile)};
    return aggregate->item == ITEM_FLOAT_SUM ? float_sum_bytes(has_squares(aggregate))
                                             : sizes[aggregate->item];
}

bool item_has_result(const struct aggregate *aggregate, const void *item)
{
    switch (aggregate->item) {
    case ITEM_SUM:
        return ((const struct sum *)item)->terms;
    case ITEM_MOMENTS:
        return ((const struct moments *)item)->sum.terms > 1;
    case ITEM_FLOAT_SUM:
        return ((const struct float_sum *)item)->terms > has_squares(aggregate);
    case ITEM_NUMBER:
        return ((const struct number *)item)->present;
    case ITEM_TEXT:
        return ((const struct text *)item)->size;
    case ITEM_QUANTILE:
        return ((const struct quantile *)item)->present;
    default:
        return true;
    }
}

/* `direction` is 1 to keep the greater, -1 the less. A tie keeps the one with more decimals. */
static void merge_number(struct number *kept, struct number other, int direction)
{
    if (!other.present)
        return;
    int sign = kept->present ? number_compare(&other, kept) * direction : 1;
    if (sign > 0 || (!sign && other.exponent < kept->exponent))
        *kept = other;
}

static bool replaces_text(const struct text *kept, struct bytes other, int direction)
{
    if (!other.size || !kept->size)
        return other.size;
    int sign = bytes_compare(other, (struct bytes){kept->data, kept->size});
    return direction > 0 ? sign > 0 : sign < 0;
}

static faro_status merge_text(struct text *kept, const uint8_t **in, int direction,
                              struct table *table)
{
    size_t size = varint_take(in);
    struct bytes other = {*in, size};
    *in += size;
    if (!replaces_text(kept, other, direction))
        return FARO_OK;
    kept->size = size;
    if (!table) {
        kept->data = other.data;
        return FARO_OK;
    }
    uint8_t *copy = (uint8_t *)kept->data;
    if (size > kept->capacity) {
        TRY(table_allocate(table, size, &copy));
        kept->capacity = size;
    }
    kept->data = memcpy(copy, other.data, size);
    return FARO_OK;
}

static ALWAYS_INLINE faro_status merge_item(const struct aggregate *aggregate, void *item,
                                            const uint8_t **in, struct table *table)
{
    if (aggregate->item == ITEM_SUM)
        sum_merge_packed(item, in);
    else if (aggregate->item == ITEM_TEXT)
        return merge_text(item, in, aggregate->direction, table);
    else if (aggregate->item == ITEM_NUMBER)
        merge_number(item, number_unpack(in), aggregate->direction);
    else if (aggregate->item == ITEM_MOMENTS)
        moments_merge_packed(item, in);
    else if (aggregate->item == ITEM_FLOAT_SUM)
        float_sum_merge_packed(item, in, has_squares(aggregate));
    return FARO_OK;
}

static uint8_t *put_bytes(uint8_t *out, struct bytes bytes)
{
    return bytes.size ? mempcpy(out, bytes.data, bytes.size) : out;
}

uint8_t *text_pack_cell(uint8_t *out, struct bytes order, struct bytes shown)
{
    size_t trailer_size = order.size ? sizeof(uint32_t) : 0;
    out = varint_put(out, order.size + shown.size + trailer_size);
    out = put_bytes(put_bytes(out, order), shown);
    store_le32(out, shown.size);
    return out + trailer_size;
}

static ALWAYS_INLINE uint8_t *pack_item(uint8_t *out, const struct aggregate *aggregate,
                                        const void *item)
{
    const struct text *text = item;
    switch (aggregate->item) {
    case ITEM_SUM:
        return sum_pack(out, item);
    case ITEM_MOMENTS:
        return moments_pack(out, item);
    case ITEM_FLOAT_SUM:
        return float_sum_pack(out, item, has_squares(aggregate));
    case ITEM_NUMBER:
        return number_pack(out, item);
    case ITEM_TEXT:
        return put_bytes(varint_put(out, text->size), (struct bytes){text->data, text->size});
    default:
        return out;
    }
}

faro_status state_merge(const struct query *query, void *state, struct bytes value,
                        struct table *table)
{
    const struct aggregate *first = query->aggregates, *end = first + query->aggregate_count;
    const uint8_t *in = value.data;
    for (const struct aggregate *aggregate = first; aggregate < end; aggregate++)
        TRY(merge_item(aggregate, state_item(state, aggregate), &in, table));
    if (query->counts)
        *(uint64_t *)state += (size_t)(in - value.data) < value.size ? varint_take(&in) : 1;
    return FARO_OK;
}

void state_combine(const void *context, void *state, const void *other)
{
    const struct query *query = context;
    const struct aggregate *first = query->aggregates, *end = first + query->aggregate_count;
    for (const struct aggregate *aggregate = first; aggregate < end; aggregate++) {
        void *item = state_item(state, aggregate);
        const void *more = (const uint8_t *)other + aggregate->offset;
        if (aggregate->item == ITEM_TEXT) {
            const struct text *text = more;
            if (replaces_text(item, (struct bytes){text->data, text->size}, aggregate->direction))
                *(struct text *)item = *text;
        } else if (aggregate->item < ITEM_COUNT) {
            uint8_t packed[ITEM_PACKED_BYTES + SLACK_BYTES];
            pack_item(packed, aggregate, more);
            (void)merge_item(aggregate, item, &(const uint8_t *){packed}, NULL);
        }
    }
    if (query->counts)
        *(uint64_t *)state += *(const uint64_t *)other;
}

void state_unpack(const struct query *query, void *state, struct bytes value)
{
    memset(state, 0, query->state_bytes);
    (void)state_merge(query, state, value, NULL);
}

static size_t packed_bound(const struct query *query, void *state)
{
    size_t bytes = query->aggregate_count * ITEM_PACKED_BYTES;
    for (size_t i = 0; i < query->aggregate_count; i++)
        if (query->aggregates[i].item == ITEM_TEXT)
            bytes += ((struct text *)state_item(state, &query->aggregates[i]))->size;
    return bytes;
}

faro_status state_pack(const struct query *query, struct bytes key, void *state,
                       struct record_buffer *out)
{
    TRY(record_buffer_make_room(out, key.size, packed_bound(query, state)));
    if (key.size)
        copy_loosely(out->keys.data + out->key_bytes, key.data, key.size);
    if (!query->state_bytes) {
        record_buffer_commit(out, key.size, 0);
        return FARO_OK;
    }

    uint8_t *value = out->values.data + out->value_bytes, *end = value;
    for (size_t i = 0; i < query->aggregate_count; i++)
        end = pack_item(end, &query->aggregates[i], state_item(state, &query->aggregates[i]));
    if (query->counts && *(uint64_t *)state != 1)
        end = varint_put(end, *(uint64_t *)state);
    record_buffer_commit(out, key.size, end - value);
    return FARO_OK;
}

static faro_status combine(void *context, const struct selection *group, struct record_buffer *out)
{
    const struct query *query = context;
    struct state state;
    state_unpack(query, &state, selection_value(group, 0));
    for (size_t i = 1; i < group->count; i++)
        TRY(state_merge(query, &state, selection_value(group, i), NULL));
    return state_pack(query, selection_key(group, 0), &state, out);
}

static faro_status combine_tallies(void *context, const struct selection *group,
                                   struct record_buffer *out)
{
    struct bytes key = selection_key(group, 0);
    uint64_t count = 0;
    uint8_t *value;
    if (!key.data[tally_group(key).size])
        return combine(context, group, out);
    for (size_t i = 0; i < group->count; i++)
        count += tally_count(selection_value(group, i));
    TRY(value_room(out, VARINT_BYTES_MAX, &value));
    out->partial_bytes = varint_put(value, count) - value;
    return value_end(out, key);
}

struct fold state_fold(const struct query *query)
{
    fold_combine_fn *partials = query->state_bytes ? combine : NULL;
    return (struct fold){true, query->series_count ? combine_tallies : partials, (void *)query};
}
