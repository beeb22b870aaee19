#include "format/parquet/schema_read.h"

#include <stdio.h>
#include <stdlib.h>

#define NO_TYPE (-1)
/* So many digits fit SCALAR_DECIMAL_BYTES_MAX. */
#define DECIMAL_DIGITS_MAX 76

/* It has no padding, and is compared whole. */
struct logical_type {
    int kind;
    int scale; /* of a decimal, or of seconds */
    int size;  /* a decimal's digits, or an integer's bits */
    int is_utc, is_unsigned;
};

/* What older files have in its place, by number. */
static const struct logical_type converted_types[] = {
    {.kind = LOGICAL_STRING},
    {.kind = LOGICAL_MAP},
    {.kind = LOGICAL_MAP}, /* meant for a map's pairs, but some put it on the map */
    {.kind = LOGICAL_LIST},
    {.kind = LOGICAL_ENUM},
    {.kind = LOGICAL_DECIMAL},
    {.kind = LOGICAL_DATE},
    {LOGICAL_TIME, .scale = 3, .is_utc = true},
    {LOGICAL_TIME, .scale = 6, .is_utc = true},
    {LOGICAL_TIMESTAMP, .scale = 3, .is_utc = true},
    {LOGICAL_TIMESTAMP, .scale = 6, .is_utc = true},
    {LOGICAL_INTEGER, .size = 8, .is_unsigned = true},
    {LOGICAL_INTEGER, .size = 16, .is_unsigned = true},
    {LOGICAL_INTEGER, .size = 32, .is_unsigned = true},
    {LOGICAL_INTEGER, .size = 64, .is_unsigned = true},
    {LOGICAL_INTEGER, .size = 8},
    {LOGICAL_INTEGER, .size = 16},
    {LOGICAL_INTEGER, .size = 32},
    {LOGICAL_INTEGER, .size = 64},
    {.kind = LOGICAL_JSON},
    {.kind = LOGICAL_BSON},
    {.kind = LOGICAL_INTERVAL},
};

struct schema_element {
    struct bytes name;
    int physical; /* or NO_TYPE */
    uint32_t length, child_count;
    enum repetition repetition;
    struct logical_type logical;
};

static int read_small(struct thrift_reader *reader, enum thrift_type type)
{
    int64_t number = thrift_read_int(reader, type);
    return CLAMP(number, INT32_MIN, INT32_MAX);
}

/* The digits after the point, or 0 for a unit that we do not know. */
static int read_time_unit(struct thrift_reader *reader, enum thrift_type type)
{
    int scale = 0;
    FOR_EACH_THRIFT_FIELD (unit, reader, type) {
        scale = unit.id >= 1 && unit.id <= 3 ? 3 * unit.id : 0;
        thrift_skip(reader, unit.type);
    }
    return scale;
}

static void read_parameter(struct thrift_reader *reader, struct thrift_field field,
                           struct logical_type *logical)
{
    bool is_time = logical->kind == LOGICAL_TIME || logical->kind == LOGICAL_TIMESTAMP;
    if (logical->kind == LOGICAL_DECIMAL && field.id == 1)
        logical->scale = read_small(reader, field.type);
    else if ((logical->kind == LOGICAL_DECIMAL && field.id == 2) ||
             (logical->kind == LOGICAL_INTEGER && field.id == 1))
        logical->size = read_small(reader, field.type);
    else if (is_time && field.id == 2)
        logical->scale = read_time_unit(reader, field.type);
    else
        thrift_skip(reader, field.type);
    logical->is_utc |= is_time && field.id == 1 && field.type == THRIFT_TRUE;
    logical->is_unsigned |=
        logical->kind == LOGICAL_INTEGER && field.id == 2 && field.type == THRIFT_FALSE;
}

static struct logical_type read_logical_type(struct thrift_reader *reader, enum thrift_type type)
{
    struct logical_type logical = {0};
    FOR_EACH_THRIFT_FIELD (member, reader, type) {
        logical = (struct logical_type){.kind = member.id};
        FOR_EACH_THRIFT_FIELD (field, reader, member.type)
            read_parameter(reader, field, &logical);
    }
    return logical;
}

/* Each type has one description, however its writer has spelled it. */
static void normalize(struct schema_element *element, unsigned converted, int scale, int precision)
{
    struct logical_type *logical = &element->logical;
    if (!logical->kind && converted < COUNT_OF(converted_types)) {
        *logical = converted_types[converted];
        if (logical->kind == LOGICAL_DECIMAL)
            *logical = (struct logical_type){LOGICAL_DECIMAL, .scale = scale, .size = precision};
    }
    if (logical->kind == LOGICAL_INTEGER && !logical->is_unsigned && logical->size >= 32)
        *logical = (struct logical_type){0};
    if (element->child_count)
        element->physical = NO_TYPE;
    if (element->physical != PHYSICAL_FIXED_BYTES)
        element->length = parquet_physical_width(element->physical);
}

