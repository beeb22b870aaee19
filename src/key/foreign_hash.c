#include "key/foreign_hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "format/ascii.h"
#include "format/calendar.h"

#define DECIMAL_DIGITS_MAX 38
/* Up to here, Spark keeps a decimal in a long. */
#define LONG_DECIMAL_DIGITS 18
#define MICROSECOND_DIGITS 6
/* More than can matter to the rounding of a double. */
#define FLOAT_DIGITS_MAX 800

/* The first name of each kind is the one that is printed. */
static const struct {
    const char *name;
    enum spark_kind kind;
} spark_names[] = {
    {"string", SPARK_STRING},       {"binary", SPARK_STRING},
    {"boolean", SPARK_BOOLEAN},     {"int", SPARK_INT},
    {"integer", SPARK_INT},         {"short", SPARK_INT},
    {"smallint", SPARK_INT},        {"byte", SPARK_INT},
    {"tinyint", SPARK_INT},         {"long", SPARK_LONG},
    {"bigint", SPARK_LONG},         {"float", SPARK_FLOAT},
    {"double", SPARK_DOUBLE},       {"date", SPARK_DATE},
    {"timestamp", SPARK_TIMESTAMP}, {"timestamp_ntz", SPARK_TIMESTAMP},
    {"decimal", SPARK_DECIMAL},
};

static bool take_small_number(const char **at, char before, uint8_t *number)
{
    if (**at != before)
        return false;
    const uint8_t *start = (const uint8_t *)*at + 1 + strspn(*at + 1, " ");
    struct bytes digits = take_digits(&start, start + strlen((const char *)start));
    *at = (const char *)start;
    *number = value_of_digits(digits);
    return digits.size && value_of_digits(digits) <= DECIMAL_DIGITS_MAX;
}

static bool take_precision(const char **at, struct spark_type *type)
{
    return take_small_number(at, '(', &type->precision) &&
           take_small_number(at, ',', &type->scale) && *(*at)++ == ')' && type->precision &&
           type->scale <= type->precision;
}

faro_status spark_type_take(const char **list, struct spark_type *type)
{
    struct bytes name = {(const uint8_t *)*list, strcspn(*list, ",(")};
    const char *at = *list + name.size;
    for (size_t i = 0; i < COUNT_OF(spark_names); i++) {
        if (!loosely_equal(name, bytes_of_string(spark_names[i].name)))
            continue;
        *type = (struct spark_type){.kind = spark_names[i].kind};
        if ((type->kind == SPARK_DECIMAL && !take_precision(&at, type)) || (*at && *at != ','))
            break;
        *list = at + (*at == ',');
        return FARO_OK;
    }
    return fail(FARO_E_ARGUMENT,
                "{hash-types}: no type at %s; use string, binary, boolean, byte, short, int, long, "
                "float, double, date, timestamp or decimal(PRECISION,SCALE)",
                quoted_text(bytes_of_string(*list)).text);
}

bool spark_type_of_node(const struct row_node *node, struct spark_type *type)
{
    *type = (struct spark_type){.kind = SPARK_STRING};
    switch (node->type.kind) {
    case SCALAR_BINARY:
    case SCALAR_STRING:
        return true;
    case SCALAR_BOOL:
        type->kind = SPARK_BOOLEAN;
        return true;
    case SCALAR_INT:
        type->kind = node->width == sizeof(int64_t) ? SPARK_LONG : SPARK_INT;
        return true;
    case SCALAR_FLOAT:
        type->kind = node->width == sizeof(double) ? SPARK_DOUBLE : SPARK_FLOAT;
        return true;
    case SCALAR_DECIMAL:
    case SCALAR_DECIMAL_BE:
        *type = (struct spark_type){SPARK_DECIMAL, node->precision, node->type.scale};
        return node->precision <= DECIMAL_DIGITS_MAX && node->type.scale >= 0;
    case SCALAR_DATE:
        type->kind = SPARK_DATE;
        return true;
    case SCALAR_TIMESTAMP:
    case SCALAR_INSTANT:
    case SCALAR_INT96:
        type->kind = SPARK_TIMESTAMP;
        return true;
    default:
        return false;
    }
}

