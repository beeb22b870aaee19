#include "ops/join/render.h"

#include "format/json.h"
#include "format/row.h"
#include "format/split.h"
#include "ops/join/typed_render.h"

_Static_assert(COLUMNS_MAX <= 64, "members_met has a bit for each");

static faro_status refuse_width(const struct renderer *renderer, struct bytes record)
{
    const struct row_layout *layout = renderer->layout;
    return fail(FARO_E_INPUT,
                "the row has %zu fields and the header has %zu, so the joined columns would not "
                "line up; look for a stray separator, or name the other columns",
                fields_count(layout->formats[renderer->side], record),
                layout->widths[renderer->side]);
}

/* Gives a row of `count` fields the empty ones that it lacks. */
static faro_status pad(struct renderer *renderer, size_t count)
{
    const struct row_layout *layout = renderer->layout;
    return value_repeat(&renderer->worker->rows, layout->formats[SIDE_LEFT]->separator,
                        layout->widths[renderer->side] - count);
}

static faro_status write_cells(struct renderer *renderer, struct bytes record)
{
    struct worker *worker = renderer->worker;
    TRY(value_repeat(&worker->rows, 0, renderer->side == SIDE_LEFT ? ROW_SIZE_BYTES : 0));
    return render_cells(&renderer->layout->typed, renderer->side,
                        renderer->layout->formats[renderer->side], record, &worker->text,
                        &worker->rows);
}

static faro_status write_stand_in_cells(struct renderer *renderer, struct bytes record)
{
    const struct join_key *key = renderer->key;
    struct worker *worker = renderer->worker;
    if (key->columns && !key->checked)
        TRY(columns_pick(key->columns, record, renderer->key_fields));
    TRY(value_repeat(&worker->rows, 0, ROW_SIZE_BYTES));
    return render_missing_cells(&renderer->layout->typed, SIDE_LEFT, renderer->key_fields,
                                renderer->layout->key_count, &worker->text, &worker->rows);
}

static ALWAYS_INLINE faro_status write_left(struct renderer *renderer, struct bytes record)
{
    const struct row_layout *layout = renderer->layout;
    const struct format *format = layout->formats[SIDE_LEFT];

    if (layout->kind == LAYOUT_FILTER)
        return value_copy(&renderer->worker->rows, record);
    if (layout->kind == LAYOUT_TYPED)
        return write_cells(renderer, record);
    if (layout->kind == LAYOUT_JSON)
        TRY(value_put_literal(&renderer->worker->rows, "{\"left\":"));
    TRY(value_copy(&renderer->worker->rows, format_content(format, record)));
    if (!layout->strict[SIDE_LEFT])
        return FARO_OK;

    size_t count = fields_count(format, record);
    if (LIKELY(count == layout->widths[SIDE_LEFT]))
        return FARO_OK;
    return count < layout->widths[SIDE_LEFT] ? pad(renderer, count)
                                             : refuse_width(renderer, record);
}

/* Writes one of the right's fields in the left's format. */
static ALWAYS_INLINE faro_status write_field(struct renderer *renderer, const struct field *field)
{
    const struct row_layout *layout = renderer->layout;
    if (layout->same_format && layout->kind == LAYOUT_COLUMNS)
        return value_copy(&renderer->worker->rows, field->raw);
    struct bytes value;
    TRY(field_value(field, &renderer->worker->text, renderer->worker->job->budget, &value));
    return value_put_field(&renderer->worker->rows, layout->formats[SIDE_LEFT], value);
}

static ALWAYS_INLINE faro_status write_separator(struct renderer *renderer)
{
    return value_put(&renderer->worker->rows, &renderer->layout->formats[SIDE_LEFT]->separator, 1);
}

