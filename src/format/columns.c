#include "format/columns.h"

#include <stdlib.h>

#include "format/cell.h"
#include "format/header.h"
#include "format/row.h"
#include "format/split.h"

/* One COL[:FLAGS] of a list. */
struct item {
    struct bytes column, flags;
};

/* Returns where the next item starts, or NULL after the last. */
static const char *take_item(const char *list, struct item *item)
{
    const char *at = list;
    bool quoted = false;
    /* As in CSV, a quote opens only where a name starts, or straight after one that closed. */
    for (bool may_open = true; *at && (quoted || (*at != ',' && *at != ':')); at++) {
        bool toggles = *at == '"' && (quoted || may_open);
        quoted ^= toggles;
        may_open = toggles || *at == '.';
    }
    item->column = (struct bytes){(const uint8_t *)list, at - list};
    at += *at == ':';
    item->flags = (struct bytes){(const uint8_t *)at, strcspn(at, ",")};
    at += item->flags.size;
    return *at ? at + 1 : NULL;
}

struct bytes columns_take_item(const char **list)
{
    struct item item;
    *list = take_item(*list, &item);
    return (struct bytes){item.column.data, item.flags.data + item.flags.size - item.column.data};
}

static bool is_number(struct bytes text)
{
    const uint8_t *at = text.data;
    return text.size && take_digits(&at, at + text.size).size == text.size;
}

bool columns_are_named(const char *list)
{
    while (list) {
        struct item item;
        list = take_item(list, &item);
        if (!is_number(without_outer_blanks(item.column)))
            return true;
    }
    return false;
}

static faro_status refuse_column(struct bytes column, const char *cause)
{
    return fail(FARO_E_ARGUMENT, "invalid column %s: %s", quoted_text(column).text, cause);
}

/* Copies the name at *at, in quotes or else up to one of `stops`, to `out`. False if unclosed. */
static bool take_name(const uint8_t **at, const uint8_t *end, const char *stops, uint8_t *out,
                      struct bytes *name)
{
    bool quoted = *at < end && **at == '"';
    *name = (struct bytes){out, 0};
    for (*at += quoted; *at < end; ++*at) {
        if (quoted ? **at == '"' && (++*at == end || **at != '"') : strchr(stops, **at) != NULL)
            return true;
        out[name->size++] = **at;
    }
    return !quoted;
}

static faro_status set_name(struct column *column, struct bytes name)
{
    char *copy = strndup((const char *)name.data, name.size);
    free(column->name);
    column->name = copy;
    return copy ? FARO_OK : fail_memory();
}

static faro_status bind_field(struct columns *columns, struct bytes text,
                              const struct header_names *header)
{
    struct column *column = &columns->at[columns->count - 1];
    struct bytes digits = without_outer_blanks(text);
    if (is_number(digits)) {
        uint64_t number = value_of_digits(digits);
        if (number < 1 || number > GIB)
            return refuse_column(text, "columns are numbered from 1; a name that is all digits "
                                       "goes in double quotes");
        if (number > 2 && columns->format.kind == FORMAT_FASTA)
            return refuse_column(text, "in FASTA, 1 is the name line and 2 is the sequence");
        column->index = number - 1;
        if (header->count && column->index >= header->count)
            return header_names_refuse(header, text);
    } else {
        const uint8_t *at = text.data, *end = at + text.size;
        struct bytes name;
        if (!take_name(&at, end, "", (uint8_t *)column->name, &name) || at < end)
            return refuse_column(text, "double quotes must enclose the whole name");
        column->name[name.size] = '\0';
        if (!columns->input_is_empty)
            TRY(header_names_find(header, name, &column->index));
    }
    return header->count ? set_name(column, header->names[column->index]) : FARO_OK;
}

