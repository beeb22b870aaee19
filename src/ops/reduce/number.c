#include "ops/reduce/number.h"

#include "base/varint.h"

#define INFINITE_EXPONENT (NUMBER_EXPONENT_MAX + NUMBER_DIGITS)

/* The first byte of a packed number. */
enum {
    PACKED_PRESENT = 1,
    PACKED_NEGATIVE = 2,
    PACKED_EXPONENT = 4, /* two bytes follow */
    PACKED_WIDE = 8,     /* the high word follows the low */
};

/* Appends digits to a number that has *significant of them. Surplus zeroes go to *exponent. */
static bool append_digits(struct bytes text, wide_t *digits, unsigned *significant,
                          int64_t *exponent)
{
    for (size_t i = 0; i < text.size; i++) {
        if (LIKELY(*significant < NUMBER_DIGITS)) {
            *digits = *digits * 10 + (text.data[i] - '0');
            *significant += *digits != 0;
        } else if (text.data[i] == '0') {
            ++*exponent;
        } else {
            return false;
        }
    }
    return true;
}

static uint64_t append_few_digits(uint64_t word, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        word = word * 10 + (text.data[i] - '0');
    return word;
}

bool number_of_decimal(const struct decimal *decimal, struct number *number)
{
    int64_t exponent = decimal->exponent - (int64_t)decimal->fraction.size;
    unsigned significant = 0;
    wide_t digits = 0;

    if (LIKELY(decimal->whole.size + decimal->fraction.size <= WORD_DIGITS))
        digits = append_few_digits(append_few_digits(0, decimal->whole), decimal->fraction);
    else if (!append_digits(decimal->whole, &digits, &significant, &exponent) ||
             !append_digits(decimal->fraction, &digits, &significant, &exponent))
        return false;
    if (!digits)
        exponent = CLAMP(exponent, -NUMBER_DIGITS, 0);
    if (exponent < -NUMBER_EXPONENT_MAX || exponent > NUMBER_EXPONENT_MAX)
        return false;
    *number = (struct number){digits, exponent, decimal->negative && digits, true};
    return true;
}

bool number_of_scalar(struct scalar_type type, struct bytes value, struct number *number)
{
    signed_wide_t integer;
    if (type.kind == SCALAR_DECIMAL_BE && value.size - 1 < sizeof integer) {
        size_t head = (value.size - 1) % 8 + 1;
        integer = (int64_t)load_be64(value.data) >> (64 - 8 * head);
        if (head < value.size)
            integer = (wide_t)integer << 64 | load_be64(value.data + head);
    } else if (value.size - 1 < sizeof(uint64_t)) {
        integer = scalar_load_signed(value);
        if (type.kind == SCALAR_UINT)
            integer &= UINT64_MAX >> (64 - 8 * value.size);
    } else {
        uint8_t digits[SCALAR_TEXT_BYTES];
        struct decimal decimal = scalar_decimal(type, value, digits);
        return number_of_decimal(&decimal, number);
    }
    number->digits = integer < 0 ? -(wide_t)integer : (wide_t)integer;
    number->exponent = -type.scale;
    number->negative = integer < 0;
    number->present = true;
    return number->digits < NUMBER_DIGITS_LIMIT;
}

struct number number_of_nonfinite(enum nonfinite which)
{
    return (struct number){1, INFINITE_EXPONENT + (which == NOT_A_NUMBER), which == MINUS_INFINITY,
                           true};
}

enum nonfinite number_nonfinite(const struct number *number)
{
    if (number->exponent != INFINITE_EXPONENT)
        return number->exponent > INFINITE_EXPONENT ? NOT_A_NUMBER : FINITE;
    return number->negative ? MINUS_INFINITY : PLUS_INFINITY;
}

int number_magnitude(const struct number *number)
{
    if (LIKELY(!(number->digits >> 64)))
        return word_count_digits(number->digits) + number->exponent;
    int count = 0;
    for (wide_t power = 1; count < NUMBER_DIGITS && power <= number->digits; power *= 10)
        count++;
    return count + number->exponent;
}

static int compare_absolute(const struct number *a, const struct number *b)
{
    wide_t x = a->digits, y = b->digits;
    if (x && y && a->exponent != b->exponent) {
        int difference = number_magnitude(a) - number_magnitude(b);
        if (difference)
            return difference;
        /* The shorter is padded to the length of the longer, so neither overflows. */
        for (int i = a->exponent; i > b->exponent; i--)
            x *= 10;
        for (int i = b->exponent; i > a->exponent; i--)
            y *= 10;
    }
    return (x > y) - (x < y);
}

