#include "format/arrow/schema_import.h"

#include <stdlib.h>

#define UUID_EXTENSION "ARROW:extension:name\x0a\0\0\0arrow.uuid"

/*
 * What a Parquet file says of the types that a cell of 4 bytes does not show: the last fields of a
 * SchemaElement, in Thrift. They are the converted type, then the logical type with bits and sign.
 */
static struct bytes annotation_of(const char *format)
{
    static const uint8_t integers[][10] = {{0x65, 30, 0x4c, 0xac, 0x13, 8, 0x11},
                                           {0x65, 32, 0x4c, 0xac, 0x13, 16, 0x11},
                                           {0x65, 22, 0x4c, 0xac, 0x13, 8, 0x12},
                                           {0x65, 24, 0x4c, 0xac, 0x13, 16, 0x12}};
    static const uint8_t null[5] = {0xac, 0xbc};
    static const char formats[] = "csCS";
    const char *found = strchr(formats, *format);
    if (found)
        return (struct bytes){integers[found - formats], sizeof *integers};
    return *format == 'n' ? (struct bytes){null, sizeof null} : (struct bytes){0};
}

static faro_status refuse_malformed(void)
{
    return fail(FARO_E_ARGUMENT, "its Arrow schema is malformed");
}

static faro_status check_children(const struct ArrowSchema *field, const struct arrow_type *type)
{
    if (type->layout == ARROW_STRUCT && !field->n_children)
        return fail(FARO_E_ARGUMENT, "a struct without fields is not supported; leave it out");
    if (type->layout == ARROW_STRUCT ? field->n_children < 0
                                     : field->n_children != (type->layout > ARROW_STRUCT))
        return refuse_malformed();
    for (int64_t i = 0; i < field->n_children; i++)
        if (!field->children || !field->children[i] || !field->children[i]->format)
            return refuse_malformed();
    const struct ArrowSchema *entries = strcmp(field->format, "+m") == 0 ? *field->children : NULL;
    if (entries && (strcmp(entries->format, "+s") != 0 || entries->n_children != 2))
        return refuse_malformed();
    return FARO_OK;
}

static faro_status describe(const struct ArrowSchema *field, struct arrow_type *type,
                            struct arrow_description *description)
{
    const struct ArrowSchema *values = field->dictionary ?: field;
    if (!values->format ||
        (field->dictionary && (strlen(field->format) != 1 || !strchr("cCsSiIlL", *field->format))))
        return refuse_malformed();
    TRY(arrow_type_parse(values->format, type));
    if (field->dictionary && (values->dictionary || type->layout >= ARROW_STRUCT))
        return fail(FARO_E_ARGUMENT, "a dictionary of nested values or of dictionaries is not "
                                     "supported; decode it first");
    *description = (struct arrow_description){
        .format = values->format,
        .name = field->name ?: "",
        .flags = field->flags & (ARROW_FLAG_DICTIONARY_ORDERED | ARROW_FLAG_MAP_KEYS_SORTED),
        .metadata = arrow_metadata_at(field->metadata, INT32_MAX)};
    if (field->dictionary) {
        description->index_format = *field->format;
        description->value_metadata = arrow_metadata_at(values->metadata, INT32_MAX);
    }
    return check_children(values, type);
}

static struct row_node node_of(const struct arrow_type *type,
                               const struct arrow_description *description)
{
    struct bytes metadata = description->metadata;
    if (type->layout == ARROW_STRUCT)
        return (struct row_node){.kind = NODE_STRUCT};
    if (type->layout > ARROW_STRUCT)
        return (struct row_node){.kind = description->format[1] == 'm' ? NODE_MAP : NODE_LIST};
    struct row_node node = {.kind = NODE_LEAF,
                            .type = type->scalar,
                            .width = type->cell_width,
                            .precision = type->precision,
                            .annotation = annotation_of(description->format)};
    if (strcmp(description->format, "w:16") == 0 && metadata.size &&
        memmem(metadata.data, metadata.size, UUID_EXTENSION, sizeof UUID_EXTENSION - 1))
        node.type.kind = SCALAR_UUID;
    return node;
}

