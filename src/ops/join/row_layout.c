/* Works out the columns of a join's output, and spells its header. */
#include "ops/join/row_layout.h"

#include <stdio.h>

#include "ops/join/typed_render.h"

static const struct bytes no_key;

/* Temporary state, while a layout is built. */
struct layout_draft {
    struct row_layout *layout;
    struct input *const *inputs;
    struct region copies[2];
    struct bytes samples[2]; /* the header or else the first record, followed by slack */
    struct record_buffer *text;
    struct record_buffer names; /* of the output's columns */
    struct region unescaped;
};

static faro_status measure_side(struct layout_draft *draft, enum join_side side,
                                const struct columns *columns)
{
    struct row_layout *layout = draft->layout;
    const struct input *input = draft->inputs[side];
    struct bytes sample = input->header.size ? input->header : input->first;

    if (!format_is_table(&input->format) && input->format.kind != FORMAT_JSONL)
        return fail(FARO_E_ARGUMENT,
                    "%s: %s records have no columns to put side by side; "
                    "they can be filtered, with {how semi} or {how anti}",
                    input->name, format_name(&input->format).text);
    if (!format_is_table(&input->format))
        return FARO_OK;

    /* A blank side is as wide as its key needs. Names that it never gave are put in front. */
    if (!sample.size)
        columns = key_spec_columns(input->key);
    for (size_t i = 0; i < layout->key_count; i++) {
        bool placed = columns && i < columns->count &&
                      (sample.size || !columns_are_named(columns->at[i].name));
        layout->key_fields[side][i] = placed ? columns->at[i].index : i;
        layout->widths[side] = MAX(layout->widths[side], layout->key_fields[side][i] + 1);
    }
    if (!sample.size)
        return FARO_OK;

    TRY(region_copy(&draft->copies[side], input->job->budget, sample, &draft->samples[side]));
    layout->widths[side] = fields_count(&input->format, draft->samples[side]);
    layout->strict[side] = input->header.size;
    return FARO_OK;
}

/* Nothing could match, and an outer join's rows would not fit under its header. */
static faro_status check_whole_records(const struct layout_draft *draft)
{
    const struct row_layout *layout = draft->layout;
    if (layout->key_count || !layout->strict[SIDE_LEFT] || !layout->strict[SIDE_RIGHT] ||
        layout->widths[SIDE_LEFT] == layout->widths[SIDE_RIGHT])
        return FARO_OK;
    return fail(FARO_E_ARGUMENT,
                "%s has %zu columns and %s has %zu, so whole records cannot match; "
                "name the key with {by}",
                draft->inputs[SIDE_LEFT]->name, layout->widths[SIDE_LEFT],
                draft->inputs[SIDE_RIGHT]->name, layout->widths[SIDE_RIGHT]);
}

static bool right_field_is_printed(const struct row_layout *layout, size_t field)
{
    return layout->key_count && layout_key_at(layout, SIDE_RIGHT, field) == layout->key_count;
}

static faro_status write_line_end(struct layout_draft *draft)
{
    const struct format *format = draft->layout->formats[SIDE_LEFT];
    const struct input *left = draft->inputs[SIDE_LEFT];
    struct bytes sample = left->header.size ? left->header : left->first;

    if (sample.size && format_content(format, sample).size + 2 == sample.size)
        TRY(value_put_literal(draft->text, "\r"));
    return value_put(draft->text, &format->terminator, 1);
}

static faro_status write_no_right(struct layout_draft *draft)
{
    const struct row_layout *layout = draft->layout;
    size_t count = layout->formats[SIDE_RIGHT]->kind == FORMAT_JSONL && layout->key_count;

    for (size_t field = 0; field < layout->widths[SIDE_RIGHT]; field++)
        count += right_field_is_printed(layout, field);
    if (layout->kind == LAYOUT_JSON)
        TRY(value_put_literal(draft->text, ",\"right\":null}"));
    else
        TRY(value_repeat(draft->text, layout->formats[SIDE_LEFT]->separator, count));
    return write_line_end(draft);
}

static faro_status draft_name(struct layout_draft *draft, const struct field *field)
{
    struct bytes name;
    TRY(field_value(field, &draft->unescaped, draft->names.budget, &name));
    return value_copy(&draft->names, name);
}

