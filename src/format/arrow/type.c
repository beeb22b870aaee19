#include "format/arrow/type.h"

#include <stdio.h>
#include <stdlib.h>

#define DECIMAL_DIGITS_MAX 76
#define DESCRIPTION_TEXTS 5

#define FIXED(bytes, kind, scale, cell_bytes, cell_form)                                           \
    {                                                                                              \
        ARROW_FIXED, bytes, {kind, scale}, cell_bytes, .form = (cell_form)                         \
    }
#define NARROW(bytes, kind, cell_form)                                                             \
    {                                                                                              \
        ARROW_FIXED, bytes, {kind, 0}, 4, cell_form, .precision = 8 * (bytes)                      \
    }
#define PLAIN(bytes, kind, scale) FIXED(bytes, kind, scale, bytes, CELL_SAME)

/* A timestamp's zone follows its colon. */
static const struct {
    const char *format;
    struct arrow_type type;
} types[] = {
    {"n", {ARROW_NULL, 0, {SCALAR_INT, 0}, .cell_width = 4}},
    {"b", {ARROW_BITS, 1, {SCALAR_BOOL, 0}, .cell_width = 1}},
    {"c", NARROW(1, SCALAR_INT, CELL_SIGNED)},
    {"s", NARROW(2, SCALAR_INT, CELL_SIGNED)},
    {"C", NARROW(1, SCALAR_UINT, CELL_UNSIGNED)},
    {"S", NARROW(2, SCALAR_UINT, CELL_UNSIGNED)},
    {"i", PLAIN(4, SCALAR_INT, 0)},
    {"l", PLAIN(8, SCALAR_INT, 0)},
    {"I", PLAIN(4, SCALAR_UINT, 0)},
    {"L", PLAIN(8, SCALAR_UINT, 0)},
    {"e", PLAIN(2, SCALAR_FLOAT, 0)},
    {"f", PLAIN(4, SCALAR_FLOAT, 0)},
    {"g", PLAIN(8, SCALAR_FLOAT, 0)},
    {"z", {ARROW_BINARY, 4, .scalar.kind = SCALAR_BINARY}},
    {"Z", {ARROW_BINARY, 8, .scalar.kind = SCALAR_BINARY}},
    {"u", {ARROW_BINARY, 4, .scalar.kind = SCALAR_STRING}},
    {"U", {ARROW_BINARY, 8, .scalar.kind = SCALAR_STRING}},
    {"vz", {ARROW_VIEW, ARROW_VIEW_BYTES, .scalar.kind = SCALAR_BINARY}},
    {"vu", {ARROW_VIEW, ARROW_VIEW_BYTES, .scalar.kind = SCALAR_STRING}},
    {"tdD", PLAIN(4, SCALAR_DATE, 0)},
    {"tdm", FIXED(8, SCALAR_DATE, 0, 4, CELL_DAYS)},
    {"tts", FIXED(4, SCALAR_TIME, 3, 4, CELL_MILLISECONDS)},
    {"ttm", PLAIN(4, SCALAR_TIME, 3)},
    {"ttu", PLAIN(8, SCALAR_TIME, 6)},
    {"ttn", PLAIN(8, SCALAR_TIME, 9)},
    {"tss:", FIXED(8, SCALAR_TIMESTAMP, 3, 8, CELL_MILLISECONDS)},
    {"tsm:", PLAIN(8, SCALAR_TIMESTAMP, 3)},
    {"tsu:", PLAIN(8, SCALAR_TIMESTAMP, 6)},
    {"tsn:", PLAIN(8, SCALAR_TIMESTAMP, 9)},
    {"tDs", PLAIN(8, SCALAR_INT, 0)},
    {"tDm", PLAIN(8, SCALAR_INT, 0)},
    {"tDu", PLAIN(8, SCALAR_INT, 0)},
    {"tDn", PLAIN(8, SCALAR_INT, 0)},
    {"tiM", PLAIN(4, SCALAR_INT, 0)},
    {"tiD", PLAIN(8, SCALAR_INTERVAL, 0)},
    {"tin", PLAIN(16, SCALAR_INTERVAL, 0)},
    {"+s", {.layout = ARROW_STRUCT}},
    {"+l", {ARROW_LIST, .width = 4}},
    {"+m", {ARROW_LIST, .width = 4}},
    {"+L", {ARROW_LIST, .width = 8}},
    {"+vl", {ARROW_LIST_VIEW, .width = 4}},
    {"+vL", {ARROW_LIST_VIEW, .width = 8}},
};

/* Reads up to `most` integers with commas between. Returns how many, or 0 if more follows. */
static int parse_numbers(const char *text, long *numbers, int most)
{
    for (int count = 0; count < most; text++) {
        char *end;
        numbers[count++] = strtol(text, &end, 10);
        if (end == text || *end != ',')
            return end == text || *end ? 0 : count;
        text = end;
    }
    return 0;
}

static bool parse_decimal(const char *parameters, struct arrow_type *type)
{
    long numbers[] = {0, 0, 128};
    if (parse_numbers(parameters, numbers, 3) < 2)
        return false;
    long digits = numbers[0], scale = numbers[1], bits = numbers[2];
    long least = digits <= 9 ? 4 : digits <= 18 ? 8 : digits <= 38 ? 16 : 32;
    if (digits < 1 || digits > DECIMAL_DIGITS_MAX || scale < -DECIMAL_DIGITS_MAX ||
        scale > DECIMAL_DIGITS_MAX || bits < 8 * least || bits > 256 || bits & (bits - 1))
        return false;
    if (least > 8)
        *type =
            (struct arrow_type)FIXED(bits / 8, SCALAR_DECIMAL_BE, scale, bits / 8, CELL_BIG_ENDIAN);
    else
        *type = (struct arrow_type)FIXED(bits / 8, SCALAR_DECIMAL, scale, least,
                                         least == bits / 8 ? CELL_SAME : CELL_SIGNED);
    type->precision = digits;
    return true;
}