/* row_schema_add() bounds the depth. */
static faro_status add_field(const struct ArrowSchema *field, struct row_schema *schema,
                             uint32_t parent)
{
    struct arrow_type type;
    struct arrow_description description;
    const struct row_node *above = &schema->nodes[parent];
    TRY(describe(field, &type, &description));
    struct row_node node = node_of(&type, &description);
    bool is_element = schema->nodes[above->parent].kind == NODE_LIST;
    bool is_nullable = field->flags & ARROW_FLAG_NULLABLE || type.layout == ARROW_NULL;
    node.name = above->kind == NODE_MAP ? "key_value" : is_element ? "element" : description.name;
    node.repetition = above->kind == NODE_MAP ? NODE_REPEATED
                      : is_nullable           ? NODE_OPTIONAL
                                              : NODE_REQUIRED;
    TRY(arrow_description_pack(&description, &node.arrow));
    faro_status status = row_schema_add(schema, parent, &node);
    free((void *)node.arrow.data);
    TRY(status);

    if (node.kind == NODE_LIST)
        TRY(row_schema_add(schema, schema->node_count - 1,
                           &(struct row_node){"list", NODE_REPEATED, .kind = NODE_STRUCT}));
    parent = schema->node_count - 1;
    for (int64_t i = 0; node.kind != NODE_LEAF && i < field->n_children; i++)
        TRY(add_field(field->children[i], schema, parent));
    return FARO_OK;
}

faro_status arrow_schema_import(const struct ArrowSchema *from, struct row_schema *schema)
{
    if (!from->format || strcmp(from->format, "+s") != 0 || !from->n_children)
        return fail(FARO_E_ARGUMENT, "it has no columns; give record batches, not plain arrays");
    TRY(check_children(from, &(struct arrow_type){.layout = ARROW_STRUCT}));
    TRY(row_schema_add(schema, ROW_ROOT,
                       &(struct row_node){.name = "schema", .kind = NODE_STRUCT}));
    for (int64_t i = 0; i < from->n_children; i++)
        TRY_AT(add_field(from->children[i], schema, ROW_ROOT), "column %s",
               quoted_text(bytes_of_string(from->children[i]->name ?: "")).text);
    struct bytes metadata = arrow_metadata_at(from->metadata, INT32_MAX);
    if (metadata.size)
        take_front(&metadata, sizeof(uint32_t));
    while (metadata.size) {
        struct bytes key = arrow_take_text(&metadata);
        TRY(row_schema_add_metadata(schema, key, arrow_take_text(&metadata)));
    }
    return FARO_OK;
}

faro_status arrow_set_order(struct row_schema *schema, uint32_t leaf, struct bytes order)
{
    struct row_node *node = &schema->nodes[schema->leaves[leaf].node];
    struct arrow_description description = arrow_description_unpack(node->arrow);
    for (description.order = order; order.size;) {
        size_t size = order.size < sizeof(uint32_t) ? order.size : load_le32(order.data);
        if (sizeof(uint32_t) + size > order.size || (node->width && size != node->width))
            return refuse_malformed();
        arrow_take_text(&order);
    }
    struct bytes old = node->arrow;
    TRY(arrow_description_pack(&description, &node->arrow));
    free((void *)old.data);
    return FARO_OK;
}

static bool have_same_type(const struct row_node *a, const struct row_node *b)
{
    if (a->kind != b->kind || a->repetition != b->repetition || a->depth != b->depth)
        return false;
    if (!a->arrow.size || !b->arrow.size)
        return a->arrow.size == b->arrow.size;
    struct arrow_description of_a = arrow_description_unpack(a->arrow);
    struct arrow_description of_b = arrow_description_unpack(b->arrow);
    return strcmp(of_a.format, of_b.format) == 0 && of_a.index_format == of_b.index_format &&
           of_a.flags == of_b.flags && arrow_same_extension(a, b);
}

faro_status arrow_schema_compare(const struct row_schema *first, const struct row_schema *other)
{
    for (uint32_t i = ROW_ROOT + 1; i < MAX(first->node_count, other->node_count); i++) {
        if (i >= first->node_count || i >= other->node_count)
            return fail(FARO_E_INPUT, "only the %s has column %s",
                        i < first->node_count ? "first" : "second",
                        row_schema_path(i < first->node_count ? first : other, i).text);
        if (strcmp(first->nodes[i].name, other->nodes[i].name) != 0)
            return fail(FARO_E_INPUT, "the first has column %s where the second has %s",
                        row_schema_path(first, i).text, row_schema_path(other, i).text);
        if (!have_same_type(&first->nodes[i], &other->nodes[i]))
            return fail(FARO_E_INPUT, "column %s has two types, or may be null in only one",
                        row_schema_path(first, i).text);
    }
    return FARO_OK;
}