static bool name_is_taken(const struct layout_draft *draft)
{
    struct bytes name = {draft->names.values.data + draft->names.value_bytes,
                         draft->names.partial_bytes};
    struct records taken = record_buffer_records(&draft->names);

    for (uint32_t i = 0; i < taken.count; i++)
        if (bytes_equal(records_value(&taken, i), name))
            return true;
    return false;
}

/* Makes the drafted name unlike all the earlier ones, and gives it in *name. */
static faro_status make_name_unique(struct layout_draft *draft, struct bytes *name)
{
    while (name_is_taken(draft))
        TRY(value_put_literal(&draft->names, CLASH_SUFFIX));
    TRY(value_end(&draft->names, no_key));
    struct records names = record_buffer_records(&draft->names);
    *name = records_value(&names, names.count - 1);
    return FARO_OK;
}

static faro_status write_right_name(struct layout_draft *draft)
{
    const struct format *format = draft->layout->formats[SIDE_LEFT];
    struct bytes name;

    TRY(make_name_unique(draft, &name));
    TRY(value_put(draft->text, &format->separator, 1));
    faro_status status = value_put_field(draft->text, format, name);
    return status ? fail_at(status, "%s: header", draft->inputs[SIDE_RIGHT]->name) : FARO_OK;
}

static faro_status write_right_names(struct layout_draft *draft)
{
    const struct row_layout *layout = draft->layout;
    struct field field;

    if (layout->formats[SIDE_RIGHT]->kind == FORMAT_JSONL && layout->key_count) {
        TRY(value_put_literal(&draft->names, "right"));
        return write_right_name(draft);
    }
    if (!draft->samples[SIDE_RIGHT].size) {
        for (size_t index = 0; index < layout->widths[SIDE_RIGHT]; index++)
            if (right_field_is_printed(layout, index))
                TRY(value_put(draft->text, &layout->formats[SIDE_LEFT]->separator, 1));
        return FARO_OK;
    }
    struct field_cursor cursor = fields_of(layout->formats[SIDE_RIGHT], draft->samples[SIDE_RIGHT]);
    for (size_t index = 0; fields_next(&cursor, &field); index++) {
        char numbered[32];
        if (!right_field_is_printed(layout, index))
            continue;
        if (layout->strict[SIDE_RIGHT])
            TRY(draft_name(draft, &field));
        else
            TRY(value_put(&draft->names, numbered, sprintf(numbered, "column%zu", index + 1)));
        TRY(write_right_name(draft));
    }
    return FARO_OK;
}

static faro_status write_left_names(struct layout_draft *draft)
{
    const struct format *format = draft->layout->formats[SIDE_LEFT];
    struct field_cursor cursor = fields_of(format, draft->samples[SIDE_LEFT]);
    struct field field;

    while (fields_next(&cursor, &field)) {
        TRY(draft_name(draft, &field));
        TRY(value_end(&draft->names, no_key));
    }
    return value_copy(draft->text, format_content(format, draft->samples[SIDE_LEFT]));
}

/* For a blank left side: its key columns go by the right's names. */
static faro_status write_borrowed_names(struct layout_draft *draft, const struct columns *columns)
{
    const struct row_layout *layout = draft->layout;
    const struct format *format = layout->formats[SIDE_LEFT];

    for (size_t field = 0; field < layout->widths[SIDE_LEFT]; field++) {
        size_t column = layout_key_at(layout, SIDE_LEFT, field);
        const char *name = column < layout->key_count ? columns->at[column].name : "";
        TRY(value_repeat(draft->text, format->separator, field > 0));
        TRY(value_put_field(draft->text, format, bytes_of_string(name)));
    }
    return FARO_OK;
}

static faro_status write_preamble(struct layout_draft *draft, const struct join_key keys[2])
{
    const struct row_layout *layout = draft->layout;
    const struct input *left = draft->inputs[SIDE_LEFT];
    bool borrows = input_is_blank(left) && layout->strict[SIDE_RIGHT] && layout->key_count;

    if (layout->kind != LAYOUT_COLUMNS || !(layout->strict[SIDE_LEFT] || borrows))
        return value_put(draft->text, left->preamble.data, left->preamble.size);
    TRY(value_put(draft->text, left->preamble.data, left->preamble.size - left->header.size));
    TRY(borrows ? write_borrowed_names(draft, keys[SIDE_RIGHT].columns) : write_left_names(draft));
    TRY(write_right_names(draft));
    return write_line_end(draft);
}

