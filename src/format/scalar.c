#include "format/scalar.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/ascii.h"
#include "format/calendar.h"
#include "format/shortest_float.h"

#define JULIAN_DAY_OF_1970 2440588
#define NANOSECOND_SCALE 9
#define WIDE_WORDS (SCALAR_DECIMAL_BYTES_MAX / sizeof(uint64_t))
/* Numbers below ten to this power fit in an int64_t. */
#define WORD_DIGITS 18

/* `magnitude` over ten to the `scale`. */
struct scaled {
    uint64_t magnitude;
    int scale;
    bool negative;
};

static const uint64_t powers_of_ten[WORD_DIGITS + 1] = {1,
                                                        10,
                                                        100,
                                                        1000,
                                                        10000,
                                                        100000,
                                                        1000000,
                                                        10000000,
                                                        100000000,
                                                        1000000000,
                                                        10000000000,
                                                        100000000000,
                                                        1000000000000,
                                                        10000000000000,
                                                        100000000000000,
                                                        1000000000000000,
                                                        10000000000000000,
                                                        100000000000000000,
                                                        1000000000000000000};

/* An IEEE 754 number, taken apart. */
struct float_fields {
    uint64_t fraction;
    unsigned fraction_bits, exponent, greatest_exponent;
    bool negative;
};

static struct float_fields float_fields_of(struct bytes value)
{
    unsigned fraction_bits = value.size == 8 ? 52 : value.size == 4 ? 23 : 10;
    unsigned greatest = (1U << (8 * value.size - 1 - fraction_bits)) - 1;
    int64_t bits = scalar_load_signed(value);
    return (struct float_fields){bits & ((UINT64_C(1) << fraction_bits) - 1), fraction_bits,
                                 (uint64_t)bits >> fraction_bits & greatest, greatest, bits < 0};
}

enum nonfinite scalar_nonfinite(struct scalar_type type, struct bytes value)
{
    if (type.kind != SCALAR_FLOAT)
        return FINITE;
    struct float_fields fields = float_fields_of(value);
    if (fields.exponent != fields.greatest_exponent)
        return FINITE;
    return fields.fraction ? NOT_A_NUMBER : fields.negative ? MINUS_INFINITY : PLUS_INFINITY;
}

static struct scaled scale_float(struct bytes value)
{
    struct float_fields fields = float_fields_of(value);
    struct scaled number = {.negative = fields.negative};
    uint64_t significand = fields.fraction | (uint64_t)(fields.exponent > 0)
                                                 << fields.fraction_bits;
    int exponent =
        (int)(MAX(fields.exponent, 1) - fields.greatest_exponent / 2 - fields.fraction_bits);
    if (significand)
        number.magnitude = shortest_decimal(significand, exponent,
                                            !fields.fraction && fields.exponent > 1, &number.scale);
    return number;
}

__int128 scalar_int96_nanoseconds(struct bytes value)
{
    int64_t days = (int64_t)(int32_t)load_le32(value.data + 8) - JULIAN_DAY_OF_1970;
    __int128 nanoseconds =
        (__int128)days * SECONDS_PER_DAY * (int64_t)powers_of_ten[NANOSECOND_SCALE] +
        (int64_t)load_le64(value.data);
    /* Spark counts microseconds from Julian day 0 in 64 bits, so its last years wrap around. */
    __int128 wrap = ((__int128)1 << 64) * 1000;
    return nanoseconds < -wrap / 2 ? nanoseconds + wrap : nanoseconds;
}

/* Of a value that has 8 bytes at most. */
static ALWAYS_INLINE struct scaled scale_narrow(struct scalar_type type, struct bytes value)
{
    if (type.kind == SCALAR_FLOAT)
        return scale_float(value);
    if (!value.size)
        return (struct scaled){0, type.scale, false};
    unsigned unused_bits = 64 - 8 * value.size;
    if (type.kind == SCALAR_UINT)
        return (struct scaled){load_le64(value.data) << unused_bits >> unused_bits, 0, false};
    int64_t number = type.kind == SCALAR_DECIMAL_BE ? (int64_t)load_be64(value.data) >> unused_bits
                                                    : scalar_load_signed(value);
    if (type.kind == SCALAR_DATE)
        number *= SECONDS_PER_DAY;
    return (struct scaled){number < 0 ? -(uint64_t)number : (uint64_t)number, type.scale,
                           number < 0};
}

