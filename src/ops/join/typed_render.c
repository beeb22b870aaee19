#include "ops/join/typed_render.h"

#include <errno.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "format/row.h"
#include "key/collate.h"

static faro_status put_cell(const struct row_leaf *leaf, struct leaf_value value,
                            struct record_buffer *out)
{
    uint8_t *room;
    TRY(value_room(out, cell_bound(leaf, value.bytes.size), &room));
    out->partial_bytes += cell_put(leaf, value, room) - room;
    return FARO_OK;
}

static faro_status put_null(const struct row_leaf *leaf, struct record_buffer *out)
{
    return put_cell(leaf, (struct leaf_value){0}, out);
}

static faro_status put_value(const struct row_leaf *leaf, struct bytes value,
                             struct record_buffer *out)
{
    return put_cell(leaf, (struct leaf_value){value, .definition = leaf->max_definition}, out);
}

static faro_status put_int64(const struct row_leaf *leaf, int64_t number, struct record_buffer *out)
{
    uint8_t bytes[sizeof number];
    store_le64(bytes, number);
    return put_value(leaf, (struct bytes){bytes, sizeof bytes}, out);
}

static int64_t widened(struct scalar_type type, struct bytes value)
{
    return type.kind == SCALAR_UINT ? load_le32(value.data) : scalar_load_signed(value);
}

static faro_status put_parsed_int64(const struct row_leaf *leaf, struct bytes text,
                                    const char *column, struct record_buffer *out)
{
    char spelled[SCALAR_TEXT_BYTES + DECIMAL_EXTRA_BYTES] = "", *end;
    struct decimal number;
    bool empty;
    TRY(collate_read_number(text, column, &number, &empty));
    if (empty)
        return put_null(leaf, out);
    if (text.size < SCALAR_TEXT_BYTES)
        *decimal_spell(&number, (uint8_t *)spelled) = 0;
    errno = 0;
    int64_t integer = strtoll(spelled, &end, 10);
    if (errno || *end || end == spelled)
        return fail(FARO_E_INPUT,
                    "the key %s does not fit the integer column %s; swap the sides, so that the "
                    "key is kept as text",
                    quoted_text(text).text, quoted_text(bytes_of_string(column)).text);
    return put_int64(leaf, integer, out);
}

/* A field of text, or one of the other side's key, as a cell of the output's leaf `index`. */
static faro_status put_field(const struct row_schema *schema, uint32_t index,
                             const struct field *field, struct region *spare,
                             struct record_buffer *out)
{
    const struct row_leaf *leaf = &schema->leaves[index];
    struct bytes value = field->raw;
    if (field_is_null(field))
        return put_null(leaf, out);
    if (field->type != FIELD_SCALAR || leaf->type.kind == SCALAR_STRING)
        TRY(field_value(field, spare, out->budget, &value));
    if (leaf->type.kind == SCALAR_STRING && !utf8_is_valid(value))
        return fail(FARO_E_INPUT,
                    "%s is not UTF-8, as a typed row's strings must be; name the "
                    "text's encoding with {encoding}",
                    quoted_text(value).text);
    if (leaf->type.kind != SCALAR_INT || leaf->width != 8)
        return put_value(leaf, value, out);
    return field->type == FIELD_SCALAR
               ? put_int64(leaf, widened(field->scalar, value), out)
               : put_parsed_int64(leaf, value, schema->nodes[leaf->node].name, out);
}

/* As in the CSV that faro prints: an empty field is null, and "" is an empty string. */
static faro_status render_fields(const struct typed_layout *layout, enum join_side side,
                                 const struct format *format, struct bytes record,
                                 struct region *spare, struct record_buffer *out)
{
    struct field_cursor cursor = fields_of(format, record);
    struct field field;
    size_t taken = 0;
    for (size_t s = 0; s < layout->step_counts[side]; s++) {
        const struct cell_step *step = &layout->steps[side][s];
        for (uint32_t i = 0; i < step->count; i++) {
            for (; taken <= step->source + i; taken++)
                if (!fields_next(&cursor, &field) || !field.raw.size)
                    field.type = FIELD_NULL;
            TRY(put_field(&layout->schema, step->leaf + i, &field, spare, out));
        }
    }
    while (fields_next(&cursor, &field))
        taken++;
    if (taken <= layout->text_width)
        return FARO_OK;
    return fail(FARO_E_INPUT,
                "the row has %zu fields and the first has %zu, so the joined columns would not "
                "line up; look for a stray separator",
                taken, layout->text_width);
}

static faro_status put_elements_deeper(const struct row_leaf *leaf, const uint8_t **cell,
                                       struct record_buffer *out)
{
    const uint8_t *begin = *cell;
    struct bytes elements = cell_take_elements(cell);
    uint8_t *room;
    TRY(value_room(out, *cell - begin, &room));
    memcpy(room, begin, *cell - begin);
    out->partial_bytes += *cell - begin;
    for (; elements.size; element_take(leaf, &elements))
        room[elements.data + 1 - begin]++;
    return FARO_OK;
}

/* Takes the cell of `from`, and puts one of `to`. */
static faro_status convert_cell(enum step_kind kind, const struct row_leaf *from,
                                const struct row_leaf *to, const uint8_t **cell,
                                struct record_buffer *out)
{
    if (from->max_repetition)
        return put_elements_deeper(from, cell, out);
    struct leaf_value value = cell_take(from, cell);
    if (kind == STEP_WIDEN)
        return leaf_value_is_null(from, &value)
                   ? put_null(to, out)
                   : put_int64(to, widened(from->type, value.bytes), out);
    value.definition++;
    return put_cell(to, value, out);
}

faro_status render_cells(const struct typed_layout *layout, enum join_side side,
                         const struct format *format, struct bytes record, struct region *spare,
                         struct record_buffer *out)
{
    const struct row_schema *schema = format->schema;
    if (!schema)
        return render_fields(layout, side, format, record, spare, out);
    struct row_cursor cursor = row_cursor_of(schema, record);
    for (size_t s = 0; s < layout->step_counts[side]; s++) {
        const struct cell_step *step = &layout->steps[side][s];
        const uint8_t *cell = row_seek(&cursor, step->source);
        uint32_t end = step->source + step->count;
        if (step->kind == STEP_COPY) {
            const uint8_t *after =
                end == schema->leaf_count ? record.data + record.size : row_seek(&cursor, end);
            TRY(value_copy(out, (struct bytes){cell, after - cell}));
            continue;
        }
        for (uint32_t i = 0; i < step->count; i++)
            TRY(convert_cell(step->kind, &schema->leaves[step->source + i],
                             &layout->schema.leaves[step->leaf + i], &cell, out));
    }
    return FARO_OK;
}

faro_status render_missing_cells(const struct typed_layout *layout, enum join_side side,
                                 const struct field *key_fields, size_t key_count,
                                 struct region *spare, struct record_buffer *out)
{
    const struct row_schema *schema = &layout->schema;
    uint32_t end = side == SIDE_LEFT ? layout->left_leaves : schema->leaf_count;
    for (uint32_t leaf = side == SIDE_LEFT ? 0 : layout->left_leaves; leaf < end; leaf++) {
        size_t key = 0;
        while (key < key_count && layout->key_leaves[key] != leaf)
            key++;
        TRY(key < key_count ? put_field(schema, leaf, &key_fields[key], spare, out)
                            : put_null(&schema->leaves[leaf], out));
    }
    return FARO_OK;
}
