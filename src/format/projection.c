#include "format/projection.h"

#include "format/row.h"

static bool paths_equal(const struct json_path *a, const struct json_path *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (!bytes_equal(a->steps[i].name, b->steps[i].name) ||
            a->steps[i].index != b->steps[i].index)
            return false;
    return a->count == b->count;
}

size_t projection_find(const struct projection *projection, const struct columns *others,
                       size_t column)
{
    const struct columns *own = &projection->columns;
    for (size_t i = 0; i < own->count; i++)
        if (own->format.kind == FORMAT_JSONL ? paths_equal(&own->paths[i], &others->paths[column])
                                             : own->at[i].index == others->at[column].index)
            return i;
    return SIZE_MAX;
}

/* Two columns of a table may share a name. Two members or typed columns must not. */
static bool is_repeat(const struct projection *projection, size_t column)
{
    const struct columns *columns = &projection->columns;
    for (size_t i = 0; i < column && !format_is_table(&columns->format); i++)
        if (strcmp(columns->at[i].name, columns->at[column].name) == 0)
            return true;
    return !columns->input_is_empty && projection_find(projection, columns, column) < column;
}

static faro_status check_columns(const struct projection *projection)
{
    for (size_t i = 0; i < projection->columns.count; i++) {
        const struct column *column = &projection->columns.at[i];
        struct short_text name = quoted_text(bytes_of_string(column->name));
        if (*column->flags)
            return fail(FARO_E_ARGUMENT,
                        "column %s takes no flags here; drop them, or put a name that has a colon "
                        "in double quotes",
                        name.text);
        if (is_repeat(projection, i))
            return fail(FARO_E_ARGUMENT, "column %s comes twice; list it once", name.text);
    }
    return FARO_OK;
}

static faro_status make_labels(struct projection *projection)
{
    struct record_buffer *labels = &projection->labels;
    for (size_t i = 0; i < projection->columns.count; i++) {
        TRY(value_put_field(labels, &projection->format,
                            bytes_of_string(projection->columns.at[i].name)));
        TRY(value_put_literal(labels, ":"));
        TRY(value_end(labels, (struct bytes){0}));
    }
    return FARO_OK;
}

/* A field of a struct becomes a column, which is null wherever that struct was. */
static faro_status make_schema(struct projection *projection)
{
    const struct row_schema *from = projection->columns.format.schema;
    for (size_t i = 0; i < projection->columns.count; i++) {
        const struct column *column = &projection->columns.at[i];
        struct row_node top = from->nodes[column->index];
        top.name = column->name;
        if (top.repetition == NODE_REQUIRED && top.max_definition)
            top.repetition = NODE_OPTIONAL;
        TRY(row_schema_add_column(&projection->schema, from, column->index, &top));
    }
    projection->format.schema = &projection->schema;
    return FARO_OK;
}

faro_status projection_open(struct projection *projection, const struct format *format,
                            const char *list, struct bytes header, bool input_is_empty,
                            struct budget *budget)
{
    if (!format_is_table(format) && format->kind != FORMAT_JSONL && format->kind != FORMAT_TYPED)
        return fail(FARO_E_ARGUMENT,
                    "records of %s are kept whole; only lines, csv, jsonl and parquet have columns "
                    "to choose from",
                    format_name(format).text);
    projection->format = projection->columns.format = *format;
    projection->columns.format.null_bytes = 0; /* so that a null cell keeps its spelling */
    projection->columns.input_is_empty = input_is_empty;
    projection->labels.budget = budget;
    TRY(columns_add(&projection->columns, list, header));
    TRY(check_columns(projection));
    if (format->kind == FORMAT_JSONL)
        return make_labels(projection);
    return format->kind == FORMAT_TYPED ? make_schema(projection) : FARO_OK;
}

void projection_close(struct projection *projection)
{
    columns_free(&projection->columns);
    row_schema_free(&projection->schema);
    record_buffer_free(&projection->labels);
}

/* The record's own line end: its terminator, and perhaps a CR. */
static faro_status put_line_end(const struct format *format, struct bytes record,
                                struct record_buffer *out)
{
    take_front(&record, format_content(format, record).size);
    return value_copy(out, record);
}

