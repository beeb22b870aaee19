#include "ops/reduce/words.h"

#include <math.h>

void words_negate(uint64_t *words, size_t count)
{
    bool carry = true;
    for (size_t i = 0; i < count; i++)
        carry = __builtin_add_overflow(~words[i], carry, &words[i]);
}

void words_multiply(uint64_t *words, size_t count, uint64_t factor)
{
    wide_t carry = 0;
    for (size_t i = 0; i < count; i++) {
        carry += (wide_t)words[i] * factor;
        words[i] = carry;
        carry >>= 64;
    }
}

void words_scale(uint64_t *words, size_t count, unsigned places)
{
    for (; places; places -= MIN(places, WORD_DIGITS))
        words_multiply(words, count, word_powers_of_ten[MIN(places, WORD_DIGITS)]);
}

bool words_make_absolute(uint64_t *words, size_t count)
{
    bool negative = words_are_negative(words, count);
    if (negative)
        words_negate(words, count);
    return negative;
}

size_t words_length(const uint64_t *words, size_t count)
{
    while (count && !words[count - 1])
        count--;
    return count;
}

uint64_t words_divide(uint64_t *words, size_t count, uint64_t divisor)
{
    uint64_t remainder = 0;
    for (size_t i = words_length(words, count); i--;) {
        wide_t dividend = (wide_t)remainder << 64 | words[i];
        words[i] = dividend / divisor;
        remainder = dividend % divisor;
    }
    return remainder;
}

void words_square(uint64_t *square, const uint64_t *words, size_t count)
{
    size_t length = words_length(words, count);
    memset(square, 0, 2 * count * sizeof *square);
    for (size_t i = 0; i < length; i++) {
        wide_t carry = 0;
        for (size_t j = 0; j < length; j++) {
            carry += (wide_t)words[i] * words[j] + square[i + j];
            square[i + j] = carry;
            carry >>= 64;
        }
        square[i + length] = carry;
    }
}

long double words_value(const uint64_t *words, size_t count)
{
    size_t length = words_length(words, count);
    if (length < 2)
        return words[0];
    int unused_bits = __builtin_clzll(words[length - 1]);
    wide_t top = ((wide_t)words[length - 1] << 64 | words[length - 2]) << unused_bits;
    bool inexact = (uint64_t)top || words_length(words, length - 2);
    return ldexpl((uint64_t)(top >> 64) | inexact, 64 * ((int)length - 1) - unused_bits);
}
