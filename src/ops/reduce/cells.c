#include "ops/reduce/cells.h"

#include "format/cell.h"
#include "ops/reduce/aggregates.h"
#include "ops/reduce/tally.h"
#include "ops/reduce/typed_rows.h"

/* Longer text is no number that an aggregate could hold. */
#define FORMATTED_NUMBER_BYTES 256
/* Of a position as two encoded numbers, with the room that writing them takes. */
#define POSITION_BYTES (2 * (1 + sizeof(uint64_t)))

static faro_status read_text(struct cell_reader *reader, const struct field *field,
                             struct bytes *text)
{
    return field_value(field, &reader->worker->text, reader->keys.budget, text);
}

static faro_status refuse_cell(const struct query *query, const struct aggregate *aggregate,
                               struct bytes cell, const char *complaint)
{
    const char *name = query->columns.at[aggregate->column].name;
    return fail(FARO_E_INPUT, "%s: %s in column %s %s", function_option(aggregate->function).text,
                quoted_text(cell).text, quoted_text(bytes_of_string(name)).text, complaint);
}

static faro_status refuse_text(const struct query *query, const struct aggregate *aggregate,
                               struct bytes cell)
{
    message_set(0, "is not a number; %s, or %s", cell_advice(cell).text,
                aggregate->item == ITEM_NUMBER ? "put :s after the column to compare text"
                                               : "empty the cell to have it skipped");
    return refuse_cell(query, aggregate, cell, message_get());
}

static faro_status parse_number(const struct query *query, const struct aggregate *aggregate,
                                const struct field *field, struct bytes cell, struct number *number)
{
    enum number_format numbers = query->columns.format.numbers;
    uint8_t room[FORMATTED_NUMBER_BYTES];
    struct bytes plain = cell;
    struct decimal decimal;

    if (UNLIKELY(numbers) && field->type != FIELD_NUMBER && field->type != FIELD_SCALAR) {
        plain.data = room;
        if (cell.size > sizeof room || !number_make_plain(numbers, cell, room, &plain.size))
            return refuse_cell(
                query, aggregate, cell,
                short_text_of("is not written as {number-format} says; mend it").text);
    }
    enum decimal_result result = decimal_parse(plain, &decimal);
    if (UNLIKELY(result == DECIMAL_TEXT)) {
        if (field_nonfinite(field))
            *number = number_of_nonfinite(field_nonfinite(field));
        else if (!cell_is_na(cell))
            return refuse_text(query, aggregate, cell);
    }
    if (result == DECIMAL_NUMBER && !number_of_decimal(&decimal, number))
        return refuse_cell(query, aggregate, cell,
                           "has over 38 significant digits or an exponent beyond 9999; round it");
    if (aggregate->item != ITEM_NUMBER && !sum_takes(number))
        return refuse_cell(query, aggregate, cell,
                           "does not fit in an exact sum, which takes 38 digits on each side of "
                           "the point; round or scale it");
    return FARO_OK;
}

static faro_status read_any_number(struct cell_reader *reader, const struct aggregate *aggregate,
                                   const struct field *field, struct number *number)
{
    struct bytes cell;
    if (field->type == FIELD_SCALAR && number_of_scalar(field->scalar, field->raw, number) &&
        sum_takes(number))
        return FARO_OK;
    *number = (struct number){0};
    TRY(read_text(reader, field, &cell));
    return parse_number(reader->query, aggregate, field, cell, number);
}

/* *number is absent if the cell has no value. */
static ALWAYS_INLINE faro_status read_number(struct cell_reader *reader,
                                             const struct aggregate *aggregate,
                                             const struct field *field, struct number *number)
{
    bool is_plain = field->type == FIELD_NUMBER ||
                    (field->type == FIELD_PLAIN && !reader->query->columns.format.numbers);
    if (LIKELY(is_plain && number_of_short_text(field->raw, number)))
        return FARO_OK;
    return read_any_number(reader, aggregate, field, number);
}

/* In typed rows only a null has no value. In text, neither has an empty cell. */
static faro_status has_value(struct cell_reader *reader, const struct aggregate *aggregate,
                             const struct field *field, bool *has)
{
    struct bytes text;
    *has = !field_is_null(field);
    if (!*has || field->type >= FIELD_SCALAR)
        return FARO_OK;
    TRY(read_text(reader, field, &text));
    if (aggregate->skips_na)
        *has = without_outer_blanks(text).size && !cell_is_na(text);
    else
        *has = text.size || query_is_typed(reader->query);
    return FARO_OK;
}

static faro_status read_key(struct cell_reader *reader, const struct aggregate *aggregate,
                            const struct field *field, struct bytes *key)
{
    TRY_AT(key_of_fields(aggregate->key, field, &reader->keys, key), "%s",
           function_option(aggregate->function).text);
    return FARO_OK;
}