static bool parse_sized(const char *format, struct arrow_type *type)
{
    bool is_list = *format == '+';
    long size;
    if (strncmp(format + is_list, "w:", 2) != 0 || !parse_numbers(format + is_list + 2, &size, 1) ||
        size < !is_list || size > (long)GIB)
        return false;
    *type = is_list ? (struct arrow_type){ARROW_FIXED_LIST, .width = size}
                    : (struct arrow_type)PLAIN(size, SCALAR_BINARY, 0);
    return true;
}

faro_status arrow_type_parse(const char *format, struct arrow_type *type)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t size = strlen(types[i].format);
        if (strncmp(format, types[i].format, size) != 0 ||
            (format[size] && format[size - 1] != ':'))
            continue;
        *type = types[i].type;
        if (format[size])
            type->scalar.kind = SCALAR_INSTANT;
        return FARO_OK;
    }
    if (strncmp(format, "d:", 2) == 0 ? parse_decimal(format + 2, type) : parse_sized(format, type))
        return FARO_OK;
    if (strncmp(format, "+u", 2) == 0)
        return fail(FARO_E_ARGUMENT, "unions are not supported; make it a struct, or leave it out");
    if (strcmp(format, "+r") == 0)
        return fail(FARO_E_ARGUMENT, "run-end encoding is not supported; decode it first");
    return fail(FARO_E_ARGUMENT, "the Arrow type %s is not supported; cast it, or leave it out",
                quoted_text(bytes_of_string(format)).text);
}

/* | flags | index format | for each text: its size in 4 bytes, the text, a NUL | slack | */
faro_status arrow_description_pack(const struct arrow_description *description,
                                   struct bytes *packed)
{
    struct bytes texts[DESCRIPTION_TEXTS] = {
        bytes_of_string(description->format), bytes_of_string(description->name),
        description->metadata, description->value_metadata, description->order};
    size_t size = 2;
    for (size_t i = 0; i < DESCRIPTION_TEXTS; i++)
        size += sizeof(uint32_t) + texts[i].size + 1;
    uint8_t *at = calloc(1, size + SLACK_BYTES);
    if (!at)
        return fail_memory();
    *packed = (struct bytes){at, size + SLACK_BYTES};
    *at++ = description->flags;
    *at++ = description->index_format;
    for (size_t i = 0; i < DESCRIPTION_TEXTS; at += sizeof(uint32_t) + texts[i++].size + 1) {
        store_le32(at, texts[i].size);
        if (texts[i].size)
            memcpy(at + sizeof(uint32_t), texts[i].data, texts[i].size);
    }
    return FARO_OK;
}

struct arrow_description arrow_description_unpack(struct bytes packed)
{
    struct bytes texts[DESCRIPTION_TEXTS];
    const uint8_t *at = packed.data + 2;
    for (size_t i = 0; i < DESCRIPTION_TEXTS; at += sizeof(uint32_t) + texts[i++].size + 1)
        texts[i] = (struct bytes){at + sizeof(uint32_t), load_le32(at)};
    return (struct arrow_description){.format = (const char *)texts[0].data,
                                      .name = (const char *)texts[1].data,
                                      .index_format = (char)packed.data[1],
                                      .flags = packed.data[0],
                                      .metadata = texts[2],
                                      .value_metadata = texts[3],
                                      .order = texts[4]};
}

/* A count of pairs, then each key and value after its size. All numbers have 4 bytes. */
struct bytes arrow_metadata_at(const char *start, size_t most)
{
    size_t size = sizeof(uint32_t);
    if (!start || most < size)
        return (struct bytes){0};
    for (uint64_t texts = 2 * (uint64_t)load_le32(start); texts; texts--) {
        if (size + sizeof(uint32_t) > most)
            return (struct bytes){0};
        size += sizeof(uint32_t) + load_le32(start + size);
    }
    return (struct bytes){(const uint8_t *)start, size <= most ? size : 0};
}

/* Of a node's field, or else of its dictionary's values. Empty if there is no such key. */
static struct bytes metadata_value(const struct row_node *node, const char *key)
{
    struct arrow_description description = {0};
    if (node->arrow.size)
        description = arrow_description_unpack(node->arrow);
    for (int i = 0; i < 2; i++) {
        struct bytes rest = i ? description.value_metadata : description.metadata;
        if (rest.size)
            take_front(&rest, sizeof(uint32_t));
        while (rest.size) {
            bool is_found = bytes_equal(arrow_take_text(&rest), bytes_of_string(key));
            struct bytes value = arrow_take_text(&rest);
            if (is_found)
                return value;
        }
    }
    return bytes_of_string("");
}

bool arrow_same_extension(const struct row_node *a, const struct row_node *b)
{
    static const char *const keys[] = {"ARROW:extension:name", "ARROW:extension:metadata",
                                       "_PL_ENUM_VALUES", "_PL_ENUM_VALUES2"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!bytes_equal(metadata_value(a, keys[i]), metadata_value(b, keys[i])))
            return false;
    return true;
}