static faro_status bind_range(struct columns *columns, struct bytes text)
{
    struct column *column = &columns->at[columns->count - 1];
    const uint8_t *at = text.data, *end = at + text.size;
    struct bytes offset = take_digits(&at, end), length = {at, 0};
    if (at < end && *at++ == '+')
        length = take_digits(&at, end);
    column->index = value_of_digits(offset);
    column->length = value_of_digits(length);
    if (!offset.size || !column->length || at < end)
        return refuse_column(text, "in binary records, give OFFSET+LENGTH, such as 0+10");
    size_t most = columns->format.kind == FORMAT_FIXED ? columns->format.record_bytes : GIB;
    if (column->index > most || column->length > most - column->index)
        return fail(FARO_E_ARGUMENT, "column %s does not fit in a record of %zu bytes",
                    quoted_text(text).text, most);
    return FARO_OK;
}

/* NAME or [INDEX]. The name's bytes go to `out`. */
static bool take_step(const uint8_t **at, const uint8_t *end, uint8_t *out, struct json_step *step)
{
    bool bracketed = **at == '[', quoted = **at == '"';
    *at += bracketed;
    if (!take_name(at, end, bracketed ? "]" : ".[", out, &step->name))
        return false;
    step->index = !quoted && is_number(step->name) ? value_of_digits(step->name) : SIZE_MAX;
    if (bracketed)
        return step->index != SIZE_MAX && *at < end && *(*at)++ == ']';
    return quoted || step->name.size;
}

static faro_status bind_path(struct columns *columns, struct bytes text)
{
    struct json_path *path = &columns->paths[columns->count - 1];
    text = without_outer_blanks(text);
    if (is_number(text))
        return refuse_column(text, "JSON has no column numbers; give a path such as user.id, or "
                                   "[0] for an array's first element");
    /* Each step takes a byte or more. Their names lie behind them. */
    path->steps = malloc(text.size * (sizeof *path->steps + 1) + 1);
    if (!path->steps)
        return fail_memory();
    uint8_t *names = (uint8_t *)(path->steps + text.size);
    const uint8_t *at = text.data, *end = at + text.size;
    if (bytes_equal(text, bytes_of_string(".")))
        return FARO_OK;
    do {
        bool joined = at < end && (at == text.data || *at == '.' || *at == '[');
        at += joined && *at == '.';
        if (!joined || at == end || !take_step(&at, end, names, &path->steps[path->count]))
            return refuse_column(text, "a JSON path looks like user.id, tags[0] or \"a.b\".c");
        names += path->steps[path->count++].name.size;
    } while (at < end);
    bool one_name = path->count == 1 && *text.data != '[';
    return one_name ? set_name(&columns->at[columns->count - 1], path->steps[0].name) : FARO_OK;
}

/* A column's whole name, whatever dots it has. */
static bool find_plain_name(const struct row_schema *schema, struct bytes text, uint32_t *node)
{
    FOR_EACH_CHILD (child, schema, ROW_ROOT)
        if (bytes_equal(bytes_of_string(schema->nodes[child].name), text))
            return row_schema_find(schema, ROW_ROOT, text, node) == FARO_OK;
    return false;
}

static faro_status find_by_number(const struct row_schema *schema, struct bytes digits,
                                  uint32_t *node)
{
    uint64_t number = value_of_digits(digits);
    if (number < 1 || number > schema->nodes[ROW_ROOT].child_count)
        return fail(FARO_E_INPUT,
                    "no column %s: they are numbered from 1 to %u, and a name that is all digits "
                    "goes in double quotes",
                    quoted_text(digits).text, schema->nodes[ROW_ROOT].child_count);
    for (*node = ROW_ROOT + 1; --number;)
        *node = schema->nodes[*node].end;
    /* Data frames often have numbers from 0 for names. */
    uint32_t named;
    if (schema->nodes[*node].arrow.size && find_plain_name(schema, digits, &named) &&
        named != *node)
        return refuse_column(digits, "it is one column's number and another's name; give the name "
                                     "of the one that you mean, in double quotes");
    return FARO_OK;
}