static bool parse_element(struct bytes annotation, struct schema_element *element)
{
    struct thrift_reader from = {.rest = annotation}, *reader = &from;
    int converted = -1, scale = 0, precision = 0;
    *element = (struct schema_element){bytes_of_string(""), .physical = NO_TYPE};
    FOR_EACH_THRIFT_FIELD (field, reader, THRIFT_STRUCT) {
        if (field.id == 1)
            element->physical = thrift_read_count(reader, field.type, PHYSICAL_FIXED_BYTES);
        else if (field.id == 2)
            element->length = read_small(reader, field.type);
        else if (field.id == 3)
            element->repetition = thrift_read_count(reader, field.type, NODE_REPEATED);
        else if (field.id == 4)
            element->name = thrift_read_binary(reader, field.type);
        else if (field.id == 5)
            element->child_count = thrift_read_count(reader, field.type, INT32_MAX);
        else if (field.id == 6)
            converted = read_small(reader, field.type);
        else if (field.id == 7)
            scale = read_small(reader, field.type);
        else if (field.id == 8)
            precision = read_small(reader, field.type);
        else if (field.id == 10)
            element->logical = read_logical_type(reader, field.type);
        else
            thrift_skip(reader, field.type);
    }
    normalize(element, converted, scale, precision);
    return !reader->bad && (element->physical != PHYSICAL_FIXED_BYTES ||
                            (element->length && element->length <= INT32_MAX));
}

uint32_t parquet_physical_width(enum physical_type type)
{
    static const uint8_t widths[] = {
        [PHYSICAL_BOOLEAN] = 1, [PHYSICAL_INT32] = 4, [PHYSICAL_INT64] = 8,
        [PHYSICAL_INT96] = 12,  [PHYSICAL_FLOAT] = 4, [PHYSICAL_DOUBLE] = 8,
    };
    return type < COUNT_OF(widths) ? widths[type] : 0;
}

static bool is_usable_decimal(const struct schema_element *element)
{
    const struct logical_type *logical = &element->logical;
    return logical->kind == LOGICAL_DECIMAL && logical->size >= 0 &&
           logical->size <= DECIMAL_DIGITS_MAX && logical->scale >= -DECIMAL_DIGITS_MAX &&
           logical->scale <= DECIMAL_DIGITS_MAX && element->length <= SCALAR_DECIMAL_BYTES_MAX;
}

static enum scalar_kind kind_of_integer(const struct schema_element *element)
{
    const struct logical_type *logical = &element->logical;
    if (is_usable_decimal(element))
        return SCALAR_DECIMAL;
    if (logical->kind == LOGICAL_DATE && element->physical == PHYSICAL_INT32)
        return SCALAR_DATE;
    if (logical->kind == LOGICAL_TIME && logical->scale)
        return SCALAR_TIME;
    if (logical->kind == LOGICAL_TIMESTAMP && logical->scale)
        return logical->is_utc ? SCALAR_INSTANT : SCALAR_TIMESTAMP;
    return logical->is_unsigned ? SCALAR_UINT : SCALAR_INT;
}

static enum scalar_kind kind_of_bytes(const struct schema_element *element)
{
    int logical = element->logical.kind;
    if (is_usable_decimal(element))
        return SCALAR_DECIMAL_BE;
    if (logical == LOGICAL_UUID && element->length == 16)
        return SCALAR_UUID;
    if (logical == LOGICAL_FLOAT16 && element->length == 2)
        return SCALAR_FLOAT;
    bool is_text = logical == LOGICAL_STRING || logical == LOGICAL_ENUM || logical == LOGICAL_JSON;
    return is_text ? SCALAR_STRING : SCALAR_BINARY;
}

/* A logical type that we do not know, or that does not suit the physical one, is passed over. */
static enum scalar_kind kind_of_leaf(const struct schema_element *element)
{
    switch (element->physical) {
    case PHYSICAL_BOOLEAN:
        return SCALAR_BOOL;
    case PHYSICAL_INT32:
    case PHYSICAL_INT64:
        return kind_of_integer(element);
    case PHYSICAL_INT96:
        return SCALAR_INT96;
    case PHYSICAL_FLOAT:
    case PHYSICAL_DOUBLE:
        return SCALAR_FLOAT;
    default:
        return kind_of_bytes(element);
    }
}