/* Writes the fields that are not the key's, and keeps those that are for the stand-in. */
static faro_status write_right_fields(struct renderer *renderer, struct bytes record)
{
    const struct row_layout *layout = renderer->layout;
    struct field_cursor cursor = fields_of(layout->formats[SIDE_RIGHT], record);
    struct field field;
    size_t count = 0;

    for (; fields_next(&cursor, &field); count++) {
        bool is_key = false;
        for (size_t i = 0; i < layout->key_count; i++) {
            if (layout->key_fields[SIDE_RIGHT][i] == count) {
                renderer->key_fields[i] = field;
                is_key = true;
            }
        }
        if (!is_key) {
            TRY(write_separator(renderer));
            TRY(write_field(renderer, &field));
        }
    }
    if (LIKELY(count == layout->widths[SIDE_RIGHT]) || !layout->strict[SIDE_RIGHT])
        return FARO_OK;
    return count < layout->widths[SIDE_RIGHT] ? pad(renderer, count)
                                              : refuse_width(renderer, record);
}

/* An object if the right has a header, and else an array. */
static faro_status write_fields_as_json(struct renderer *renderer, struct bytes record)
{
    const struct row_layout *layout = renderer->layout;
    struct field_cursor cursor = fields_of(layout->formats[SIDE_RIGHT], record);
    struct record_buffer *out = &renderer->worker->rows;
    bool named = layout->strict[SIDE_RIGHT];
    struct field field;

    for (size_t index = 0; fields_next(&cursor, &field); index++) {
        if (named && index == layout->widths[SIDE_RIGHT])
            return refuse_width(renderer, record);
        TRY(value_put(out, index ? "," : named ? "{" : "[", 1));
        if (named)
            TRY(value_copy(out, layout_text(layout, LAYOUT_MEMBERS + index)));
        TRY(write_field(renderer, &field));
    }
    return value_put(out, named ? "}" : "]", 1);
}

static faro_status write_right_text(struct renderer *renderer, struct bytes record)
{
    const struct row_layout *layout = renderer->layout;
    const struct format *format = layout->formats[SIDE_RIGHT];
    struct record_buffer *out = &renderer->worker->rows;
    bool json = format->kind == FORMAT_JSONL;

    if (layout->kind == LAYOUT_TYPED)
        return write_cells(renderer, record);
    if (layout->kind == LAYOUT_JSON) {
        TRY(value_put_literal(out, ",\"right\":"));
        TRY(json ? value_copy(out, format_content(format, record))
                 : write_fields_as_json(renderer, record));
        TRY(value_put_literal(out, "}"));
    } else if (layout->key_count && json) {
        TRY(write_separator(renderer));
        TRY(value_put_field(out, layout->formats[SIDE_LEFT], format_content(format, record)));
    } else if (layout->key_count) {
        TRY(write_right_fields(renderer, record));
    }
    return value_copy(out, layout_text(layout, LAYOUT_LINE_END));
}

/* Where the whole record is the key, it is all that the left would have had. */
static faro_status write_whole_record(struct renderer *renderer, struct bytes record)
{
    const struct format *format = renderer->layout->formats[SIDE_RIGHT];
    struct field_cursor cursor = fields_of(format, record);
    struct field field;

    if (format->kind == FORMAT_JSONL)
        return value_put_field(&renderer->worker->rows, renderer->layout->formats[SIDE_LEFT],
                               format_content(format, record));
    for (bool first = true; fields_next(&cursor, &field); first = false) {
        if (!first)
            TRY(write_separator(renderer));
        TRY(write_field(renderer, &field));
    }
    return FARO_OK;
}

static faro_status write_stand_in(struct renderer *renderer, struct bytes record)
{
    const struct row_layout *layout = renderer->layout;

    if (layout->kind == LAYOUT_TYPED)
        return write_stand_in_cells(renderer, record);
    if (layout->kind == LAYOUT_JSON)
        return value_put_literal(&renderer->worker->rows, "{\"left\":null");
    if (!layout->key_count)
        return write_whole_record(renderer, record);
    for (size_t field = 0; field < layout->widths[SIDE_LEFT]; field++) {
        size_t column = layout_key_at(layout, SIDE_LEFT, field);
        if (field)
            TRY(write_separator(renderer));
        if (column < layout->key_count)
            TRY(write_field(renderer, &renderer->key_fields[column]));
    }
    return FARO_OK;
}