static faro_status follow_path(const struct row_schema *schema, const struct json_path *path,
                               uint32_t *node)
{
    *node = ROW_ROOT;
    for (size_t i = 0; i < path->count; i++) {
        const struct row_node *above = &schema->nodes[*node];
        if (above->kind > NODE_STRUCT || above->max_repetition)
            return fail(FARO_E_ARGUMENT, "a path cannot enter the list or map %s; name it whole",
                        row_schema_path(schema, *node).text);
        TRY(row_schema_find(schema, *node, path->steps[i].name, node));
    }
    return FARO_OK;
}

static faro_status bind_node(struct columns *columns, struct bytes text)
{
    const struct row_schema *schema = columns->format.schema;
    struct column *column = &columns->at[columns->count - 1];
    uint32_t node = ROW_ROOT;
    if (is_number(without_outer_blanks(text)))
        TRY(find_by_number(schema, without_outer_blanks(text), &node));
    else if (!find_plain_name(schema, text, &node))
        TRY(bind_path(columns, text)
                ?: follow_path(schema, &columns->paths[columns->count - 1], &node));
    column->index = node;
    if (!schema->nodes[node].leaf_count)
        return refuse_column(text, "it holds no values");
    bool is_column = schema->nodes[node].depth == 1;
    return is_column ? set_name(column, bytes_of_string(schema->nodes[node].name)) : FARO_OK;
}

static faro_status add_item(struct columns *columns, struct item item,
                            const struct header_names *header)
{
    if (columns->count == COLUMNS_MAX)
        return fail(FARO_E_LIMIT, "more than %d columns, which is the limit", COLUMNS_MAX);
    if (!item.column.size)
        return fail(FARO_E_ARGUMENT, "a column is missing from the list; write COL[:FLAGS],...");
    size_t added = columns->count++;
    struct column *column = &columns->at[added];
    column->flags = strndup((const char *)item.flags.data, item.flags.size);
    if (!column->flags)
        return fail_memory();
    TRY(set_name(column, item.column));
    if (columns->format.kind == FORMAT_JSONL)
        return bind_path(columns, item.column);
    if (columns->format.kind == FORMAT_TYPED)
        TRY(bind_node(columns, item.column));
    else if (format_is_text(&columns->format))
        TRY(bind_field(columns, item.column, header));
    else
        return bind_range(columns, item.column);

    size_t rank = added;
    for (; rank && columns->at[columns->by_index[rank - 1]].index > column->index; rank--)
        columns->by_index[rank] = columns->by_index[rank - 1];
    columns->by_index[rank] = added;
    return FARO_OK;
}

faro_status columns_add(struct columns *columns, const char *list, struct bytes header)
{
    if (columns->format.kind > FORMAT_CSV)
        header.size = 0;
    struct header_names names;
    faro_status status = header_names_read(&columns->format, header, &names);
    while (list && status == FARO_OK) {
        struct item item;
        list = take_item(list, &item);
        status = add_item(columns, item, &names);
    }
    header_names_free(&names);
    return status;
}

void columns_free(struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++) {
        free(columns->at[i].name);
        free(columns->at[i].flags);
        free(columns->paths[i].steps);
    }
    *columns = (struct columns){.format = columns->format};
}

static faro_status refuse_row(const struct format *format, struct bytes row, size_t field_count,
                              const struct column *column)
{
    struct short_text name = quoted_text(bytes_of_string(column->name));
    if (!row.size)
        return fail(FARO_E_INPUT, "no column %s: the line is blank; remove blank lines", name.text);
    return fail(FARO_E_INPUT, "no column %s: the row has only %zu field%s: %s%s", name.text,
                field_count, field_count == 1 ? "" : "s", quoted_text(row).text,
                separator_advice(format, row).text);
}