static struct row_node node_of(const struct schema_element *element)
{
    const struct logical_type *logical = &element->logical;
    struct row_node node = {.repetition = element->repetition, .kind = NODE_STRUCT};
    if (element->physical == NO_TYPE)
        return node;
    enum scalar_kind kind = kind_of_leaf(element);
    bool is_decimal = kind == SCALAR_DECIMAL || kind == SCALAR_DECIMAL_BE;
    bool has_unit = kind >= SCALAR_TIME && kind <= SCALAR_INSTANT;
    node.kind = NODE_LEAF;
    node.type = (struct scalar_type){kind, is_decimal || has_unit ? logical->scale : 0};
    node.width = element->length;
    node.precision = is_decimal || logical->kind == LOGICAL_INTEGER ? logical->size : 0;
    return node;
}

/* A group that lacks the shape of its logical type is a plain struct. */
static enum node_kind kind_of_group(const struct row_node *group, int logical)
{
    const struct row_node *child = group + 1;
    if (!group->depth || group->child_count != 1 || child->repetition != NODE_REPEATED)
        return NODE_STRUCT;
    if (logical == LOGICAL_MAP && (child->child_count == 1 || child->child_count == 2))
        return NODE_MAP;
    return logical == LOGICAL_LIST ? NODE_LIST : NODE_STRUCT;
}

static faro_status refuse_schema(void)
{
    return fail(FARO_E_CORRUPT, "the schema is damaged");
}

static faro_status add_node(struct thrift_reader *reader, struct row_schema *schema,
                            uint32_t parent, struct schema_element *element)
{
    uint64_t begin = thrift_offset(reader);
    thrift_skip(reader, THRIFT_STRUCT);
    TRY(thrift_check(reader, "the schema"));
    uint64_t end = thrift_offset(reader);
    struct bytes annotation;
    *reader = thrift_reader_at(reader->window, end);
    TRY(window_show(reader->window, begin, end - begin, &annotation));
    annotation.size = end - begin;
    if (!parse_element(annotation, element) || memchr(element->name.data, 0, element->name.size))
        return refuse_schema();
    if (!schema->node_count)
        element->physical = NO_TYPE;

    struct row_node node = node_of(element);
    char *name = strndup((const char *)element->name.data, element->name.size);
    node.name = name;
    node.annotation = annotation;
    faro_status status = name ? row_schema_add(schema, parent, &node) : fail_memory();
    free(name);
    return status;
}

/* row_schema_add() bounds the depth. */
static faro_status add_tree(struct thrift_reader *reader, struct row_schema *schema,
                            uint32_t parent, uint32_t element_count)
{
    uint32_t index = schema->node_count;
    struct schema_element element;
    if (index == element_count)
        return refuse_schema();
    TRY(add_node(reader, schema, parent, &element));
    for (uint32_t i = 0; i < element.child_count; i++)
        TRY(add_tree(reader, schema, index, element_count));
    if (element.child_count)
        schema->nodes[index].kind = kind_of_group(&schema->nodes[index], element.logical.kind);
    return FARO_OK;
}

faro_status parquet_schema_read(struct thrift_reader *reader, enum thrift_type type,
                                struct row_schema *schema)
{
    uint32_t count = thrift_read_list(reader, type, &type);
    TRY(thrift_check(reader, "the schema"));
    if (type != THRIFT_STRUCT || schema->node_count)
        return refuse_schema();
    TRY(add_tree(reader, schema, ROW_ROOT, count));
    return schema->node_count == count ? FARO_OK : refuse_schema();
}

static const char *unit_name(int scale)
{
    return scale == 3 ? "ms" : scale == 6 ? "us" : "ns";
}

static const char *plain_type_name(const struct row_node *node, int logical)
{
    static const char *const of_groups[] = {
        [NODE_STRUCT] = "struct", [NODE_LIST] = "list", [NODE_MAP] = "map"};
    static const char *const of_logical[] = {
        [LOGICAL_ENUM] = "enum",         [LOGICAL_INTERVAL] = "interval",
        [LOGICAL_NULL] = "null",         [LOGICAL_JSON] = "json",
        [LOGICAL_BSON] = "bson",         [LOGICAL_VARIANT] = "variant",
        [LOGICAL_GEOMETRY] = "geometry", [LOGICAL_GEOGRAPHY] = "geography"};
    static const char *const of_scalars[] = {
        [SCALAR_BINARY] = "binary", [SCALAR_STRING] = "string",
        [SCALAR_UUID] = "uuid",     [SCALAR_BOOL] = "boolean",
        [SCALAR_DATE] = "date",     [SCALAR_INT96] = "timestamp(int96)"};
    if ((unsigned)logical < COUNT_OF(of_logical) && of_logical[logical])
        return of_logical[logical];
    return node->kind == NODE_LEAF ? of_scalars[node->type.kind] : of_groups[node->kind];
}