void spark_type_print(FILE *out, struct spark_type type)
{
    size_t i = 0;
    while (spark_names[i].kind != type.kind)
        i++;
    fputs(spark_names[i].name, out);
    if (type.kind == SPARK_DECIMAL)
        fprintf(out, "(%u,%u)", type.precision, type.scale);
}

static uint32_t rotate_left(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t murmur3_add(uint32_t hash, uint32_t word)
{
    return rotate_left(hash ^ rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593, 13) * 5 + 0xe6546b64;
}

static uint32_t murmur3_end(uint32_t hash, size_t size)
{
    hash ^= size;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

static uint32_t hash_int(uint32_t value, uint32_t hash)
{
    return murmur3_end(murmur3_add(hash, value), sizeof value);
}

static uint32_t hash_long(uint64_t value, uint32_t hash)
{
    return murmur3_end(murmur3_add(murmur3_add(hash, value), value >> 32), sizeof value);
}

/* Unlike Murmur3 itself, Spark takes each byte after the last whole word as a signed word. */
static uint32_t hash_bytes(struct bytes bytes, uint32_t hash)
{
    size_t at = 0;
    for (; at + 4 <= bytes.size; at += 4)
        hash = murmur3_add(hash, load_le32(bytes.data + at));
    for (; at < bytes.size; at++)
        hash = murmur3_add(hash, (int8_t)bytes.data[at]);
    return murmur3_end(hash, bytes.size);
}

/* As Java's BigInteger has it: big-endian, in the fewest bytes that show its sign. */
static uint32_t hash_big_integer(__int128 value, uint32_t hash)
{
    uint8_t bytes[sizeof value];
    store_be64(bytes, (unsigned __int128)value >> 64);
    store_be64(bytes + 8, value);
    size_t size = 1;
    while (size < sizeof bytes && value >> (8 * size - 1) != -(value < 0))
        size++;
    return hash_bytes((struct bytes){bytes + sizeof bytes - size, size}, hash);
}

enum rounding {
    ROUND_NEVER,
    ROUND_DOWN,
    ROUND_HALF_AWAY,
};

/* The number in `text`, times ten to the `scale`. False if that has over `most_digits`. */
static bool read_scaled(struct bytes text, unsigned scale, unsigned most_digits,
                        enum rounding rounding, __int128 *value)
{
    struct decimal number;
    if (decimal_parse(text, &number) != DECIMAL_NUMBER)
        return false;
    int64_t whole = number.whole.size, count = whole + number.fraction.size;
    int64_t kept = whole + number.exponent + scale;
    unsigned digits = 0;
    bool inexact = false, half = false;
    __int128 magnitude = 0;
    for (int64_t i = 0; i < count || (i < kept && magnitude); i++) {
        uint8_t digit = i < whole   ? number.whole.data[i]
                        : i < count ? number.fraction.data[i - whole]
                                    : '0';
        if (i >= kept) {
            half |= i == kept && digit >= '5';
            inexact |= digit != '0';
        } else if (magnitude || digit != '0') {
            if (++digits > most_digits)
                return false;
            magnitude = magnitude * 10 + (digit - '0');
        }
    }
    magnitude += rounding == ROUND_DOWN ? inexact && number.negative : half;
    *value = number.negative ? -magnitude : magnitude;
    return !inexact || rounding != ROUND_NEVER;
}

/* Spells a number without a point, so that strtod() reads it alike in every locale. */
static bool respell_float(struct bytes text, char out[static FLOAT_DIGITS_MAX + 32])
{
    static const char *const words[] = {"nan",      "inf",       "+inf",     "-inf",
                                        "infinity", "+infinity", "-infinity"};
    struct decimal number;
    if (decimal_parse(text, &number) == DECIMAL_NUMBER)
        return number.whole.size + number.fraction.size <= FLOAT_DIGITS_MAX &&
               sprintf(out, "%s0%.*s%.*se%" PRId64, number.negative ? "-" : "",
                       (int)number.whole.size, number.whole.data, (int)number.fraction.size,
                       number.fraction.size ? (const char *)number.fraction.data : "",
                       number.exponent - (int64_t)number.fraction.size) > 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (loosely_equal(text, bytes_of_string(words[i])))
            return sprintf(out, "%s", words[i]) > 0;
    return false;
}

/* -0 is hashed as 0, and there is one NaN. */
static bool hash_float(enum spark_kind kind, struct bytes text, uint32_t *hash)
{
    char string[FLOAT_DIGITS_MAX + 32];
    if (!respell_float(text, string))
        return false;
    if (kind == SPARK_FLOAT) {
        union {
            float value;
            uint32_t bits;
        } read = {strtof(string, NULL)};
        *hash = hash_int(isnan(read.value) ? 0x7fc00000 : read.value ? read.bits : 0, *hash);
    } else {
        union {
            double value;
            uint64_t bits;
        } read = {strtod(string, NULL)};
        *hash = hash_long(isnan(read.value) ? UINT64_C(0x7ff8) << 48
                          : read.value      ? read.bits
                                            : 0,
                          *hash);
    }
    return true;
}

/* The integer that Spark keeps a value as. */
static bool read_integer(struct spark_type type, struct bytes text, __int128 *value)
{
    switch (type.kind) {
    case SPARK_BOOLEAN:
        *value = loosely_equal(text, bytes_of_string("true"));
        return *value || loosely_equal(text, bytes_of_string("false"));
    case SPARK_DATE:
        if (!read_scaled(text, 0, DECIMAL_DIGITS_MAX, ROUND_DOWN, value))
            return false;
        *value = *value / SECONDS_PER_DAY - (*value % SECONDS_PER_DAY < 0);
        return true;
    case SPARK_TIMESTAMP:
        return read_scaled(text, MICROSECOND_DIGITS, DECIMAL_DIGITS_MAX, ROUND_DOWN, value);
    case SPARK_DECIMAL:
        return read_scaled(text, type.scale, type.precision, ROUND_HALF_AWAY, value);
    default:
        return read_scaled(text, 0, DECIMAL_DIGITS_MAX, ROUND_NEVER, value);
    }
}

bool spark_hash(struct spark_type type, struct bytes text, uint32_t *hash)
{
    __int128 value;
    if (type.kind == SPARK_STRING) {
        *hash = hash_bytes(text, *hash);
        return true;
    }
    if (type.kind == SPARK_FLOAT || type.kind == SPARK_DOUBLE)
        return hash_float(type.kind, text, hash);
    if (!read_integer(type, text, &value))
        return false;
    if (type.precision > LONG_DECIMAL_DIGITS) {
        *hash = hash_big_integer(value, *hash);
        return true;
    }
    bool is_int = type.kind == SPARK_BOOLEAN || type.kind == SPARK_INT || type.kind == SPARK_DATE;
    *hash = is_int ? hash_int(value, *hash) : hash_long(value, *hash);
    return is_int ? value == (int32_t)value : value == (int64_t)value;
}

/* Murmur2. */
uint32_t kafka_hash(struct bytes key)
{
    const uint32_t factor = 0x5bd1e995;
    uint32_t hash = 0x9747b28c ^ key.size;
    while (key.size >= 4) {
        uint32_t word = load_le32(take_front(&key, 4).data) * factor;
        hash = hash * factor ^ (word ^ word >> 24) * factor;
    }
    for (size_t at = 0; at < key.size; at++)
        hash ^= (uint32_t)key.data[at] << 8 * at;
    if (key.size)
        hash *= factor;
    hash = (hash ^ hash >> 13) * factor;
    return (hash ^ hash >> 15) & INT32_MAX;
}

uint32_t hadoop_hash(struct bytes key)
{
    uint32_t hash = 1;
    for (size_t at = 0; at < key.size; at++)
        hash = 31 * hash + (int8_t)key.data[at];
    return hash & INT32_MAX;
}
