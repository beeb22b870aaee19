#include "ops/reduce/quantile.h"

#include <math.h>

#define SIGN_BIT (UINT64_C(1) << 63)

_Static_assert(SUM_DIGITS + FRACTION_DECIMALS_MAX <= SUM_NONFINITE, "a sum holds any quantile");

bool fraction_parse(struct bytes text, struct fraction *fraction)
{
    struct decimal decimal;
    struct number number, one = {.digits = 1};
    if (decimal_parse(text, &decimal) != DECIMAL_NUMBER || !number_of_decimal(&decimal, &number) ||
        number.negative || number_compare(&number, &one) > 0 || number.digits >> 64)
        return false;
    number_trim(&number);
    *fraction = (struct fraction){number.digits, -number.exponent};
    return fraction->decimals <= FRACTION_DECIMALS_MAX;
}

/* Cuts the first chunk off `count` digits, which are more than one chunk. */
static uint32_t take_chunk(wide_t *digits, unsigned count)
{
    unsigned rest = count - CHUNK_DIGITS, low = MIN(rest, WORD_DIGITS);
    wide_t unit = (wide_t)word_powers_of_ten[low] * word_powers_of_ten[rest - low];
    uint32_t chunk = *digits / unit;
    *digits -= chunk * unit;
    return chunk;
}

uint8_t *quantile_encode_any_number(uint8_t *out, const struct number *number)
{
    uint32_t flip = -(uint32_t)number->negative;
    int magnitude = number_magnitude(number);
    if (UNLIKELY(!number->digits || magnitude > SUM_DIGITS)) {
        uint8_t nonfinite =
            number_nonfinite(number) == NOT_A_NUMBER ? ENCODED_NAN : ENCODED_INFINITY;
        *out = (number->digits ? nonfinite : ENCODED_ZERO) ^ flip;
        return out + 1;
    }
    *out++ = (ENCODED_MAGNITUDE + magnitude) ^ flip;
    wide_t digits = number->digits;
    unsigned count = magnitude - number->exponent;
    for (; digits && count > CHUNK_DIGITS; count -= CHUNK_DIGITS, out += sizeof(uint32_t)) {
        uint32_t chunk = take_chunk(&digits, count);
        store_be32(out, (2 * chunk + (digits != 0)) ^ flip);
    }
    if (!digits)
        return out;
    store_be32(out, 2 * (uint32_t)(digits * word_powers_of_ten[CHUNK_DIGITS - count]) ^ flip);
    return out + sizeof(uint32_t);
}

static ALWAYS_INLINE struct number decode_number(const uint8_t *in)
{
    bool negative = *in < ENCODED_ZERO;
    uint32_t flip = -(uint32_t)negative;
    uint8_t first = *in++ ^ flip;
    if (UNLIKELY(first == ENCODED_ZERO))
        return (struct number){.present = true};
    if (UNLIKELY(first >= ENCODED_INFINITY))
        return number_of_nonfinite(first == ENCODED_NAN ? NOT_A_NUMBER
                                   : negative           ? MINUS_INFINITY
                                                        : PLUS_INFINITY);
    uint32_t chunk = load_be32(in) ^ flip;
    struct number number = {chunk / 2, first - ENCODED_MAGNITUDE - CHUNK_DIGITS, negative, true};
    for (int room = NUMBER_DIGITS - CHUNK_DIGITS; UNLIKELY(chunk & 1); room -= CHUNK_DIGITS) {
        int count = MIN(room, CHUNK_DIGITS);
        chunk = load_be32(in += sizeof chunk) ^ flip;
        number.digits = number.digits * word_powers_of_ten[count] +
                        chunk / 2 / word_powers_of_ten[CHUNK_DIGITS - count];
        number.exponent -= count;
    }
    return number;
}

uint8_t *quantile_encode_float(uint8_t *out, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    store_be64(out, isnan(number) ? UINT64_MAX : bits & SIGN_BIT ? ~bits : bits | SIGN_BIT);
    return out + sizeof bits;
}

static double decode_float(const uint8_t *in)
{
    uint64_t bits = load_be64(in);
    double number;
    bits = bits & SIGN_BIT ? bits ^ SIGN_BIT : ~bits;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static struct sum weighted(const uint8_t *value, uint64_t weight, unsigned decimals)
{
    struct number number = decode_number(value);
    struct sum sum = {0};
    if (weight)
        sum_of(&number, &sum);
    if (sum_is_finite(&sum)) {
        words_multiply(sum.words, SUM_WORDS, weight);
        sum.decimals += decimals;
    }
    return sum;
}

static struct sum interpolate(const struct quantile *quantile)
{
    struct fraction weight = quantile->weight;
    uint64_t unit = word_powers_of_ten[weight.decimals];
    struct sum sum = weighted(quantile->low, unit - weight.numerator, weight.decimals);
    sum_add(&sum, weighted(quantile->high, weight.numerator, weight.decimals));
    return sum;
}

static int64_t signed_digits(const struct number *number, int exponent)
{
    int64_t digits =
        (int64_t)((uint64_t)number->digits * word_powers_of_ten[number->exponent - exponent]);
    return number->negative ? -digits : digits;
}

/* The same, for the usual case that one word holds every step. */
static bool interpolate_quickly(const struct quantile *quantile, struct number *result)
{
    struct number low = decode_number(quantile->low), high = decode_number(quantile->high);
    struct fraction weight = quantile->weight;
    int least = MIN(low.exponent, high.exponent), most = MAX(low.exponent, high.exponent);
    if (MAX(low.digits, high.digits) >= word_powers_of_ten[CHUNK_DIGITS] || most > 0 ||
        least < -2 * CHUNK_DIGITS || most - least + weight.decimals > CHUNK_DIGITS)
        return false;
    int64_t from = signed_digits(&low, least), to = signed_digits(&high, least);
    int64_t digits = from * (int64_t)word_powers_of_ten[weight.decimals] +
                     (to - from) * (int64_t)weight.numerator;
    *result = (struct number){digits < 0 ? -digits : digits, least - (int)weight.decimals,
                              digits < 0, true};
    return true;
}

uint8_t *quantile_print(uint8_t *out, const struct quantile *quantile)
{
    struct number number;
    if (LIKELY(interpolate_quickly(quantile, &number))) {
        number_trim(&number);
        return number_print(out, &number);
    }
    struct sum sum = interpolate(quantile);
    out = sum_print(out, &sum);
    if (!sum.decimals || !sum_is_finite(&sum))
        return out;
    while (out[-1] == '0')
        out--;
    return out - (out[-1] == '.');
}

double quantile_of_numbers(const struct quantile *quantile)
{
    struct sum sum = interpolate(quantile);
    return sum_divide(&sum, 1);
}

double quantile_of_floats(const struct quantile *quantile)
{
    long double low = decode_float(quantile->low), high = decode_float(quantile->high);
    uint64_t unit = word_powers_of_ten[quantile->weight.decimals],
             weight = quantile->weight.numerator;
    if (!weight || low == high)
        return (double)low;
    return (double)((low * (unit - weight) + high * weight) / unit);
}
