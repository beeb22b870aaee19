/* Renders records as their shares of output rows. */
#include "jobs/join/render.h"

#include "record/json.h"

_Static_assert(COLUMNS_MAX <= 64, "members_met has a bit for each");

void renderer_open(struct renderer *renderer, const struct shape *shape, const struct join_key *key,
                   enum join_side side)
{
    struct budget *budget = shape->texts.budget;
    *renderer = (struct renderer){.shape = shape, .key = key, .side = side};
    renderer->rows.budget = renderer->buffer.budget = budget;
    renderer->pen.arena = &renderer->rows;
}

void renderer_close(struct renderer *renderer)
{
    arena_free(&renderer->rows);
    region_free(&renderer->pen.spare);
    key_buffer_free(&renderer->buffer);
}

static bool is_stretched(const struct renderer *renderer, size_t memory_bytes)
{
    return renderer->rows.key_bytes + renderer->rows.value_bytes > 2 * memory_bytes;
}

void renderer_shed(struct renderer *renderer, size_t memory_bytes)
{
    if (is_stretched(renderer, memory_bytes))
        arena_free(&renderer->rows);
}

static faro_status refuse_width(const struct renderer *renderer, struct bytes record)
{
    const struct shape *shape = renderer->shape;
    return fail(FARO_E_INPUT,
                "the row has %zu fields and the header has %zu, so the joined columns would not "
                "line up; look for a stray separator, or name the other columns",
                fields_count(shape->formats[renderer->side], record),
                shape->widths[renderer->side]);
}

/* Gives a row of `count` fields the empty ones that it lacks. */
static faro_status pad(struct renderer *renderer, size_t count)
{
    const struct shape *shape = renderer->shape;
    return pen_repeat(&renderer->pen, shape->formats[SIDE_LEFT]->separator,
                      shape->widths[renderer->side] - count);
}

static ALWAYS_INLINE faro_status write_left(struct renderer *renderer, struct bytes record)
{
    const struct shape *shape = renderer->shape;
    const struct format *format = shape->formats[SIDE_LEFT];

    if (shape->kind == SHAPE_FILTER)
        return pen_copy(&renderer->pen, record);
    if (shape->kind == SHAPE_JSON)
        TRY(pen_literal(&renderer->pen, "{\"left\":"));
    TRY(pen_copy(&renderer->pen, format_content(format, record)));
    if (!shape->strict[SIDE_LEFT])
        return FARO_OK;

    size_t count = fields_count(format, record);
    if (LIKELY(count == shape->widths[SIDE_LEFT]))
        return FARO_OK;
    return count < shape->widths[SIDE_LEFT] ? pad(renderer, count) : refuse_width(renderer, record);
}

/* Writes one of the right's fields in the left's format. */
static ALWAYS_INLINE faro_status write_field(struct renderer *renderer, const struct field *field)
{
    const struct shape *shape = renderer->shape;
    if (shape->same_format && shape->kind == SHAPE_COLUMNS)
        return pen_copy(&renderer->pen, field->raw);
    return pen_field(&renderer->pen, shape->formats[SIDE_LEFT], field);
}

static ALWAYS_INLINE faro_status write_separator(struct renderer *renderer)
{
    return pen_put(&renderer->pen, &renderer->shape->formats[SIDE_LEFT]->separator, 1);
}

/* Writes the fields that are not the key's, and keeps those that are for the stand-in. */
static faro_status write_right_fields(struct renderer *renderer, struct bytes record)
{
    const struct shape *shape = renderer->shape;
    struct field_cursor cursor = fields_of(shape->formats[SIDE_RIGHT], record);
    struct field field;
    size_t count = 0;

    for (; fields_next(&cursor, &field); count++) {
        bool is_key = false;
        for (size_t i = 0; i < shape->key_count; i++) {
            if (shape->key_fields[SIDE_RIGHT][i] == count) {
                renderer->key_fields[i] = field;
                is_key = true;
            }
        }
        if (!is_key) {
            TRY(write_separator(renderer));
            TRY(write_field(renderer, &field));
        }
    }
    if (LIKELY(count == shape->widths[SIDE_RIGHT]) || !shape->strict[SIDE_RIGHT])
        return FARO_OK;
    return count < shape->widths[SIDE_RIGHT] ? pad(renderer, count)
                                             : refuse_width(renderer, record);
}

/* An object if the right has a header, and else an array. */
static faro_status write_fields_as_json(struct renderer *renderer, struct bytes record)
{
    const struct shape *shape = renderer->shape;
    struct field_cursor cursor = fields_of(shape->formats[SIDE_RIGHT], record);
    struct pen *pen = &renderer->pen;
    bool named = shape->strict[SIDE_RIGHT];
    struct field field;

    for (size_t index = 0; fields_next(&cursor, &field); index++) {
        if (named && index == shape->widths[SIDE_RIGHT])
            return refuse_width(renderer, record);
        TRY(pen_put(pen, index ? "," : named ? "{" : "[", 1));
        if (named)
            TRY(pen_copy(pen, shape_text(shape, SHAPE_MEMBERS + index)));
        TRY(write_field(renderer, &field));
    }
    return pen_put(pen, named ? "}" : "]", 1);
}

