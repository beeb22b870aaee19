/*
 * Quantiles. Of n values in order, numbered from 0, the quantile at fraction f lies at f (n - 1),
 * on the straight line between the two values that are nearest.
 *
 * Values are encoded so that they compare with memcmp, and can be read back. A float is its bits,
 * flipped as its sign requires. A positive decimal number is as follows, and a negative one is the
 * same with every bit flipped:
 *
 *     | 0xc0 + the number of digits before the point | chunks |
 *
 * A chunk is 32 bits: nine digits times 2, plus 1 if another chunk follows.
 */
#ifndef OPS_REDUCE_QUANTILE_H
#define OPS_REDUCE_QUANTILE_H

#include "ops/reduce/sum.h"

#define FRACTION_DECIMALS_MAX 18
#define QUANTILE_VALUE_BYTES 24
#define CHUNK_DIGITS 9

/* The first byte of an encoded number that is not negative. */
enum {
    ENCODED_ZERO = 0x80,
    ENCODED_MAGNITUDE = 0xc0,
    ENCODED_INFINITY = 0xfe,
    ENCODED_NAN = 0xff,
};

/* From 0 to 1: the numerator over ten to the `decimals`. */
struct fraction {
    uint64_t numerator;
    unsigned decimals;
};

/* False unless it is a decimal number in that range, with few enough decimals. */
bool fraction_parse(struct bytes text, struct fraction *fraction);

/* Each returns the end. A number is one that sum_takes(). */
uint8_t *quantile_encode_float(uint8_t *out, double number);
uint8_t *quantile_encode_any_number(uint8_t *out, const struct number *number);

/* The same, without a call for a number of one chunk. */
static ALWAYS_INLINE uint8_t *quantile_encode_number(uint8_t *out, const struct number *number)
{
    if (UNLIKELY(number->digits - 1 >= word_powers_of_ten[CHUNK_DIGITS] - 1 ||
                 number->exponent > 0))
        return quantile_encode_any_number(out, number);
    uint64_t digits = number->digits;
    uint32_t flip = -(uint32_t)number->negative;
    int count = word_count_digits(digits);
    *out = (ENCODED_MAGNITUDE + count + number->exponent) ^ flip;
    store_be32(out + 1, 2 * digits * word_powers_of_ten[CHUNK_DIGITS - count] ^ flip);
    return out + 1 + sizeof(uint32_t);
}

/* One group's quantile: quantile_locate(); quantile_offer() for its values in order; read it. */
struct quantile {
    bool present; /* the group has values */
    uint64_t rank;
    struct fraction weight; /* of the higher value */
    uint8_t low[QUANTILE_VALUE_BYTES], high[QUANTILE_VALUE_BYTES];
};

static inline void quantile_locate(struct quantile *quantile, struct fraction fraction,
                                   uint64_t count)
{
    uint64_t unit = word_powers_of_ten[fraction.decimals];
    wide_t place = (wide_t)(count - (count > 0)) * fraction.numerator;
    quantile->present = count;
    quantile->rank = place >> 64 ? (uint64_t)(place / unit) : (uint64_t)place / unit;
    quantile->weight = (struct fraction){place - quantile->rank * unit, fraction.decimals};
}

/* Whether it needs any of the values with the ranks from `begin` up to `end`. */
static inline bool quantile_needs(const struct quantile *quantile, uint64_t begin, uint64_t end)
{
    return begin <= quantile->rank + 1 && quantile->rank < end;
}

/* Offers the value that has all those ranks. It is followed by SLACK_BYTES. */
static inline void quantile_offer(struct quantile *quantile, const uint8_t *value, uint64_t begin,
                                  uint64_t end)
{
    if (!quantile_needs(quantile, begin, end))
        return;
    if (begin <= quantile->rank)
        memcpy(quantile->low, value, QUANTILE_VALUE_BYTES);
    memcpy(quantile->high, value, QUANTILE_VALUE_BYTES);
}

/* For one that is present. This prints it exactly, with no zeroes at the end of its decimals. */
uint8_t *quantile_print(uint8_t *out, const struct quantile *quantile);
double quantile_of_numbers(const struct quantile *quantile);
double quantile_of_floats(const struct quantile *quantile);

#endif