static faro_status write_right(struct renderer *renderer, struct bytes record)
{
    struct record_buffer *out = &renderer->worker->rows;
    uint8_t size[STAND_IN_SIZE_BYTES];

    if (renderer->layout->kind == LAYOUT_FILTER)
        return FARO_OK;
    TRY(write_right_text(renderer, record));
    if (!renderer->layout->stand_ins)
        return FARO_OK;
    size_t begin = out->partial_bytes;
    TRY(write_stand_in(renderer, record));
    store_le32(size, out->partial_bytes - begin);
    return value_put(out, size, sizeof size);
}

/* A record that is its own key is not parsed for it, yet it becomes part of a JSON text. */
static faro_status check_json(const struct format *format, struct bytes record)
{
    struct field whole;
    if (format->kind != FORMAT_JSONL)
        return FARO_OK;
    return json_find(format_content(format, record), &(struct json_path){0}, 1, &whole);
}

static ALWAYS_INLINE faro_status render_row(struct renderer *renderer, struct bytes record,
                                            struct position position)
{
    const struct join_key *key = renderer->key;
    struct record_buffer *out = &renderer->worker->rows;
    struct bytes encoded = {0};

    if (key->checked) {
        TRY(columns_pick(key->columns, record, renderer->key_fields));
        TRY(join_key_check(key, renderer->side, renderer->key_fields, &renderer->worker->keys,
                           &encoded));
        for (size_t i = 0; i < key->columns->count; i++)
            renderer->members_met |= (uint64_t)(renderer->key_fields[i].type != FIELD_MISSING) << i;
    } else if (UNLIKELY(renderer->layout->kind == LAYOUT_JSON)) {
        TRY(check_json(renderer->layout->formats[renderer->side], record));
    }
    if (renderer->layout->row_id_bytes) {
        uint8_t *room;
        TRY(value_room(out, ROW_ID_BYTES, &room));
        store_be64(room, row_id_make(renderer->side, position));
        out->partial_bytes = renderer->layout->row_id_bytes;
    }
    TRY(renderer->side == SIDE_LEFT ? write_left(renderer, record) : write_right(renderer, record));
    return value_end(out, encoded);
}

/* Whether a side's fragments are made of its records' own bytes, with nothing to convert. */
static bool is_verbatim(const struct renderer *renderer)
{
    const struct row_layout *layout = renderer->layout;
    return layout->kind == LAYOUT_COLUMNS && !renderer->key->checked &&
           (renderer->side == SIDE_LEFT ||
            (layout->same_format && layout->key_count == 1 && !layout->stand_ins));
}

/* fields_count(), which without quotes is a count of separators. */
static ALWAYS_INLINE size_t count_fields(const struct format *format, struct bytes record,
                                         struct bytes row)
{
    size_t count = 1;
    for (size_t at = 0; at < row.size; at += 32) {
        const uint8_t *window = row.data + at;
        uint32_t within = low_bits(row.size - at);
        if (UNLIKELY((match16(window, '"') | match16(window + 16, '"') << 16) & within))
            return fields_count(format, record);
        uint32_t separators =
            (match16(window, format->separator) | match16(window + 16, format->separator) << 16) &
            within;
        for (; separators; separators &= separators - 1)
            count++;
    }
    return count;
}

/* Writes all fields but one, each after a separator. Returns how many the row has. */
static ALWAYS_INLINE size_t copy_other_fields(const struct format *format, struct bytes row,
                                              size_t left_out, uint8_t **out)
{
    struct splitter splitter = splitter_at(format, row.data, row.data + row.size);
    size_t count = 0;
    for (; splitter.at <= splitter.end; count++) {
        struct bytes field = splitter_next(&splitter).raw;
        if (count == left_out)
            continue;
        **out = format->separator;
        copy_loosely(*out + 1, field.data, field.size);
        *out += 1 + field.size;
    }
    return count;
}

/*
 * render_row() for such a side, with the buffer's state in registers, which is twice as fast. It
 * stops at a row that has the wrong width or needs more room, and returns its ordinal.
 */
