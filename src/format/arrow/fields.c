#include "format/arrow/fields.h"

#include <stdio.h>
#include <stdlib.h>

#include "format/parquet/schema_read.h"

static const char uuid_metadata[] = "\2\0\0\0"
                                    "\x14\0\0\0ARROW:extension:name"
                                    "\x0a\0\0\0arrow.uuid"
                                    "\x18\0\0\0ARROW:extension:metadata"
                                    "\0\0\0\0";

static const char *format_of_integer(const struct row_node *node)
{
    static const char *const narrow[][2] = {
        {"int8", "c"}, {"int16", "s"}, {"uint8", "C"}, {"uint16", "S"}};
    struct short_text name = parquet_type_name(node);
    for (size_t i = 0; i < COUNT_OF(narrow) && node->width == 4; i++)
        if (strcmp(name.text, narrow[i][0]) == 0)
            return narrow[i][1];
    if (strcmp(name.text, "null") == 0 && node->repetition == NODE_OPTIONAL)
        return "n";
    if (node->type.kind == SCALAR_INT)
        return node->width == 4 ? "i" : "l";
    return node->width == 4 ? "I" : "L";
}

/* `space` holds it if need be. */
static const char *format_of_leaf(const struct row_node *node, char *space, size_t capacity)
{
    char unit = "smun"[CLAMP(node->type.scale / 3, 0, 3)];
    switch (node->type.kind) {
    case SCALAR_BOOL:
        return "b";
    case SCALAR_STRING:
        return "u";
    case SCALAR_INT:
    case SCALAR_UINT:
        return format_of_integer(node);
    case SCALAR_FLOAT:
        return node->width == 2 ? "e" : node->width == 4 ? "f" : "g";
    case SCALAR_DATE:
        return "tdD";
    case SCALAR_INT96:
        return "tsn:";
    case SCALAR_DECIMAL:
    case SCALAR_DECIMAL_BE:
        snprintf(space, capacity, "d:%d,%d%s", node->precision ?: 38, node->type.scale,
                 node->precision > 38 ? ",256" : "");
        return space;
    case SCALAR_TIME:
        snprintf(space, capacity, "tt%c", unit);
        return space;
    case SCALAR_TIMESTAMP:
    case SCALAR_INSTANT:
        snprintf(space, capacity, "ts%c:%s", unit, node->type.kind == SCALAR_INSTANT ? "UTC" : "");
        return space;
    default:
        snprintf(space, capacity, "w:%u", node->width);
        return node->width ? space : "z";
    }
}

/* Parquet has more ways to store a type than the one that an import chooses. */
static void fit_to_cells(const struct row_node *leaf, struct arrow_type *type)
{
    enum scalar_kind kind = leaf->type.kind;
    if (kind == SCALAR_DECIMAL_BE || kind == SCALAR_INT96)
        type->form = kind == SCALAR_INT96 ? CELL_INT96 : CELL_BIG_ENDIAN;
    else if (type->layout == ARROW_FIXED && type->width != leaf->width)
        type->form = kind == SCALAR_UINT ? CELL_UNSIGNED : CELL_SIGNED;
    type->cell_width = leaf->width;
}

static faro_status set_type(struct arrow_field *field, const struct row_node *node,
                            const char *format)
{
    struct arrow_description *description = &field->description;
    if (node->arrow.size) {
        *description = arrow_description_unpack(node->arrow);
        char index = description->index_format;
        if (index) {
            TRY(arrow_type_parse((char[]){index, '\0'}, &field->type));
            field->index_width = field->type.width;
            field->index_is_signed = field->type.scalar.kind == SCALAR_INT;
        }
        return arrow_type_parse(description->format, &field->type);
    }
    description->name = node->name;
    description->format = format ?: format_of_leaf(node, field->format, sizeof field->format);
    TRY(arrow_type_parse(description->format, &field->type));
    if (!format)
        fit_to_cells(node, &field->type);
    if (!format && node->type.kind == SCALAR_UUID)
        description->metadata = arrow_metadata_at(uuid_metadata, sizeof uuid_metadata);
    return FARO_OK;
}

