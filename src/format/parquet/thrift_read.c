#include "format/parquet/thrift_read.h"

/* Parquet's own structures are nested 8 deep. */
#define NESTING_MAX 32
#define LONG_LIST 15

static void mark_bad(struct thrift_reader *reader)
{
    reader->bad = true;
    reader->rest.size = 0;
}

faro_status thrift_check(const struct thrift_reader *reader, const char *what)
{
    if (reader->status && reader->status != FARO_E_CORRUPT)
        return reader->status;
    return reader->bad ? fail(FARO_E_CORRUPT, "%s is damaged", what) : FARO_OK;
}

static bool refill(struct thrift_reader *reader, uint64_t size)
{
    uint64_t offset = thrift_offset(reader);
    if (reader->bad || !reader->window ||
        (reader->status = window_show(reader->window, offset, size, &reader->rest)))
        mark_bad(reader);
    reader->rest_end = offset + reader->rest.size;
    return !reader->bad;
}

static uint8_t take_byte(struct thrift_reader *reader)
{
    return reader->rest.size || refill(reader, 1) ? *take_front(&reader->rest, 1).data : 0;
}

static uint64_t take_varint(struct thrift_reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = take_byte(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    mark_bad(reader);
    return 0;
}

static uint32_t take_size(struct thrift_reader *reader)
{
    uint64_t size = take_varint(reader);
    if (size > INT32_MAX)
        mark_bad(reader);
    return reader->bad ? 0 : size;
}

struct thrift_field thrift_enter_struct(struct thrift_reader *reader, enum thrift_type type)
{
    if (type != THRIFT_STRUCT)
        mark_bad(reader);
    return (struct thrift_field){0};
}

bool thrift_next_field(struct thrift_reader *reader, struct thrift_field *field)
{
    uint8_t byte = take_byte(reader);
    field->type = byte & 15;
    if (field->type == THRIFT_STOP)
        return false;
    field->id =
        (int16_t)(byte >> 4 ? field->id + (byte >> 4) : thrift_read_int(reader, THRIFT_I16));
    return !reader->bad;
}

int64_t thrift_read_int(struct thrift_reader *reader, enum thrift_type type)
{
    if (type == THRIFT_I8)
        return (int8_t)take_byte(reader);
    if (type < THRIFT_I16 || type > THRIFT_I64)
        mark_bad(reader);
    uint64_t zigzag = take_varint(reader);
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

uint64_t thrift_read_count(struct thrift_reader *reader, enum thrift_type type, uint64_t most)
{
    int64_t count = thrift_read_int(reader, type);
    if (count < 0 || (uint64_t)count > most)
        mark_bad(reader);
    return reader->bad ? 0 : count;
}

struct bytes thrift_read_binary(struct thrift_reader *reader, enum thrift_type type)
{
    if (type != THRIFT_BINARY)
        mark_bad(reader);
    size_t size = take_size(reader);
    if (size > reader->rest.size)
        refill(reader, size);
    return reader->bad ? bytes_of_string("") : take_front(&reader->rest, size);
}

uint32_t thrift_read_list(struct thrift_reader *reader, enum thrift_type type,
                          enum thrift_type *element_type)
{
    if (type != THRIFT_LIST && type != THRIFT_SET)
        mark_bad(reader);
    uint8_t byte = take_byte(reader);
    *element_type = byte & 15;
    return byte >> 4 == LONG_LIST ? take_size(reader) : byte >> 4u;
}

/* Bytes beyond the window are skipped without being read, since they may be many. */
static void skip_bytes(struct thrift_reader *reader, size_t size)
{
    size -= take_front(&reader->rest, size).size;
    reader->rest_end += size;
    if (size && !reader->window)
        mark_bad(reader);
}

static void skip_value(struct thrift_reader *reader, enum thrift_type type, unsigned depth);

/* Outside of a struct, a boolean takes a byte. */
static void skip_element(struct thrift_reader *reader, enum thrift_type type, unsigned depth)
{
    skip_value(reader, type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_I8 : type, depth);
}

static void skip_container(struct thrift_reader *reader, enum thrift_type type, unsigned depth)
{
    if (type == THRIFT_STRUCT) {
        FOR_EACH_THRIFT_FIELD (field, reader, type)
            skip_value(reader, field.type, depth);
    } else if (type == THRIFT_MAP) {
        uint32_t count = take_size(reader);
        for (uint8_t types = count ? take_byte(reader) : 0; count && !reader->bad; count--) {
            skip_element(reader, types >> 4, depth);
            skip_element(reader, types & 15, depth);
        }
    } else {
        for (uint32_t count = thrift_read_list(reader, type, &type); count && !reader->bad; count--)
            skip_element(reader, type, depth);
    }
}

static void skip_value(struct thrift_reader *reader, enum thrift_type type, unsigned depth)
{
    if (type >= THRIFT_I8 && type <= THRIFT_I64)
        thrift_read_int(reader, type);
    else if (type == THRIFT_BINARY)
        skip_bytes(reader, take_size(reader));
    else if (type == THRIFT_DOUBLE || type == THRIFT_UUID)
        for (int left = type == THRIFT_UUID ? 16 : 8; left; left--)
            take_byte(reader);
    else if (depth == NESTING_MAX)
        mark_bad(reader);
    else if (type != THRIFT_TRUE && type != THRIFT_FALSE)
        skip_container(reader, type, depth + 1);
}

void thrift_skip(struct thrift_reader *reader, enum thrift_type type)
{
    skip_value(reader, type, 0);
}