static faro_status write_members(struct layout_draft *draft)
{
    const struct row_layout *layout = draft->layout;
    if (!draft->samples[SIDE_RIGHT].size)
        return FARO_OK;
    struct field_cursor cursor = fields_of(layout->formats[SIDE_RIGHT], draft->samples[SIDE_RIGHT]);
    struct field field;
    struct bytes name;

    while (fields_next(&cursor, &field)) {
        TRY(draft_name(draft, &field));
        TRY(make_name_unique(draft, &name));
        TRY(value_put_field(draft->text, layout->formats[SIDE_LEFT], name));
        TRY(value_put_literal(draft->text, ":"));
        TRY(value_end(draft->text, no_key));
    }
    return FARO_OK;
}

static faro_status build(struct layout_draft *draft, const struct join_key keys[2])
{
    const struct row_layout *layout = draft->layout;
    const struct input *left = draft->inputs[SIDE_LEFT];
    bool joins = layout->kind != LAYOUT_FILTER;

    if (joins) {
        TRY(measure_side(draft, SIDE_LEFT, keys[SIDE_LEFT].columns));
        TRY(measure_side(draft, SIDE_RIGHT, keys[SIDE_RIGHT].columns));
        TRY(check_whole_records(draft));
        TRY(write_line_end(draft));
    }
    TRY(value_end(draft->text, no_key));
    if (joins)
        TRY(write_no_right(draft));
    TRY(value_end(draft->text, no_key));
    TRY(joins ? write_preamble(draft, keys)
              : value_put(draft->text, left->preamble.data, left->preamble.size));
    TRY(value_end(draft->text, no_key));
    return layout->kind == LAYOUT_JSON && layout->strict[SIDE_RIGHT] ? write_members(draft)
                                                                     : FARO_OK;
}

/* Of the texts, typed rows have only the one that follows a left side without a match. */
static faro_status build_typed(const struct join_options *options, const struct join_key keys[2],
                               struct row_layout *layout)
{
    TRY(typed_layout_open(options, keys, &layout->typed));
    TRY(value_end(&layout->texts, no_key));
    if (options->how == JOIN_LEFT || options->how == JOIN_FULL)
        TRY(render_missing_cells(&layout->typed, SIDE_RIGHT, NULL, 0, NULL, &layout->texts));
    TRY(value_end(&layout->texts, no_key));
    return value_end(&layout->texts, no_key);
}

faro_status layout_open(const struct join_options *options, const struct join_key keys[2],
                        struct row_layout *layout)
{
    const struct input *left = options->inputs[SIDE_LEFT], *right = options->inputs[SIDE_RIGHT];
    const struct columns *columns = keys[input_is_blank(left) ? SIDE_RIGHT : SIDE_LEFT].columns;
    struct budget *budget = left->job->budget;

    if (options->how == JOIN_SEMI || options->how == JOIN_ANTI)
        layout->kind = LAYOUT_FILTER;
    else if (left->format.schema || right->format.schema)
        layout->kind = LAYOUT_TYPED;
    else
        layout->kind = left->format.kind == FORMAT_JSONL ? LAYOUT_JSON : LAYOUT_COLUMNS;
    layout->formats[SIDE_LEFT] = &left->format;
    layout->formats[SIDE_RIGHT] = &right->format;
    layout->same_format = format_equal(&left->format, &right->format);
    layout->stand_ins = options->how == JOIN_RIGHT || options->how == JOIN_FULL;
    layout->key_count = columns ? columns->count : 0;
    layout->texts.budget = budget;
    if (layout->kind == LAYOUT_TYPED)
        return build_typed(options, keys, layout);

    struct layout_draft draft = {
        .layout = layout, .inputs = options->inputs, .names.budget = budget};
    draft.text = &layout->texts;
    faro_status status = build(&draft, keys);
    region_free(&draft.copies[SIDE_LEFT]);
    region_free(&draft.copies[SIDE_RIGHT]);
    region_free(&draft.unescaped);
    record_buffer_free(&draft.names);
    return status;
}

void layout_close(struct row_layout *layout)
{
    record_buffer_free(&layout->texts);
    typed_layout_close(&layout->typed);
}