struct short_text parquet_type_name(const struct row_node *node)
{
    struct schema_element element;
    parse_element(node->annotation, &element); /* which is empty for a column of folders */
    const char *plain = plain_type_name(node, element.logical.kind);
    enum scalar_kind kind = node->type.kind;
    int scale = element.logical.scale;
    int bits = element.logical.kind == LOGICAL_INTEGER ? element.logical.size : 0;
    struct short_text name;
    if (node->kind == NODE_LEAF && kind == SCALAR_BINARY && node->width)
        snprintf(name.text, sizeof name.text, "%s(%u)", plain, node->width);
    else if (plain)
        snprintf(name.text, sizeof name.text, "%s", plain);
    else if (kind == SCALAR_DECIMAL || kind == SCALAR_DECIMAL_BE)
        snprintf(name.text, sizeof name.text, "decimal(%d,%d)", node->precision, scale);
    else if (scalar_is_temporal(node->type))
        snprintf(name.text, sizeof name.text, "%s(%s%s)",
                 kind == SCALAR_TIME ? "time" : "timestamp", unit_name(scale),
                 element.logical.is_utc ? ", UTC" : "");
    else
        snprintf(name.text, sizeof name.text, "%s%d",
                 kind == SCALAR_FLOAT ? "float"
                 : kind == SCALAR_INT ? "int"
                                      : "uint",
                 bits ?: 8 * (int)node->width);
    return name;
}

static bool have_same_type(const struct row_node *a, const struct row_node *b)
{
    if (a->kind != b->kind || a->repetition != b->repetition)
        return false;
    if (a->kind != NODE_LEAF || bytes_equal(a->annotation, b->annotation))
        return true;
    struct schema_element of_a, of_b;
    parse_element(a->annotation, &of_a);
    parse_element(b->annotation, &of_b);
    return of_a.physical == of_b.physical && of_a.length == of_b.length &&
           memcmp(&of_a.logical, &of_b.logical, sizeof of_a.logical) == 0;
}

/* A map's group of pairs, or the element in a list's group "list". */
static bool has_made_up_name(const struct row_schema *schema, const struct row_node *node)
{
    const struct row_node *parent = &schema->nodes[node->parent];
    return parent->kind == NODE_MAP ||
           (schema->nodes[parent->parent].kind == NODE_LIST && parent->child_count == 1 &&
            strcmp(parent->name, "list") == 0);
}

static faro_status refuse_types(const struct row_schema *first, const struct row_schema *other,
                                uint32_t index)
{
    static const char *const repetitions[] = {"required", "optional", "repeated"};
    const struct row_node *a = &first->nodes[index], *b = &other->nodes[index];
    struct short_text path = row_schema_path(other, index);
    struct short_text type_of_a = parquet_type_name(a), type_of_b = parquet_type_name(b);
    if (strcmp(type_of_a.text, type_of_b.text) != 0)
        return fail(FARO_E_INPUT, "column %s is %s in the first, and %s in the second", path.text,
                    type_of_a.text, type_of_b.text);
    if (a->repetition != b->repetition)
        return fail(FARO_E_INPUT, "column %s is %s in the first, and %s in the second", path.text,
                    repetitions[a->repetition], repetitions[b->repetition]);
    return fail(FARO_E_INPUT, "column %s is %s in both, but is stored in two ways", path.text,
                type_of_a.text);
}

faro_status parquet_schema_compare(const struct row_schema *first, const struct row_schema *other)
{
    for (uint32_t i = ROW_ROOT + 1; i < MAX(first->node_count, other->node_count); i++) {
        int depth = i < first->node_count ? first->nodes[i].depth : 0;
        int other_depth = i < other->node_count ? other->nodes[i].depth : 0;
        if (depth != other_depth)
            return fail(FARO_E_INPUT, "only the %s has column %s",
                        depth > other_depth ? "first" : "second",
                        row_schema_path(depth > other_depth ? first : other, i).text);
        const struct row_node *a = &first->nodes[i], *b = &other->nodes[i];
        if (strcmp(a->name, b->name) != 0 && !has_made_up_name(first, a))
            return fail(FARO_E_INPUT, "the first has column %s where the second has %s",
                        row_schema_path(first, i).text, row_schema_path(other, i).text);
        if (!have_same_type(a, b))
            return refuse_types(first, other, i);
    }
    return FARO_OK;
}
