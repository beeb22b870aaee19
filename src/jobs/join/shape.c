/* Works out the columns of a join's output, and spells its header. */
#include "jobs/join/shape.h"

#include <stdio.h>

#include "jobs/join/pen.h"

#define CLASH_SUFFIX "_right"

static const struct bytes no_key;

/* What building a shape needs for a while. */
struct draft {
    struct shape *shape;
    struct input *const *inputs;
    struct region copies[2];
    struct bytes samples[2]; /* the header or else the first record, followed by slack */
    struct pen text;
    struct arena names; /* of the output's columns */
    struct pen name;
};

static faro_status measure_side(struct draft *draft, enum join_side side,
                                const struct columns *columns)
{
    struct shape *shape = draft->shape;
    const struct input *input = draft->inputs[side];
    struct bytes sample = input->header.size ? input->header : input->first;

    if (!format_is_table(&input->format) && input->format.kind != FORMAT_JSONL)
        return fail(FARO_E_ARGUMENT,
                    "%s: %s records have no columns to put side by side; "
                    "they can be filtered, with --how semi or --how anti",
                    input->name, format_name(&input->format).text);
    if (!format_is_table(&input->format))
        return FARO_OK;

    /* A blank side is as wide as its key needs. Names that it never gave are put in front. */
    if (!sample.size)
        columns = key_spec_columns(input->key);
    for (size_t i = 0; i < shape->key_count; i++) {
        bool placed = columns && i < columns->count &&
                      (sample.size || !columns_are_named(columns->at[i].name));
        shape->key_fields[side][i] = placed ? columns->at[i].index : i;
        shape->widths[side] = MAX(shape->widths[side], shape->key_fields[side][i] + 1);
    }
    if (!sample.size)
        return FARO_OK;

    TRY(region_reserve(&draft->copies[side], &input->engine->budget, sample.size));
    memcpy(draft->copies[side].data, sample.data, sample.size);
    draft->samples[side] = (struct bytes){draft->copies[side].data, sample.size};
    shape->widths[side] = fields_count(&input->format, draft->samples[side]);
    shape->strict[side] = input->header.size;
    return FARO_OK;
}

/* Nothing could match, and an outer join's rows would not fit under its header. */
static faro_status check_whole_records(const struct draft *draft)
{
    const struct shape *shape = draft->shape;
    if (shape->key_count || !shape->strict[SIDE_LEFT] || !shape->strict[SIDE_RIGHT] ||
        shape->widths[SIDE_LEFT] == shape->widths[SIDE_RIGHT])
        return FARO_OK;
    return fail(FARO_E_ARGUMENT,
                "%s has %zu columns and %s has %zu, so whole records cannot match; "
                "name the key with --by",
                draft->inputs[SIDE_LEFT]->name, shape->widths[SIDE_LEFT],
                draft->inputs[SIDE_RIGHT]->name, shape->widths[SIDE_RIGHT]);
}

static bool right_field_is_printed(const struct shape *shape, size_t field)
{
    return shape->key_count && shape_key_at(shape, SIDE_RIGHT, field) == shape->key_count;
}

static faro_status write_line_end(struct draft *draft)
{
    const struct format *format = draft->shape->formats[SIDE_LEFT];
    const struct input *left = draft->inputs[SIDE_LEFT];
    struct bytes sample = left->header.size ? left->header : left->first;

    if (sample.size && format_content(format, sample).size + 2 == sample.size)
        TRY(pen_literal(&draft->text, "\r"));
    return pen_put(&draft->text, &format->terminator, 1);
}

static faro_status write_no_right(struct draft *draft)
{
    const struct shape *shape = draft->shape;
    size_t count = shape->formats[SIDE_RIGHT]->kind == FORMAT_JSONL && shape->key_count;

    for (size_t field = 0; field < shape->widths[SIDE_RIGHT]; field++)
        count += right_field_is_printed(shape, field);
    if (shape->kind == SHAPE_JSON)
        TRY(pen_literal(&draft->text, ",\"right\":null}"));
    else
        TRY(pen_repeat(&draft->text, shape->formats[SIDE_LEFT]->separator, count));
    return write_line_end(draft);
}