/* Sets `words`, lowest first, to a wider value's magnitude. Returns whether it is negative. */
static bool load_wide(struct scalar_type type, struct bytes value, uint64_t words[WIDE_WORDS])
{
    uint8_t bytes[SCALAR_DECIMAL_BYTES_MAX] = {0};
    if (type.kind == SCALAR_INT96) {
        unsigned __int128 nanoseconds = scalar_int96_nanoseconds(value);
        store_le64(bytes, nanoseconds);
        store_le64(bytes + 8, nanoseconds >> 64);
        value.size = sizeof nanoseconds;
    } else {
        for (size_t i = 0; i < value.size; i++)
            bytes[i] = value.data[type.kind == SCALAR_DECIMAL_BE ? value.size - 1 - i : i];
    }
    bool negative = bytes[value.size - 1] >> 7, carry = negative;
    memset(bytes + value.size, -negative, sizeof bytes - value.size);
    for (size_t i = 0; i < WIDE_WORDS; i++)
        carry = __builtin_add_overflow(load_le64(bytes + 8 * i) ^ -(uint64_t)negative, carry,
                                       &words[i]);
    return negative;
}

/* Writes the digits so that they end at `end`, and returns their start. Zero has none. */
static uint8_t *put_digits_before(uint8_t *end, uint64_t number)
{
    for (; number; number /= 10)
        *--end = '0' + number % 10;
    return end;
}

/* The same for a wide number, into a buffer filled with '0'. It overwrites `words`. */
static uint8_t *put_wide_digits_before(uint8_t *end, uint64_t words[WIDE_WORDS])
{
    for (size_t count = WIDE_WORDS;; end -= WORD_DIGITS) {
        while (count > 1 && !words[count - 1])
            count--;
        if (count == 1)
            return put_digits_before(end, words[0]);
        unsigned __int128 rest = 0;
        for (size_t i = count; i--; rest %= powers_of_ten[WORD_DIGITS]) {
            rest = rest << 64 | words[i];
            words[i] = rest / powers_of_ten[WORD_DIGITS];
        }
        put_digits_before(end, rest);
    }
}

struct decimal scalar_decimal(struct scalar_type type, struct bytes value,
                              uint8_t digits[SCALAR_TEXT_BYTES])
{
    uint8_t *end = digits + SCALAR_TEXT_BYTES, *start;
    struct scaled number = {.scale = type.kind == SCALAR_INT96 ? NANOSECOND_SCALE : type.scale};
    if (value.size <= sizeof number.magnitude) {
        number = scale_narrow(type, value);
        start = put_digits_before(end, number.magnitude);
    } else {
        uint64_t words[WIDE_WORDS];
        number.negative = load_wide(type, value, words);
        memset(digits, '0', SCALAR_TEXT_BYTES);
        start = put_wide_digits_before(end, words);
    }
    return (struct decimal){{start, end - start}, {end, 0}, -number.scale, number.negative};
}

/* With a scale and a whole part of up to WORD_DIGITS digits. */
static ALWAYS_INLINE uint8_t *encode_scaled(struct scaled number, uint8_t *out)
{
    uint64_t unit = powers_of_ten[number.scale], fraction = 0, whole = number.magnitude;
    if (number.scale) {
        fraction = whole % unit;
        whole /= unit;
    }
    uint8_t *end = decimal_encode_whole(whole, fraction != 0, out);
    /* With WORD_DIGITS digits, each pair is a division by the same constant. */
    const uint64_t pair_unit = powers_of_ten[WORD_DIGITS - 2];
    for (fraction *= powers_of_ten[WORD_DIGITS - number.scale]; fraction;) {
        unsigned pair = fraction / pair_unit;
        fraction = fraction % pair_unit * 100;
        *end++ = pair * 2 + (fraction != 0);
    }
    if (number.negative && number.magnitude)
        for (; out < end; out++)
            *out = ~*out;
    return end;
}

uint8_t *scalar_encode(struct scalar_type type, struct bytes value, uint8_t *out)
{
    if (LIKELY(value.size <= sizeof(uint64_t))) {
        struct scaled number = scale_narrow(type, value);
        /* A scale below WORD_DIGITS keeps it out of the encoding's range for tiny numbers. */
        if (LIKELY(number.scale >= 0 && number.scale < WORD_DIGITS &&
                   (number.scale > 1 || number.magnitude < powers_of_ten[WORD_DIGITS])))
            return encode_scaled(number, out);
    }
    uint8_t digits[SCALAR_TEXT_BYTES];
    struct decimal number = scalar_decimal(type, value, digits);
    return decimal_encode(&number, out);
}

