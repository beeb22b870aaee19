/* Merging, packing and unpacking aggregates. */
#include "ops/reduce/aggregates.h"

#include "base/varint.h"

/* Of one packed item, less any text. */
#define ITEM_PACKED_BYTES SUM_PACKED_BYTES
_Static_assert(NUMBER_PACKED_BYTES <= ITEM_PACKED_BYTES, "a sum is the largest item");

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

faro_status state_merge(const struct query *query, void *state, struct bytes value,
                        struct table *table)
{
    const uint8_t *in = value.data, *end = in + value.size;
    for (size_t i = 0; i < query->aggregate_count; i++) {
        enum function function = query->aggregates[i].function;
        void *item = state_item(state, &query->aggregates[i]);
        switch (function) {
        case FUNCTION_COUNT:
            break;
        case FUNCTION_SUM:
        case FUNCTION_MEAN:
            sum_merge_packed(item, &in);
            break;
        case FUNCTION_MIN:
        case FUNCTION_MAX:
            merge_number(item, number_unpack(&in), function == FUNCTION_MAX ? 1 : -1);
            break;
        case FUNCTION_MIN_TEXT:
        case FUNCTION_MAX_TEXT:
        case FUNCTION_SPELLING:
            TRY(merge_text(item, &in, function == FUNCTION_MAX_TEXT ? 1 : -1, table));
        }
    }
    if (query->counts)
        *(uint64_t *)state += in < end ? varint_take(&in) : 1;
    return FARO_OK;
}

void state_combine(const void *context, void *state, const void *other)
{
    const struct query *query = context;
    for (size_t i = 0; i < query->aggregate_count; i++) {
        enum function function = query->aggregates[i].function;
        void *item = state_item(state, &query->aggregates[i]);
        const void *more = (const uint8_t *)other + query->aggregates[i].offset;
        if (function >= FUNCTION_MIN_TEXT) {
            const struct text *text = more;
            if (replaces_text(item, (struct bytes){text->data, text->size},
                              function == FUNCTION_MAX_TEXT ? 1 : -1))
                *(struct text *)item = *text;
        } else if (function >= FUNCTION_MIN) {
            merge_number(item, *(const struct number *)more, function == FUNCTION_MAX ? 1 : -1);
        } else if (function >= FUNCTION_SUM) {
            uint8_t packed[SUM_PACKED_BYTES + SLACK_BYTES];
            sum_pack(packed, more);
            sum_merge_packed(item, &(const uint8_t *){packed});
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
        if (query->aggregates[i].function >= FUNCTION_MIN_TEXT)
            bytes += ((struct text *)state_item(state, &query->aggregates[i]))->size;
    return bytes;
}

static uint8_t *pack_text(uint8_t *out, const struct text *text)
{
    out = varint_put(out, text->size);
    return text->size ? mempcpy(out, text->data, text->size) : out;
}

faro_status state_pack(const struct query *query, struct bytes key, void *state,
                       struct record_buffer *out)
{
    TRY(record_buffer_make_room(out, key.size, packed_bound(query, state)));
    if (key.size)
        copy_loosely(out->keys.data + out->key_bytes, key.data, key.size);
    if (!query->aggregate_count) {
        record_buffer_commit(out, key.size, 0);
        return FARO_OK;
    }

    uint8_t *value = out->values.data + out->value_bytes, *end = value;
    for (size_t i = 0; i < query->aggregate_count; i++) {
        enum function function = query->aggregates[i].function;
        void *item = state_item(state, &query->aggregates[i]);
        if (function >= FUNCTION_MIN_TEXT)
            end = pack_text(end, item);
        else if (function >= FUNCTION_MIN)
            end = number_pack(end, item);
        else if (function >= FUNCTION_SUM)
            end = sum_pack(end, item);
    }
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

struct fold state_fold(const struct query *query)
{
    return (struct fold){true, query->aggregate_count ? combine : NULL, (void *)query};
}
