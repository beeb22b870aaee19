#include "format/parquet/element_write.h"

#include "format/parquet/thrift_read.h"
#include "format/parquet/thrift_write.h"

enum element_field {
    ELEMENT_TYPE = 1,
    ELEMENT_LENGTH,
    ELEMENT_REPETITION,
    ELEMENT_NAME,
    ELEMENT_CHILDREN,
    ELEMENT_CONVERTED,
    ELEMENT_SCALE,
    ELEMENT_PRECISION,
    ELEMENT_FIELD_ID,
    ELEMENT_LOGICAL,
};

/* What older readers know in place of logical types. */
enum converted_type {
    CONVERTED_UTF8 = 0,
    CONVERTED_MAP = 1,
    CONVERTED_LIST = 3,
    CONVERTED_DECIMAL = 5,
    CONVERTED_DATE = 6,
    CONVERTED_TIMESTAMP_MILLIS = 9,
    CONVERTED_TIMESTAMP_MICROS = 10,
    CONVERTED_UINT_32 = 13,
    CONVERTED_UINT_64 = 14,
    CONVERTED_INTERVAL = 21,
    CONVERTED_NONE = -1,
};

/* Of a field that is an integer, or a union's member; or -1. */
static int64_t annotated_number(const struct row_node *node, enum element_field id)
{
    struct thrift_reader *reader = &(struct thrift_reader){.rest = node->annotation};
    FOR_EACH_THRIFT_FIELD (field, reader, THRIFT_STRUCT) {
        if (field.id != (int)id) {
            thrift_skip(reader, field.type);
            continue;
        }
        if (id != ELEMENT_LOGICAL)
            return thrift_read_int(reader, field.type);
        struct thrift_field member = thrift_enter_struct(reader, field.type);
        return thrift_next_field(reader, &member) ? member.id : -1;
    }
    return -1;
}

enum physical_type element_physical_type(const struct row_node *leaf)
{
    enum scalar_kind kind = leaf->type.kind;
    if (!leaf->width)
        return PHYSICAL_BYTE_ARRAY;
    if (kind < SCALAR_BOOL || kind == SCALAR_DECIMAL_BE || leaf->width == 2)
        return PHYSICAL_FIXED_BYTES;
    if (kind == SCALAR_BOOL || kind == SCALAR_INT96)
        return kind == SCALAR_BOOL ? PHYSICAL_BOOLEAN : PHYSICAL_INT96;
    if (kind == SCALAR_FLOAT)
        return leaf->width == 4 ? PHYSICAL_FLOAT : PHYSICAL_DOUBLE;
    return leaf->width == 4 ? PHYSICAL_INT32 : PHYSICAL_INT64;
}

/* False if the leaf's file gave it a type that has no order, or that was passed over in reading. */
static bool has_known_order(const struct row_node *leaf)
{
    int64_t logical = annotated_number(leaf, ELEMENT_LOGICAL);
    int64_t converted = annotated_number(leaf, ELEMENT_CONVERTED);
    if (logical == LOGICAL_DECIMAL || converted == CONVERTED_DECIMAL)
        return leaf->type.kind == SCALAR_DECIMAL || leaf->type.kind == SCALAR_DECIMAL_BE;
    if (logical == LOGICAL_FLOAT16)
        return leaf->type.kind == SCALAR_FLOAT;
    return logical < LOGICAL_VARIANT && logical != LOGICAL_INTERVAL && logical != LOGICAL_NULL &&
           converted < CONVERTED_INTERVAL;
}

enum value_order element_order(const struct row_node *leaf)
{
    if (!has_known_order(leaf))
        return ORDER_UNDEFINED;
    switch (leaf->type.kind) {
    case SCALAR_BINARY:
    case SCALAR_UUID:
        return ORDER_BYTES;
    case SCALAR_STRING:
        return ORDER_UTF8;
    case SCALAR_BOOL:
    case SCALAR_UINT:
        return ORDER_UNSIGNED;
    case SCALAR_FLOAT:
        return ORDER_FLOAT;
    case SCALAR_DECIMAL_BE:
        return ORDER_SIGNED_BE;
    case SCALAR_INT96:
        return ORDER_UNDEFINED;
    default:
        return ORDER_SIGNED;
    }
}

/* Copies the annotation's fields beyond those that the node itself has. */
static void copy_logical_type(struct thrift_writer *writer, const struct row_node *node)
{
    struct thrift_reader *reader = &(struct thrift_reader){.rest = node->annotation};
    FOR_EACH_THRIFT_FIELD (field, reader, THRIFT_STRUCT) {
        const uint8_t *value = reader->rest.data;
        thrift_skip(reader, field.type);
        if (field.id <= ELEMENT_CHILDREN)
            continue;
        thrift_put_field(writer, field.id, field.type);
        pack_bytes(writer->out, (struct bytes){value, reader->rest.data - value});
    }
}

