#include "format/parquet/thrift_write.h"

#include "base/varint.h"

/* The most that the high half of a header's byte holds: a step between ids, or a list's length. */
#define SHORT_STEP_MAX 15
#define SHORT_LIST_MAX 14

static void put_byte(struct thrift_writer *writer, uint8_t byte)
{
    pack_bytes(writer->out, (struct bytes){&byte, 1});
}

static void put_unsigned(struct thrift_writer *writer, uint64_t value)
{
    uint8_t encoded[VARINT_BYTES_MAX];
    pack_bytes(writer->out, (struct bytes){encoded, varint_put(encoded, value) - encoded});
}

static void put_signed(struct thrift_writer *writer, int64_t value)
{
    put_unsigned(writer, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

void thrift_put_field(struct thrift_writer *writer, int id, enum thrift_type type)
{
    if (id == THRIFT_ITEM)
        return;
    int step = id - writer->last_ids[writer->depth];
    bool is_short = step > 0 && step <= SHORT_STEP_MAX;
    put_byte(writer, (is_short ? step << 4 : 0) | type);
    if (!is_short)
        put_signed(writer, id);
    writer->last_ids[writer->depth] = id;
}

void thrift_put_bool(struct thrift_writer *writer, int id, bool value)
{
    enum thrift_type type = value ? THRIFT_TRUE : THRIFT_FALSE;
    if (id == THRIFT_ITEM)
        put_byte(writer, type);
    else
        thrift_put_field(writer, id, type);
}

void thrift_put_i8(struct thrift_writer *writer, int id, int8_t value)
{
    thrift_put_field(writer, id, THRIFT_I8);
    put_byte(writer, value);
}

void thrift_put_i32(struct thrift_writer *writer, int id, int32_t value)
{
    thrift_put_field(writer, id, THRIFT_I32);
    put_signed(writer, value);
}

void thrift_put_i64(struct thrift_writer *writer, int id, int64_t value)
{
    thrift_put_field(writer, id, THRIFT_I64);
    put_signed(writer, value);
}

void thrift_put_binary(struct thrift_writer *writer, int id, struct bytes value)
{
    thrift_put_field(writer, id, THRIFT_BINARY);
    put_unsigned(writer, value.size);
    pack_bytes(writer->out, value);
}

void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type type, size_t count)
{
    thrift_put_field(writer, id, THRIFT_LIST);
    put_byte(writer, MIN(count, SHORT_LIST_MAX + 1) << 4 | type);
    if (count > SHORT_LIST_MAX)
        put_unsigned(writer, count);
}

void thrift_put_struct(struct thrift_writer *writer, int id)
{
    thrift_put_field(writer, id, THRIFT_STRUCT);
    writer->last_ids[++writer->depth] = 0;
}

void thrift_put_end(struct thrift_writer *writer)
{
    put_byte(writer, THRIFT_STOP);
    writer->depth--;
}