static faro_status put_fields(const struct projection *projection, struct bytes record,
                              const struct field *fields, struct record_buffer *out)
{
    const struct format *format = &projection->format;
    size_t last = projection->columns.count - 1;
    uint8_t *start;
    TRY(value_room(out, record.size, &start)); /* no field comes twice */
    uint8_t *at = start;
    for (size_t i = 0; i < last; i++) {
        copy_loosely(at, fields[i].raw.data, fields[i].raw.size);
        at += fields[i].raw.size;
        *at++ = format->separator;
    }
    out->partial_bytes += at - start;

    /* A CR that comes to stand before the newline would be taken for a part of the line end. */
    struct bytes text = fields[last].raw;
    if (UNLIKELY(text.size && text.data[text.size - 1] == '\r') && format->kind == FORMAT_CSV &&
        fields[last].type == FIELD_PLAIN)
        TRY(value_put_field(out, format, text));
    else
        TRY(value_copy(out, text));
    if (!last && format->kind == FORMAT_CSV)
        TRY(value_quote_if_blank(out));
    return put_line_end(format, record, out);
}

static faro_status put_members(const struct projection *projection, struct bytes record,
                               const struct field *fields, struct record_buffer *out,
                               uint64_t *found)
{
    struct records labels = record_buffer_records(&projection->labels);
    uint64_t present = 0;
    TRY(value_put_literal(out, "{"));
    for (size_t i = 0; i < labels.count; i++) {
        if (fields[i].type == FIELD_MISSING)
            continue;
        if (present)
            TRY(value_put_literal(out, ","));
        present |= (uint64_t)1 << i;
        TRY(value_copy(out, records_value(&labels, i)));
        TRY(value_copy(out, fields[i].raw));
    }
    *found |= present;
    TRY(value_put_literal(out, "}"));
    return put_line_end(&projection->format, record, out);
}

/* Copies the cell at *at to a leaf with fewer optional nodes above it. Returns the copy's end. */
static uint8_t *put_lifted_cell(const struct row_leaf *from, const struct row_leaf *to,
                                const uint8_t **at, uint8_t *out)
{
    unsigned lost_levels = from->max_definition - to->max_definition;
    if (!from->max_repetition) {
        struct leaf_value value = cell_take(from, at);
        value.definition -= MIN(value.definition, lost_levels);
        return cell_put(to, value, out);
    }
    const uint8_t *cell = *at;
    struct bytes elements = cell_take_elements(at);
    uint8_t *end = mempcpy(out, cell, *at - cell);
    while (elements.size) {
        uint8_t *definition = out + (elements.data - cell) + 1;
        element_take(from, &elements);
        *definition -= MIN(*definition, lost_levels);
    }
    return end;
}

static faro_status put_cells(const struct projection *projection, struct bytes row,
                             struct record_buffer *out)
{
    const struct columns *columns = &projection->columns;
    const struct row_schema *from = columns->format.schema, *to = &projection->schema;
    struct row_cursor cursor = row_cursor_of(from, row);
    struct bytes cells[COLUMNS_MAX];
    size_t most_bytes = ROW_SIZE_BYTES;
    for (size_t i = 0; i < columns->count; i++) {
        size_t column = columns->by_index[i];
        const struct row_node *node = &from->nodes[columns->at[column].index];
        cells[column] = row_cells(&cursor, node->first_leaf, node->leaf_count);
        most_bytes += cells[column].size;
    }

    uint8_t *start;
    TRY(value_room(out, most_bytes, &start));
    uint8_t *at = start + ROW_SIZE_BYTES;
    const struct row_leaf *made = to->leaves;
    for (size_t i = 0; i < columns->count; i++) {
        const struct row_node *node = &from->nodes[columns->at[i].index];
        const struct row_leaf *leaf = &from->leaves[node->first_leaf];
        if (LIKELY(leaf->max_definition == made->max_definition)) {
            copy_loosely(at, cells[i].data, cells[i].size);
            at += cells[i].size;
        } else {
            for (uint32_t n = 0; n < node->leaf_count; n++)
                at = put_lifted_cell(leaf + n, made + n, &cells[i].data, at);
        }
        made += node->leaf_count;
    }
    store_be32(start, at - start - ROW_SIZE_BYTES);
    out->partial_bytes += at - start;
    return FARO_OK;
}

faro_status projection_put(const struct projection *projection, struct bytes record,
                           struct record_buffer *out, uint64_t *found)
{
    if (projection->format.kind == FORMAT_TYPED)
        return put_cells(projection, record, out);
    struct field fields[COLUMNS_MAX];
    TRY(columns_pick(&projection->columns, record, fields));
    return projection->format.kind == FORMAT_JSONL
               ? put_members(projection, record, fields, out, found)
               : put_fields(projection, record, fields, out);
}