struct meaning {
    enum logical_kind logical;
    enum converted_type converted;
};

static struct meaning meaning_of(const struct row_node *node)
{
    int8_t scale = node->type.scale;
    if (node->kind == NODE_LIST)
        return (struct meaning){LOGICAL_LIST, CONVERTED_LIST};
    if (node->kind == NODE_MAP)
        return (struct meaning){LOGICAL_MAP, CONVERTED_MAP};
    switch (node->kind == NODE_LEAF ? node->type.kind : SCALAR_BINARY) {
    case SCALAR_STRING:
        return (struct meaning){LOGICAL_STRING, CONVERTED_UTF8};
    case SCALAR_UUID:
        return (struct meaning){LOGICAL_UUID, CONVERTED_NONE};
    case SCALAR_UINT:
        return (struct meaning){LOGICAL_INTEGER,
                                node->width == 4 ? CONVERTED_UINT_32 : CONVERTED_UINT_64};
    case SCALAR_FLOAT:
        return (struct meaning){node->width == 2 ? LOGICAL_FLOAT16 : LOGICAL_NONE, CONVERTED_NONE};
    case SCALAR_DECIMAL:
    case SCALAR_DECIMAL_BE:
        return (struct meaning){LOGICAL_DECIMAL, CONVERTED_DECIMAL};
    case SCALAR_DATE:
        return (struct meaning){LOGICAL_DATE, CONVERTED_DATE};
    case SCALAR_TIME: /* The converted types are all in UTC. */
        return (struct meaning){LOGICAL_TIME, CONVERTED_NONE};
    case SCALAR_TIMESTAMP:
        return (struct meaning){LOGICAL_TIMESTAMP, CONVERTED_NONE};
    case SCALAR_INSTANT:
        return (struct meaning){LOGICAL_TIMESTAMP, scale == 3   ? CONVERTED_TIMESTAMP_MILLIS
                                                   : scale == 6 ? CONVERTED_TIMESTAMP_MICROS
                                                                : CONVERTED_NONE};
    default:
        return (struct meaning){LOGICAL_NONE, CONVERTED_NONE};
    }
}

static void put_parameters(struct thrift_writer *writer, const struct row_node *node,
                           enum logical_kind logical)
{
    if (logical == LOGICAL_DECIMAL) {
        thrift_put_i32(writer, 1, node->type.scale);
        thrift_put_i32(writer, 2, node->precision);
    } else if (logical == LOGICAL_INTEGER) {
        thrift_put_i8(writer, 1, (int8_t)(8 * node->width));
        thrift_put_bool(writer, 2, false); /* signed */
    } else if (logical == LOGICAL_TIME || logical == LOGICAL_TIMESTAMP) {
        thrift_put_bool(writer, 1, node->type.kind == SCALAR_INSTANT);
        thrift_put_struct(writer, 2);
        thrift_put_struct(writer, node->type.scale / 3); /* the unit */
        thrift_put_end(writer);
        thrift_put_end(writer);
    }
}

static void put_logical_type(struct thrift_writer *writer, const struct row_node *node)
{
    struct meaning meaning = meaning_of(node);
    if (meaning.converted != CONVERTED_NONE)
        thrift_put_i32(writer, ELEMENT_CONVERTED, meaning.converted);
    if (meaning.logical == LOGICAL_DECIMAL) {
        thrift_put_i32(writer, ELEMENT_SCALE, node->type.scale);
        thrift_put_i32(writer, ELEMENT_PRECISION, node->precision);
    }
    if (meaning.logical == LOGICAL_NONE)
        return;
    thrift_put_struct(writer, ELEMENT_LOGICAL);
    thrift_put_struct(writer, meaning.logical);
    put_parameters(writer, node, meaning.logical);
    thrift_put_end(writer);
    thrift_put_end(writer);
}

void element_write(const struct row_node *node, struct packer *out)
{
    struct thrift_writer *writer = &(struct thrift_writer){.out = out};
    thrift_put_struct(writer, THRIFT_ITEM);
    if (node->kind == NODE_LEAF) {
        thrift_put_i32(writer, ELEMENT_TYPE, element_physical_type(node));
        if (element_physical_type(node) == PHYSICAL_FIXED_BYTES)
            thrift_put_i32(writer, ELEMENT_LENGTH, (int32_t)node->width);
    }
    if (node->depth)
        thrift_put_i32(writer, ELEMENT_REPETITION, node->repetition);
    thrift_put_binary(writer, ELEMENT_NAME, bytes_of_string(node->name));
    if (node->kind != NODE_LEAF)
        thrift_put_i32(writer, ELEMENT_CHILDREN, (int32_t)node->child_count);
    if (node->annotation.size)
        copy_logical_type(writer, node);
    else
        put_logical_type(writer, node);
    thrift_put_end(writer);
}