/* With every decimal that the type has. */
static uint8_t *print_exact(const struct decimal *number, uint8_t *out)
{
    if (number->exponent > 0)
        return decimal_spell(number, out);
    struct bytes digits = number->whole;
    size_t decimals = -number->exponent, whole = digits.size - MIN(digits.size, decimals);
    if (number->negative)
        *out++ = '-';
    out = whole ? mempcpy(out, take_front(&digits, whole).data, whole) : mempcpy(out, "0", 1);
    if (!decimals)
        return out;
    *out++ = '.';
    memset(out, '0', decimals - digits.size);
    return mempcpy(out + decimals - digits.size, digits.data, digits.size);
}

static uint8_t *print_two_digits(uint8_t *out, char before, unsigned number)
{
    *out = before;
    out += before != 0;
    out[0] = '0' + number / 10;
    out[1] = '0' + number % 10;
    return out + 2;
}

static uint8_t *print_date(int64_t days, uint8_t *out)
{
    struct civil_date date = calendar_date(days);
    if (date.year >= 0 && date.year <= 9999)
        out = print_two_digits(print_two_digits(out, 0, date.year / 100), 0, date.year % 100);
    else /* ISO 8601's expanded years */
        out += sprintf((char *)out, "%+05" PRId64, date.year);
    return print_two_digits(print_two_digits(out, '-', date.month), '-', date.day);
}

static uint8_t *print_temporal(struct scalar_type type, struct bytes value, uint8_t *out)
{
    bool is_int96 = type.kind == SCALAR_INT96;
    __int128 ticks = is_int96 ? scalar_int96_nanoseconds(value) : scalar_load_signed(value);
    int64_t second = (int64_t)powers_of_ten[is_int96 ? NANOSECOND_SCALE : type.scale];
    int64_t day = second * SECONDS_PER_DAY, days = (int64_t)(ticks / day) - (ticks % day < 0);
    int64_t within = (int64_t)(ticks - (__int128)days * day), seconds = within / second;
    if (type.kind != SCALAR_TIME)
        out = print_date(days, out);
    else if (days == 1 && !within)
        seconds = SECONDS_PER_DAY; /* 24:00:00 */
    out = print_two_digits(out, type.kind == SCALAR_TIME ? 0 : 'T', seconds / 3600);
    out = print_two_digits(print_two_digits(out, ':', seconds / 60 % 60), ':', seconds % 60);
    if ((within %= second))
        *out++ = '.';
    for (; within; within %= second)
        *out++ = '0' + within / (second /= 10);
    return type.kind == SCALAR_INSTANT ? mempcpy(out, "Z", 1) : out;
}

static uint8_t *print_uuid(struct bytes value, uint8_t *out)
{
    for (size_t i = 0; i < value.size; i++)
        out += sprintf((char *)out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                       value.data[i]);
    return out;
}

/* ISO 8601's duration, with a sign for each part. */
static uint8_t *print_interval(struct interval interval, uint8_t *out)
{
    uint8_t digits[SCALAR_TEXT_BYTES], time[sizeof(int64_t)];
    store_le64(time, interval.nanoseconds);
    struct decimal seconds = scalar_decimal((struct scalar_type){SCALAR_DECIMAL, NANOSECOND_SCALE},
                                            (struct bytes){time, sizeof time}, digits);
    out += sprintf((char *)out, "P%" PRId32 "M%" PRId32 "DT", interval.months, interval.days);
    for (out = print_exact(&seconds, out); out[-1] == '0';)
        out--;
    return mempcpy(out - (out[-1] == '.'), "S", 1);
}

uint8_t *scalar_print(struct scalar_type type, struct bytes value, uint8_t *out)
{
    if (type.kind == SCALAR_BOOL)
        return (uint8_t *)stpcpy((char *)out, *value.data ? "true" : "false");
    if (type.kind == SCALAR_UUID)
        return print_uuid(value, out);
    if (type.kind == SCALAR_INTERVAL)
        return print_interval(scalar_interval(value), out);
    if (type.kind == SCALAR_DATE)
        return print_date(scalar_load_signed(value), out);
    if (scalar_is_temporal(type))
        return print_temporal(type, value, out);
    if (scalar_nonfinite(type, value))
        return nonfinite_print(scalar_nonfinite(type, value), out);
    uint8_t digits[SCALAR_TEXT_BYTES];
    struct decimal number = scalar_decimal(type, value, digits);
    if (type.kind == SCALAR_FLOAT && number.whole.size)
        return decimal_spell(&number, out);
    return print_exact(&number, out);
}
