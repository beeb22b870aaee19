/* Integers of several words, lowest first. Signed ones are in two's complement. */
#ifndef OPS_REDUCE_WORDS_H
#define OPS_REDUCE_WORDS_H

#include "base/bytes.h"

#define WORD_DIGITS 19 /* as many as 64 bits always hold */

typedef __uint128_t wide_t __attribute__((aligned(8)));
typedef __int128_t signed_wide_t __attribute__((aligned(8)));

static const uint64_t word_powers_of_ten[WORD_DIGITS + 1] = {
    UINT64_C(1),
    UINT64_C(10),
    UINT64_C(100),
    UINT64_C(1000),
    UINT64_C(10000),
    UINT64_C(100000),
    UINT64_C(1000000),
    UINT64_C(10000000),
    UINT64_C(100000000),
    UINT64_C(1000000000),
    UINT64_C(10000000000),
    UINT64_C(100000000000),
    UINT64_C(1000000000000),
    UINT64_C(10000000000000),
    UINT64_C(100000000000000),
    UINT64_C(1000000000000000),
    UINT64_C(10000000000000000),
    UINT64_C(100000000000000000),
    UINT64_C(1000000000000000000),
    UINT64_C(10000000000000000000),
};

/* Zero has none. */
static inline int word_count_digits(uint64_t word)
{
    int fewest = (int)bit_width(word) * 1233 >> 12; /* times the logarithm of 2 */
    return fewest + (word >= word_powers_of_ten[fewest]);
}

static ALWAYS_INLINE void words_add(uint64_t *words, const uint64_t *other, size_t count)
{
    wide_t carry = 0;
#pragma GCC unroll 5
    for (size_t i = 0; i < count; i++) {
        carry += (wide_t)words[i] + other[i];
        words[i] = carry;
        carry >>= 64;
    }
}

static inline bool words_are_negative(const uint64_t *words, size_t count)
{
    return words[count - 1] >> 63;
}

/* These three take signed or unsigned integers. */
void words_negate(uint64_t *words, size_t count);
void words_multiply(uint64_t *words, size_t count, uint64_t factor);
/* Multiplies by ten to the `places`. */
void words_scale(uint64_t *words, size_t count, unsigned places);

/* Drops the sign, and returns whether it was negative. */
bool words_make_absolute(uint64_t *words, size_t count);

/* The rest take unsigned integers. This one counts the words up to the last that is not 0. */
size_t words_length(const uint64_t *words, size_t count);
/* Returns the remainder. */
uint64_t words_divide(uint64_t *words, size_t count, uint64_t divisor);
/* `square` has twice the words. */
void words_square(uint64_t *square, const uint64_t *words, size_t count);
/* Keeps the top 64 bits, and sets the last if any lower bit is set, to avoid double rounding. */
long double words_value(const uint64_t *words, size_t count);

#endif