static ALWAYS_INLINE uint32_t render_verbatim(struct renderer *renderer, enum join_side side,
                                              const struct input_batch *batch, uint32_t next,
                                              size_t memory_bytes)
{
    const struct row_layout *layout = renderer->layout;
    const struct format format = *layout->formats[side];
    const struct records records = batch->records;
    const struct bytes line_end = layout_text(layout, LAYOUT_LINE_END);
    const size_t id_bytes = layout->row_id_bytes, key_field = layout->key_fields[side][0];
    const size_t width = layout->strict[side] ? layout->widths[side] : 0;
    const uint64_t first_id = row_id_make(side, batch->position);
    struct record_buffer *buffer = &renderer->worker->rows;
    uint8_t *values = buffer->values.data;
    uint32_t *value_at = (uint32_t *)buffer->value_at.data;
    const size_t room = buffer->values.size, most = buffer->value_at.size / sizeof *value_at;
    size_t used = buffer->value_bytes, count = buffer->count;

    for (; next < records.count && count + 2 <= most; next++) {
        struct bytes record = records_value(&records, next), row = format_content(&format, record);
        size_t bound = used + id_bytes + record.size + line_end.size;
        if (bound >= room || bound + count * RECORD_OFFSET_BYTES >= memory_bytes)
            break;
        store_be64(values + used, first_id + next);
        uint8_t *out = values + used + id_bytes;
        size_t fields = side == SIDE_RIGHT ? copy_other_fields(&format, row, key_field, &out)
                        : width            ? count_fields(&format, record, row)
                                           : 0;
        if (width && fields != width)
            break;
        struct bytes rest = side == SIDE_LEFT ? row : line_end;
        copy_loosely(out, rest.data, rest.size);
        value_at[++count] = used = out + rest.size - values;
    }
    buffer->value_bytes = used;
    buffer->count = count;
    return next;
}

/* Whether a record is too long to copy without need, and holds its fragment as it is. */
static bool can_skip_copy(const struct renderer *renderer, struct bytes record, size_t memory_bytes)
{
    const struct row_layout *layout = renderer->layout;
    return record.size > memory_bytes && renderer->side == SIDE_LEFT && !renderer->key->checked &&
           layout->kind == LAYOUT_COLUMNS && !layout->row_id_bytes &&
           (!layout->strict[SIDE_LEFT] ||
            fields_count(layout->formats[SIDE_LEFT], record) == layout->widths[SIDE_LEFT]);
}

static struct records view_in_batch(struct renderer *renderer, const struct records *batch,
                                    uint32_t ordinal)
{
    struct bytes fragment =
        format_content(renderer->layout->formats[SIDE_LEFT], records_value(batch, ordinal));
    renderer->view_at[1] = fragment.size;
    return (struct records){fragment.data, renderer->view_at, batch->keys, batch->key_at + ordinal,
                            1};
}

faro_status render_rows(struct renderer *renderer, const struct input_batch *batch,
                        size_t memory_bytes, uint32_t *next, struct records *rows)
{
    struct record_buffer *buffer = &renderer->worker->rows;
    struct position position = batch->position;
    uint32_t first = *next;

    record_buffer_clear(buffer);
    if (can_skip_copy(renderer, records_value(&batch->records, first), memory_bytes)) {
        *rows = view_in_batch(renderer, &batch->records, (*next)++);
        return FARO_OK;
    }
    do {
        position.record = batch->position.record + *next;
        TRY(render_row(renderer, records_value(&batch->records, *next), position));
        ++*next;
        if (is_verbatim(renderer))
            *next = renderer->side == SIDE_LEFT
                        ? render_verbatim(renderer, SIDE_LEFT, batch, *next, memory_bytes)
                        : render_verbatim(renderer, SIDE_RIGHT, batch, *next, memory_bytes);
    } while (*next < batch->records.count &&
             record_buffer_bytes(buffer, 0) + records_value(&batch->records, *next).size <
                 memory_bytes);

    *rows = record_buffer_records(buffer);
    if (!renderer->key->checked) {
        rows->keys = batch->records.keys;
        rows->key_at = batch->records.key_at + first;
    }
    return FARO_OK;
}
