/*
 * The encoding of a positive number, by the size of its whole part. A negative one is the same with
 * every bit flipped, and zero is 0x80.
 *
 *     below 10^-18    | 0x81     | point, biased: 8 bytes     | digit pairs
 *     below 10^18     | 0x81 + n | whole * 2 + more: n bytes  | the fraction's pairs, if more
 *     the rest        | 0x8a     | point, biased: 8 bytes     | digit pairs
 *
 * A digit pair is one byte: its value times 2, plus 1 if another follows. Everyday numbers are
 * binary, so that a radix sort sees few and dense bytes.
 */
#include "format/decimal.h"

#include <inttypes.h>
#include <stdio.h>

#include "format/ascii.h"

#define EXPONENT_DIGITS 15
#define BINARY_DIGITS 18
/* A spelling that needs more zeroes than this has an exponent. */
#define SPELLED_ZEROES 30

/* A number as 0.DIGITS times ten to the `point`, with no zero at either end of the digits. */
struct significand {
    struct bytes head, tail;
    int64_t count, point;
};

/* Reads digits and a fraction. Returns whether there was a digit. */
static bool take_mantissa(const uint8_t **at, const uint8_t *end, struct decimal *number)
{
    struct bytes whole = take_digits(at, end);
    number->whole = without_leading_zeroes(whole);
    number->fraction = (struct bytes){*at, 0};
    number->exponent = 0;
    if (*at < end && **at == '.') {
        ++*at;
        number->fraction = take_digits(at, end);
    }
    return whole.size || number->fraction.size;
}

static bool take_sign(const uint8_t **at, const uint8_t *end)
{
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

enum decimal_result decimal_parse(struct bytes text, struct decimal *number)
{
    text = without_outer_blanks(text);
    if (!text.size)
        return DECIMAL_EMPTY;
    const uint8_t *at = text.data, *end = at + text.size;
    number->negative = take_sign(&at, end);
    if (!take_mantissa(&at, end, number))
        return DECIMAL_TEXT;
    if (at < end && to_upper(*at) == 'E') {
        at++;
        bool negative = take_sign(&at, end);
        struct bytes digits = take_digits(&at, end);
        if (!digits.size || without_leading_zeroes(digits).size > EXPONENT_DIGITS)
            return DECIMAL_TEXT;
        number->exponent = (int64_t)value_of_digits(digits) * (negative ? -1 : 1);
    }
    return at == end ? DECIMAL_NUMBER : DECIMAL_TEXT;
}

size_t decimal_parse_prefix(struct bytes text, struct decimal *number)
{
    const uint8_t *at = without_leading_blanks(text).data, *end = text.data + text.size;
    number->negative = at < end && *at == '-';
    at += number->negative;
    take_mantissa(&at, end, number);
    return at - text.data;
}

static struct bytes without_trailing_zeroes(struct bytes digits)
{
    while (digits.size && digits.data[digits.size - 1] == '0')
        digits.size--;
    return digits;
}

static struct significand significand_of(const struct decimal *number)
{
    struct significand digits = {number->whole, without_trailing_zeroes(number->fraction), 0,
                                 (int64_t)number->whole.size + number->exponent};
    if (!digits.head.size) {
        struct bytes tail = without_leading_zeroes(digits.tail);
        digits.point -= tail.data - digits.tail.data;
        digits.tail = tail;
    } else if (!digits.tail.size) {
        digits.head = without_trailing_zeroes(digits.head);
    }
    digits.count = digits.head.size + digits.tail.size;
    return digits;
}

/* Zero on either side of the digits. */
static inline unsigned digit_at(const struct significand *digits, int64_t index)
{
    if (index < 0 || index >= digits->count)
        return 0;
    size_t at = index, split = digits->head.size;
    return (at < split ? digits->head.data[at] : digits->tail.data[at - split]) - '0';
}

uint8_t *decimal_encode(const struct decimal *number, uint8_t *out)
{
    struct significand digits = significand_of(number);
    if (!digits.count)
        return decimal_encode_whole(0, false, out);
    uint8_t *end;
    int64_t next = 0;
    if (digits.point > -BINARY_DIGITS && digits.point <= BINARY_DIGITS) {
        uint64_t whole = 0;
        for (int64_t i = 0; i < digits.point; i++)
            whole = whole * 10 + digit_at(&digits, i);
        next = digits.point;
        end = decimal_encode_whole(whole, next < digits.count, out);
    } else {
        *out = digits.point < 0 ? 0x81 : 0x8a;
        store_be64(out + 1, (uint64_t)digits.point ^ (uint64_t)1 << 63);
        end = out + 9;
    }
    for (; next < digits.count; next += 2)
        *end++ = (digit_at(&digits, next) * 10 + digit_at(&digits, next + 1)) * 2 +
                 (next + 2 < digits.count);
    if (number->negative)
        for (; out < end; out++)
            *out = ~*out;
    return end;
}

uint8_t *decimal_spell(const struct decimal *number, uint8_t *out)
{
    struct significand digits = significand_of(number);
    if (!digits.count)
        digits.point = 0;
    else if (number->negative)
        *out++ = '-';
    bool plain = digits.point >= -SPELLED_ZEROES && digits.point <= digits.count + SPELLED_ZEROES;
    int64_t point = plain ? digits.point : digits.count;
    for (int64_t i = MIN(point - 1, 0); i < MAX(point, digits.count); i++) {
        if (i == point)
            *out++ = '.';
        *out++ = '0' + digit_at(&digits, i);
    }
    if (!plain)
        out += sprintf((char *)out, "e%" PRId64, digits.point - digits.count);
    return out;
}

uint8_t *nonfinite_print(enum nonfinite which, uint8_t *out)
{
    const char *text = which == NOT_A_NUMBER    ? "NaN"
                       : which == PLUS_INFINITY ? "Infinity"
                                                : "-Infinity";
    return mempcpy(out, text, strlen(text));
}