static faro_status write_right_text(struct renderer *renderer, struct bytes record)
{
    const struct shape *shape = renderer->shape;
    const struct format *format = shape->formats[SIDE_RIGHT];
    struct pen *pen = &renderer->pen;
    bool json = format->kind == FORMAT_JSONL;

    if (shape->kind == SHAPE_JSON) {
        TRY(pen_literal(pen, ",\"right\":"));
        TRY(json ? pen_copy(pen, format_content(format, record))
                 : write_fields_as_json(renderer, record));
        TRY(pen_literal(pen, "}"));
    } else if (shape->key_count && json) {
        TRY(write_separator(renderer));
        TRY(pen_value(pen, shape->formats[SIDE_LEFT], format_content(format, record)));
    } else if (shape->key_count) {
        TRY(write_right_fields(renderer, record));
    }
    return pen_copy(pen, shape_text(shape, SHAPE_LINE_END));
}

/* Where the whole record is the key, it is all that the left would have had. */
static faro_status write_whole_record(struct renderer *renderer, struct bytes record)
{
    const struct format *format = renderer->shape->formats[SIDE_RIGHT];
    struct field_cursor cursor = fields_of(format, record);
    struct field field;

    if (format->kind == FORMAT_JSONL)
        return pen_value(&renderer->pen, renderer->shape->formats[SIDE_LEFT],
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
    const struct shape *shape = renderer->shape;

    if (shape->kind == SHAPE_JSON)
        return pen_literal(&renderer->pen, "{\"left\":null");
    if (!shape->key_count)
        return write_whole_record(renderer, record);
    for (size_t field = 0; field < shape->widths[SIDE_LEFT]; field++) {
        size_t column = shape_key_at(shape, SIDE_LEFT, field);
        if (field)
            TRY(write_separator(renderer));
        if (column < shape->key_count)
            TRY(write_field(renderer, &renderer->key_fields[column]));
    }
    return FARO_OK;
}

static faro_status write_right(struct renderer *renderer, struct bytes record)
{
    struct pen *pen = &renderer->pen;
    uint8_t size[STAND_IN_SIZE_BYTES];

    if (renderer->shape->kind == SHAPE_FILTER)
        return FARO_OK;
    TRY(write_right_text(renderer, record));
    if (!renderer->shape->stand_ins)
        return FARO_OK;
    size_t begin = pen->size;
    TRY(write_stand_in(renderer, record));
    store_le32(size, pen->size - begin);
    return pen_put(pen, size, sizeof size);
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
    struct pen *pen = &renderer->pen;
    struct bytes encoded = {0};

    if (key->checked) {
        TRY(columns_pick(key->columns, record, renderer->key_fields));
        TRY(join_key_check(key, renderer->side, renderer->key_fields, &renderer->buffer, &encoded));
        for (size_t i = 0; i < key->columns->count; i++)
            renderer->members_met |= (uint64_t)(renderer->key_fields[i].type != FIELD_MISSING) << i;
    } else if (UNLIKELY(renderer->shape->kind == SHAPE_JSON)) {
        TRY(check_json(renderer->shape->formats[renderer->side], record));
    }
    if (renderer->shape->stamp_bytes) {
        uint8_t *room;
        TRY(pen_room(pen, STAMP_BYTES, &room));
        store_be64(room, stamp_make(renderer->side, position));
        pen->size = renderer->shape->stamp_bytes;
    }
    TRY(renderer->side == SIDE_LEFT ? write_left(renderer, record) : write_right(renderer, record));
    return pen_finish(pen, encoded);
}

/* Whether a record is too long to copy without need, and holds its share as it is. */
static bool can_lend(const struct renderer *renderer, struct bytes record, size_t memory_bytes)
{
    const struct shape *shape = renderer->shape;
    return record.size > memory_bytes && renderer->side == SIDE_LEFT && !renderer->key->checked &&
           shape->kind == SHAPE_COLUMNS && !shape->stamp_bytes &&
           (!shape->strict[SIDE_LEFT] ||
            fields_count(shape->formats[SIDE_LEFT], record) == shape->widths[SIDE_LEFT]);
}

static struct records lend(struct renderer *renderer, const struct records *batch, uint32_t ordinal)
{
    struct bytes share =
        format_content(renderer->shape->formats[SIDE_LEFT], records_value(batch, ordinal));
    renderer->lent_at[1] = share.size;
    return (struct records){share.data, renderer->lent_at, batch->keys, batch->key_at + ordinal, 1};
}

faro_status render_rows(struct renderer *renderer, const struct feed_batch *batch,
                        size_t memory_bytes, uint32_t *next, struct records *rows)
{
    struct arena *arena = &renderer->rows;
    struct position position = batch->position;
    uint32_t first = *next;
    size_t held;

    arena_clear(arena);
    if (can_lend(renderer, records_value(&batch->records, first), memory_bytes)) {
        *rows = lend(renderer, &batch->records, (*next)++);
        return FARO_OK;
    }
    do {
        position.record = batch->position.record + *next;
        TRY(render_row(renderer, records_value(&batch->records, *next), position));
        held = arena->value_bytes + arena->key_bytes + arena->count * ROW_OFFSET_BYTES;
    } while (++*next < batch->records.count &&
             held + records_value(&batch->records, *next).size < memory_bytes);

    if (UNLIKELY(is_stretched(renderer, memory_bytes))) {
        region_free(&renderer->pen.spare);
        key_buffer_free(&renderer->buffer);
    }
    *rows = arena_records(arena);
    if (!renderer->key->checked) {
        rows->keys = batch->records.keys;
        rows->key_at = batch->records.key_at + first;
    }
    return FARO_OK;
}
