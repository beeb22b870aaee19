#include "key/typed_key.h"

#include "format/calendar.h"

/* Each element of a repeated cell starts with this plus its repetition level. 0 ends the cell. */
#define ELEMENT_MARK 1

/* By length, with 30 days to a month as in SQL. Months and days then tell unequal ones apart. */
static faro_status add_interval(struct interval interval, struct key_buffer *buffer)
{
    __int128 days = interval.months * INT64_C(30) + interval.days;
    unsigned __int128 length = days * SECONDS_PER_DAY * 1000000000 + interval.nanoseconds;
    uint8_t *out;
    TRY(key_buffer_put(buffer, KEY_ABOVE_NUMBERS + FIELD_STRING));
    TRY(key_buffer_room(buffer, 24, &out));
    store_be64(out, length >> 64 ^ UINT64_C(1) << 63);
    store_be64(out + 8, length);
    store_be32(out + 16, (uint32_t)interval.months ^ UINT32_C(1) << 31);
    store_be32(out + 20, (uint32_t)interval.days ^ UINT32_C(1) << 31);
    return key_buffer_end_at(buffer, out + 24);
}

faro_status typed_key_add_scalar(struct scalar_type type, struct bytes value,
                                 struct key_buffer *buffer)
{
    uint8_t *out;
    if (type.kind == SCALAR_BOOL)
        return key_buffer_put(buffer, *value.data ? FIELD_TRUE : FIELD_FALSE);
    if (type.kind == SCALAR_INTERVAL)
        return add_interval(scalar_interval(value), buffer);
    if (type.kind < SCALAR_BOOL)
        return key_buffer_put(buffer, KEY_ABOVE_NUMBERS + FIELD_STRING)
                   ?: collate_text(value, buffer);
    if (type.kind == SCALAR_FLOAT && scalar_nonfinite(type, value))
        return collate_nonfinite(scalar_nonfinite(type, value), buffer);
    TRY(key_buffer_room(buffer, SCALAR_TEXT_BYTES, &out));
    return key_buffer_end_at(buffer, scalar_encode(type, value, out));
}

/* A null struct sorts before one whose fields are null, and differs from it. */
static faro_status add_value(const struct row_leaf *leaf, struct leaf_value value,
                             struct key_buffer *buffer)
{
    if (leaf_value_is_null(leaf, &value))
        return key_buffer_put(buffer, FIELD_NULL) ?: key_buffer_put(buffer, value.definition);
    return typed_key_add_scalar(leaf->type, value.bytes, buffer);
}

static faro_status add_elements(const struct row_leaf *leaf, struct bytes elements,
                                struct key_buffer *buffer)
{
    while (elements.size) {
        struct leaf_value value = element_take(leaf, &elements);
        TRY(key_buffer_put(buffer, ELEMENT_MARK + value.repetition));
        TRY(add_value(leaf, value, buffer));
    }
    return key_buffer_put(buffer, 0);
}

faro_status typed_key_add_cells(const struct row_schema *schema, uint32_t node, struct bytes cells,
                                struct key_buffer *buffer)
{
    const struct row_leaf *leaf = schema->leaves + schema->nodes[node].first_leaf;
    for (uint32_t left = schema->nodes[node].leaf_count; left; left--, leaf++)
        TRY(leaf->max_repetition ? add_elements(leaf, cell_take_elements(&cells.data), buffer)
                                 : add_value(leaf, cell_take(leaf, &cells.data), buffer));
    return FARO_OK;
}

faro_status typed_key_spell(struct scalar_type type, struct bytes value, struct key_buffer *buffer,
                            struct bytes *form)
{
    uint8_t digits[SCALAR_TEXT_BYTES], *end;
    TRY(region_grow(&buffer->spare, buffer->budget, SCALAR_TEXT_BYTES));
    if (type.kind == SCALAR_INT || scalar_nonfinite(type, value)) {
        end = scalar_print(type, value, buffer->spare.data);
    } else {
        struct decimal number = scalar_decimal(type, value, digits);
        end = decimal_spell(&number, buffer->spare.data);
    }
    *form = (struct bytes){buffer->spare.data, end - buffer->spare.data};
    return FARO_OK;
}