faro_status split_columns_slowly(const struct columns *columns, struct bytes record,
                                 struct field *restrict fields)
{
    const struct format *format = &columns->format;
    struct bytes row = format_content(format, record);
    struct splitter splitter = splitter_at(format, row.data, row.data + row.size);
    struct field field = {0};
    size_t passed = 0;
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->at[columns->by_index[i]];
        for (; passed <= column->index; passed++) {
            if (UNLIKELY(splitter.at > splitter.end))
                return refuse_row(format, row, passed, column);
            field = splitter_next(&splitter);
        }
        fields[columns->by_index[i]] = field;
    }
    return FARO_OK;
}

static faro_status pick_ranges(const struct columns *columns, struct bytes content,
                               struct field *fields)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->at[i];
        if (column->index + column->length > content.size)
            return fail(FARO_E_INPUT, "no column '%s': the record has only %zu bytes", column->name,
                        content.size);
        field_set_plain(&fields[i], content.data + column->index, column->length);
    }
    return FARO_OK;
}

static void pick_fasta(const struct columns *columns, struct bytes record, struct field *fields)
{
    const uint8_t *line_end = memchr(record.data, columns->format.terminator, record.size);
    struct bytes name = {record.data, line_end + 1 - record.data};
    struct field parts[] = {
        plain_field(format_content(&columns->format, name)),
        {.raw = {line_end, record.size - name.size + 1}, .type = FIELD_WRAPPED, .escaped = true},
    };
    for (size_t i = 0; i < columns->count; i++)
        fields[i] = parts[columns->at[i].index];
}

/* Whether a struct, list or map is null, going by the level of its first value. */
static bool cells_are_null(const struct row_node *node, const struct row_leaf *leaf,
                           const uint8_t *cell)
{
    uint8_t present = node->max_definition - (node->repetition == NODE_REPEATED);
    if (!leaf->max_repetition)
        return cell_take(leaf, &cell).definition < present;
    struct bytes elements = cell_take_elements(&cell);
    return element_take(leaf, &elements).definition < present;
}

static void pick_typed(const struct columns *columns, struct bytes record, struct field *fields)
{
    const struct row_schema *schema = columns->format.schema;
    struct row_cursor cursor = row_cursor_of(schema, record);
    for (size_t i = 0; i < columns->count; i++) {
        struct field *field = &fields[columns->by_index[i]];
        const struct row_node *node = &schema->nodes[columns->at[columns->by_index[i]].index];
        const struct row_leaf *leaf = &schema->leaves[node->first_leaf];
        if (UNLIKELY(node->kind != NODE_LEAF || node->max_repetition)) {
            *field = plain_field(row_cells(&cursor, node->first_leaf, node->leaf_count));
            field->type = cells_are_null(node, leaf, field->raw.data) ? FIELD_NULL : FIELD_CELLS;
            continue;
        }
        const uint8_t *cell = row_seek(&cursor, node->first_leaf);
        struct leaf_value value = cell_take(leaf, &cell);
        field_set_plain(field, value.bytes.data, value.bytes.size);
        field->scalar = leaf->type;
        if (leaf_value_is_null(leaf, &value))
            field->type = FIELD_NULL;
        else if (leaf->type.kind > SCALAR_STRING)
            field->type = FIELD_SCALAR;
    }
}

faro_status columns_pick(const struct columns *columns, struct bytes record, struct field *fields)
{
    const struct format *format = &columns->format;
    if (format->kind == FORMAT_CSV || format->kind == FORMAT_LINES) {
        if (!split_columns_quickly(columns, columns->count, record, fields))
            TRY(split_columns_slowly(columns, record, fields));
    } else if (format->kind == FORMAT_JSONL) {
        TRY(json_find(format_content(format, record), columns->paths, columns->count, fields));
    } else if (format->kind == FORMAT_FASTA) {
        pick_fasta(columns, record, fields);
    } else if (format->kind == FORMAT_TYPED) {
        pick_typed(columns, record, fields);
    } else {
        TRY(pick_ranges(columns, format_content(format, record), fields));
    }
    if (UNLIKELY(format->null_bytes))
        cells_mark_nulls(format, fields, columns->count);
    return FARO_OK;
}