int number_compare(const struct number *a, const struct number *b)
{
    if (a->negative != b->negative)
        return b->negative - a->negative;
    return a->negative ? compare_absolute(b, a) : compare_absolute(a, b);
}

void number_trim(struct number *number)
{
    uint64_t digits = number->digits;
    int exponent = digits ? number->exponent : 0;
    /* In halving steps, as the end of a loop over single digits is seldom predicted. */
#pragma GCC unroll 5
    for (int step = 16; step; step /= 2) {
        uint64_t unit = word_powers_of_ten[step], shorter = digits / unit;
        bool divides = (shorter * unit == digits) & (exponent <= -step);
        digits = divides ? shorter : digits;
        exponent += divides ? step : 0;
    }
    number->digits = digits;
    number->exponent = exponent;
}

uint8_t *number_print_integer(uint8_t *out, uint64_t value)
{
    uint8_t *end = out + word_count_digits(value | 1);
    for (uint8_t *at = end; at > out; value /= 10)
        *--at = '0' + value % 10;
    return end;
}

static uint8_t *print_zeroes(uint8_t *out, size_t count)
{
    return (uint8_t *)memset(out, '0', count) + count;
}

uint8_t *number_print_digits(uint8_t *out, bool negative, struct bytes digits, size_t decimals)
{
    size_t fraction = MIN(digits.size, decimals), whole = digits.size - fraction;
    if (negative)
        *out++ = '-';
    out = whole ? mempcpy(out, digits.data, whole) : print_zeroes(out, 1);
    if (!decimals)
        return out;
    *out++ = '.';
    return mempcpy(print_zeroes(out, decimals - fraction), digits.data + whole, fraction);
}

/* From the last digit to the first. There is always one before the point. */
static uint8_t *print_word(uint8_t *out, bool negative, uint64_t digits, int decimals)
{
    *out = '-';
    out += negative;
    int whole = MAX(word_count_digits(digits) - decimals, 1);
    uint8_t *point = out + whole, *end = point + (decimals > 0) + decimals;
    *point = '.';
    for (int i = whole + decimals; i--; digits /= 10)
        out[i + (i >= whole)] = '0' + digits % 10;
    return end;
}

uint8_t *number_print(uint8_t *out, const struct number *number)
{
    if (LIKELY(!(number->digits >> 64) && number->exponent <= 0 &&
               number->exponent >= -NUMBER_DIGITS))
        return print_word(out, number->negative, number->digits, -number->exponent);
    if (number_nonfinite(number))
        return nonfinite_print(number_nonfinite(number), out);
    uint8_t text[NUMBER_DIGITS], *first = text + sizeof text;
    wide_t rest = number->digits;
    for (; rest >> 64; rest /= 10)
        *--first = '0' + rest % 10;
    for (uint64_t word = rest; word; word /= 10)
        *--first = '0' + word % 10;
    struct bytes digits = {first, text + sizeof text - first};

    int magnitude = (int)digits.size + number->exponent;
    if (magnitude <= NUMBER_DIGITS && number->exponent >= -NUMBER_DIGITS) {
        out = number_print_digits(out, number->negative, digits, MAX(-number->exponent, 0));
        return print_zeroes(out, MAX(number->exponent, 0));
    }
    out = number_print_digits(out, number->negative, digits, digits.size - 1);
    *out++ = 'e';
    *out++ = magnitude > 0 ? '+' : '-';
    return number_print_integer(out, magnitude > 0 ? magnitude - 1 : 1 - magnitude);
}

uint8_t *number_pack(uint8_t *out, const struct number *number)
{
    uint64_t high = number->digits >> 64;
    *out++ = (number->present ? PACKED_PRESENT : 0) | (number->negative ? PACKED_NEGATIVE : 0) |
             (number->exponent ? PACKED_EXPONENT : 0) | (high ? PACKED_WIDE : 0);
    if (!number->present)
        return out;
    if (number->exponent) {
        store_le16(out, number->exponent);
        out += 2;
    }
    out = varint_put(out, number->digits);
    return high ? varint_put(out, high) : out;
}

struct number number_unpack(const uint8_t **in)
{
    uint8_t flags = *(*in)++;
    struct number number = {.negative = flags & PACKED_NEGATIVE, .present = flags & PACKED_PRESENT};
    if (!number.present)
        return number;
    if (flags & PACKED_EXPONENT) {
        number.exponent = (int16_t)load_le16(*in);
        *in += 2;
    }
    number.digits = varint_take(in);
    if (flags & PACKED_WIDE)
        number.digits |= (wide_t)varint_take(in) << 64;
    return number;
}