static faro_status draft_name(struct draft *draft, const struct field *field)
{
    struct bytes name;
    TRY(field_value(field, &draft->name.spare, draft->names.budget, &name));
    return pen_copy(&draft->name, name);
}

static bool name_is_taken(const struct draft *draft)
{
    struct bytes name = {draft->names.values.data + draft->names.value_bytes, draft->name.size};
    struct records taken = arena_records(&draft->names);

    for (uint32_t i = 0; i < taken.count; i++)
        if (bytes_equal(records_value(&taken, i), name))
            return true;
    return false;
}

/* Makes the drafted name unlike all the earlier ones, and gives it in *name. */
static faro_status settle_name(struct draft *draft, struct bytes *name)
{
    while (name_is_taken(draft))
        TRY(pen_literal(&draft->name, CLASH_SUFFIX));
    TRY(pen_finish(&draft->name, no_key));
    struct records names = arena_records(&draft->names);
    *name = records_value(&names, names.count - 1);
    return FARO_OK;
}

static faro_status write_right_name(struct draft *draft)
{
    const struct format *format = draft->shape->formats[SIDE_LEFT];
    struct bytes name;

    TRY(settle_name(draft, &name));
    TRY(pen_put(&draft->text, &format->separator, 1));
    faro_status status = pen_value(&draft->text, format, name);
    return status ? fail_at(status, "%s: header", draft->inputs[SIDE_RIGHT]->name) : FARO_OK;
}

static faro_status write_right_names(struct draft *draft)
{
    const struct shape *shape = draft->shape;
    struct field field;

    if (shape->formats[SIDE_RIGHT]->kind == FORMAT_JSONL && shape->key_count) {
        TRY(pen_literal(&draft->name, "right"));
        return write_right_name(draft);
    }
    if (!draft->samples[SIDE_RIGHT].size) {
        for (size_t index = 0; index < shape->widths[SIDE_RIGHT]; index++)
            if (right_field_is_printed(shape, index))
                TRY(pen_put(&draft->text, &shape->formats[SIDE_LEFT]->separator, 1));
        return FARO_OK;
    }
    struct field_cursor cursor = fields_of(shape->formats[SIDE_RIGHT], draft->samples[SIDE_RIGHT]);
    for (size_t index = 0; fields_next(&cursor, &field); index++) {
        char numbered[32];
        if (!right_field_is_printed(shape, index))
            continue;
        if (shape->strict[SIDE_RIGHT])
            TRY(draft_name(draft, &field));
        else
            TRY(pen_put(&draft->name, numbered, sprintf(numbered, "column%zu", index + 1)));
        TRY(write_right_name(draft));
    }
    return FARO_OK;
}

static faro_status write_left_names(struct draft *draft)
{
    const struct format *format = draft->shape->formats[SIDE_LEFT];
    struct field_cursor cursor = fields_of(format, draft->samples[SIDE_LEFT]);
    struct field field;

    while (fields_next(&cursor, &field)) {
        TRY(draft_name(draft, &field));
        TRY(pen_finish(&draft->name, no_key));
    }
    return pen_copy(&draft->text, format_content(format, draft->samples[SIDE_LEFT]));
}

/* For a blank left side: its key columns go by the right's names. */
static faro_status write_borrowed_names(struct draft *draft, const struct columns *columns)
{
    const struct shape *shape = draft->shape;
    const struct format *format = shape->formats[SIDE_LEFT];

    for (size_t field = 0; field < shape->widths[SIDE_LEFT]; field++) {
        size_t column = shape_key_at(shape, SIDE_LEFT, field);
        const char *name = column < shape->key_count ? columns->at[column].name : "";
        TRY(pen_repeat(&draft->text, format->separator, field > 0));
        TRY(pen_value(&draft->text, format, bytes_of_string(name)));
    }
    return FARO_OK;
}