static struct arrow_field *begin_field(struct arrow_fields *fields, uint32_t parent, uint32_t index)
{
    const struct row_node *node = &fields->schema->nodes[index];
    struct arrow_field *field = &fields->at[fields->count++];
    *field = (struct arrow_field){.name = node->name,
                                  .is_nullable = node->repetition == NODE_OPTIONAL,
                                  .definition = node->max_definition,
                                  .lists_above = node->max_repetition,
                                  .node = index,
                                  .first_leaf = node->first_leaf,
                                  .parent = parent};
    if (index)
        field->place = fields->at[parent].child_count++;
    return field;
}

static faro_status add_column(struct arrow_fields *fields, uint32_t parent, uint32_t index);

/* Takes the node for one value, even if it is repeated. */
static faro_status add_value(struct arrow_fields *fields, uint32_t parent, uint32_t index)
{
    const struct row_schema *schema = fields->schema;
    const struct row_node *node = &schema->nodes[index];
    uint32_t self = fields->count;
    struct arrow_field *field = begin_field(fields, parent, index);
    bool is_map = node->kind == NODE_MAP && node[1].child_count == 2;
    const char *format = node->kind == NODE_STRUCT ? "+s" : is_map ? "+m" : "+l";
    faro_status status = set_type(field, node, node->kind == NODE_LEAF ? NULL : format);
    if (!status && index && !node->leaf_count)
        status = fail(FARO_E_ARGUMENT, "a struct without fields is not supported; leave it out");
    if (status)
        return arrow_field_blame(fields, field, status);
    if (fields->at[parent].type.layout > ARROW_STRUCT)
        field->name = field->description.name;

    if (node->kind == NODE_LEAF)
        fields->of_leaves[node->first_leaf] = self;
    else if (node->kind == NODE_STRUCT)
        FOR_EACH_CHILD (child, schema, index)
            TRY(add_column(fields, self, child));
    else
        TRY(add_value(fields, self, index + 1 + (!is_map && row_list_wraps_element(node))));
    field->end = fields->count;
    return FARO_OK;
}

/* A repeated node that is in no list is one itself, and is never null. */
static faro_status add_column(struct arrow_fields *fields, uint32_t parent, uint32_t index)
{
    const struct row_node *node = &fields->schema->nodes[index];
    if (node->repetition != NODE_REPEATED)
        return add_value(fields, parent, index);
    struct arrow_field *list = begin_field(fields, parent, index);
    list->definition--;
    list->lists_above--;
    TRY(set_type(list, node, "+l"));
    TRY(add_value(fields, list - fields->at, index));
    list->end = fields->count;
    return FARO_OK;
}

faro_status arrow_fields_open(struct arrow_fields *fields, const struct row_schema *schema)
{
    fields->schema = schema;
    fields->at = calloc(2 * (size_t)schema->node_count, sizeof *fields->at);
    fields->of_leaves = calloc(schema->leaf_count + 1, sizeof *fields->of_leaves);
    if (!fields->at || !fields->of_leaves)
        return fail_memory();
    TRY(add_value(fields, 0, ROW_ROOT));
    fields->at->name = "";
    fields->at->is_nullable = false;
    return FARO_OK;
}

void arrow_fields_close(struct arrow_fields *fields)
{
    free(fields->at);
    free(fields->of_leaves);
    *fields = (struct arrow_fields){0};
}

size_t arrow_fields_path(const struct arrow_fields *fields, uint32_t leaf,
                         const struct arrow_field *path[ARROW_DEPTH_MAX])
{
    size_t depth = 1;
    for (uint32_t at = fields->of_leaves[leaf]; fields->at[at].parent; at = fields->at[at].parent)
        depth++;
    uint32_t at = fields->of_leaves[leaf];
    for (size_t i = depth; i--; at = fields->at[at].parent)
        path[i] = &fields->at[at];
    return depth;
}

faro_status arrow_field_blame(const struct arrow_fields *fields, const struct arrow_field *field,
                              faro_status status)
{
    if (field->node == ROW_ROOT)
        return status;
    return fail_at(status, "column %s", row_schema_path(fields->schema, field->node).text);
}