/* What a row will show: a typed cell, JSON as it was written, or else the field's value. */
static faro_status read_shown(struct cell_reader *reader, const struct aggregate *aggregate,
                              const struct field *field, struct bytes *shown)
{
    const struct query *query = reader->query;
    struct region *spare = &reader->worker->text;
    if (query_is_typed(query)) {
        TRY(region_grow(spare, reader->keys.budget,
                        typed_cell_bound(query, aggregate->place, field)));
        uint8_t *end = typed_cell_put(query, aggregate->place, field, spare->data);
        *shown = (struct bytes){spare->data, end - spare->data};
        return FARO_OK;
    }
    *shown = field->raw;
    if (aggregate_keeps_json(aggregate) && field->type < FIELD_PLAIN)
        return FARO_OK;
    return read_text(reader, field, shown);
}

static faro_status pack_text(struct cell_reader *reader, const struct aggregate *aggregate,
                             const struct field *field, struct position position,
                             struct record_buffer *out)
{
    uint8_t encoded[POSITION_BYTES], *start;
    struct bytes order = {0}, shown = {0};
    bool has = true;

    if (aggregate->order != BY_ITSELF)
        TRY(has_value(reader, aggregate, field, &has));
    if (has && aggregate->order == BY_KEY)
        TRY(read_key(reader, aggregate, field, &order));
    if (has && aggregate->order == BY_POSITION) {
        uint8_t *middle = decimal_encode_whole(position.input, false, encoded);
        order =
            (struct bytes){encoded, decimal_encode_whole(position.record, false, middle) - encoded};
    }
    if (has)
        TRY(read_shown(reader, aggregate, field, &shown));
    TRY(value_room(out, ITEM_PACKED_BYTES + order.size + shown.size, &start));
    out->partial_bytes += text_pack_cell(start, order, shown) - start;
    return FARO_OK;
}

static uint8_t *pack_float(uint8_t *out, const struct field *field)
{
    return float_sum_pack_term(out, field_is_null(field) ? NULL
                                                         : &(double){float_of_scalar(field->raw)});
}

faro_status cells_pack_items(struct cell_reader *reader, const struct field *fields,
                             struct position position, struct record_buffer *out)
{
    const struct query *query = reader->query;
    const struct aggregate *end = query->aggregates + query->aggregate_count;
    for (const struct aggregate *aggregate = query->aggregates; aggregate < end; aggregate++) {
        const struct field *field = &fields[aggregate->column];
        struct number number;
        uint8_t *at;
        if (aggregate->item == ITEM_TEXT)
            TRY(pack_text(reader, aggregate, field, position, out));
        if (aggregate->item >= ITEM_TEXT)
            continue;
        TRY(value_room(out, ITEM_PACKED_BYTES, &at));
        if (aggregate->item == ITEM_FLOAT_SUM) {
            out->partial_bytes += pack_float(at, field) - at;
            continue;
        }
        TRY(read_number(reader, aggregate, field, &number));
        out->partial_bytes += (aggregate->item == ITEM_NUMBER ? number_pack(at, &number)
                                                              : sum_pack_term(at, &number)) -
                              at;
    }
    return FARO_OK;
}

static faro_status add_distinct(struct cell_reader *reader, const struct aggregate *aggregate,
                                const struct field *field, struct bytes group,
                                struct record_buffer *out)
{
    struct bytes key;
    uint8_t *at;
    bool has;
    TRY(has_value(reader, aggregate, field, &has));
    if (!has)
        return FARO_OK;
    TRY(read_key(reader, aggregate, field, &key));
    TRY(tally_begin(out, group, aggregate->series, key.size, &at));
    copy_loosely(at, key.data, key.size);
    tally_end(out, group, at + key.size);
    return FARO_OK;
}

static ALWAYS_INLINE faro_status add_ordered(struct cell_reader *reader,
                                             const struct aggregate *aggregate,
                                             const struct field *field, struct bytes group,
                                             struct record_buffer *out)
{
    struct number number;
    uint8_t *at;
    if (!aggregate->of_floats)
        TRY(read_number(reader, aggregate, field, &number));
    if (aggregate->of_floats ? field_is_null(field) : !number.present)
        return FARO_OK;
    TRY(tally_begin(out, group, aggregate->series, QUANTILE_VALUE_BYTES, &at));
    tally_end(out, group,
              aggregate->of_floats ? quantile_encode_float(at, float_of_scalar(field->raw))
                                   : quantile_encode_number(at, &number));
    return FARO_OK;
}

faro_status cells_add_tallies(struct cell_reader *reader, const struct field *fields,
                              struct bytes group, struct record_buffer *out)
{
    const struct query *query = reader->query;
    uint32_t count = out->count;
    uint8_t *at;
    for (unsigned series = 1; series <= query->series_count; series++) {
        const struct aggregate *aggregate = query->series[series];
        const struct field *field = &fields[aggregate->column];
        TRY(aggregate->item == ITEM_DISTINCT ? add_distinct(reader, aggregate, field, group, out)
                                             : add_ordered(reader, aggregate, field, group, out));
    }
    if (LIKELY(out->count > count) || query->state_bytes)
        return FARO_OK;
    /* The record gave no partial and no value, but its group still needs a row. */
    TRY(tally_begin(out, group, 0, 0, &at));
    tally_end(out, group, at);
    return FARO_OK;
}