static faro_status write_top(struct draft *draft, const struct join_key keys[2])
{
    const struct shape *shape = draft->shape;
    const struct input *left = draft->inputs[SIDE_LEFT];
    bool borrows = input_is_blank(left) && shape->strict[SIDE_RIGHT] && shape->key_count;

    if (shape->kind != SHAPE_COLUMNS || !(shape->strict[SIDE_LEFT] || borrows))
        return pen_put(&draft->text, left->top.data, left->top.size);
    TRY(pen_put(&draft->text, left->top.data, left->top.size - left->header.size));
    TRY(borrows ? write_borrowed_names(draft, keys[SIDE_RIGHT].columns) : write_left_names(draft));
    TRY(write_right_names(draft));
    return write_line_end(draft);
}

static faro_status write_members(struct draft *draft)
{
    const struct shape *shape = draft->shape;
    struct field_cursor cursor = fields_of(shape->formats[SIDE_RIGHT], draft->samples[SIDE_RIGHT]);
    struct field field;
    struct bytes name;

    while (fields_next(&cursor, &field)) {
        TRY(draft_name(draft, &field));
        TRY(settle_name(draft, &name));
        TRY(pen_value(&draft->text, shape->formats[SIDE_LEFT], name));
        TRY(pen_literal(&draft->text, ":"));
        TRY(pen_finish(&draft->text, no_key));
    }
    return FARO_OK;
}

static faro_status build(struct draft *draft, const struct join_key keys[2])
{
    const struct shape *shape = draft->shape;
    bool joins = shape->kind != SHAPE_FILTER;

    if (joins) {
        TRY(measure_side(draft, SIDE_LEFT, keys[SIDE_LEFT].columns));
        TRY(measure_side(draft, SIDE_RIGHT, keys[SIDE_RIGHT].columns));
        TRY(check_whole_records(draft));
        TRY(write_line_end(draft));
    }
    TRY(pen_finish(&draft->text, no_key));
    if (joins)
        TRY(write_no_right(draft));
    TRY(pen_finish(&draft->text, no_key));
    TRY(write_top(draft, keys));
    TRY(pen_finish(&draft->text, no_key));
    return shape->kind == SHAPE_JSON && shape->strict[SIDE_RIGHT] ? write_members(draft) : FARO_OK;
}

faro_status shape_open(const struct join_options *options, const struct join_key keys[2],
                       struct shape *shape)
{
    const struct input *left = options->inputs[SIDE_LEFT], *right = options->inputs[SIDE_RIGHT];
    const struct columns *columns = keys[input_is_blank(left) ? SIDE_RIGHT : SIDE_LEFT].columns;
    struct budget *budget = &left->engine->budget;

    if (options->how == JOIN_SEMI || options->how == JOIN_ANTI)
        shape->kind = SHAPE_FILTER;
    else
        shape->kind = left->format.kind == FORMAT_JSONL ? SHAPE_JSON : SHAPE_COLUMNS;
    shape->formats[SIDE_LEFT] = &left->format;
    shape->formats[SIDE_RIGHT] = &right->format;
    shape->same_format = format_equal(&left->format, &right->format);
    shape->stand_ins = options->how == JOIN_RIGHT || options->how == JOIN_FULL;
    shape->key_count = columns ? columns->count : 0;
    shape->texts.budget = budget;

    struct draft draft = {.shape = shape, .inputs = options->inputs, .names.budget = budget};
    draft.text.arena = &shape->texts;
    draft.name.arena = &draft.names;
    faro_status status = build(&draft, keys);
    region_free(&draft.copies[SIDE_LEFT]);
    region_free(&draft.copies[SIDE_RIGHT]);
    region_free(&draft.name.spare);
    arena_free(&draft.names);
    return status;
}

void shape_close(struct shape *shape)
{
    arena_free(&shape->texts);
}
