/*
 * Raffaello Giulietti's method, from "The Schubfach way to render doubles" (2020). Keys need it for
 * every float, and the C library can only find these digits by trial, twenty times more slowly.
 */
#include "format/shortest_float.h"

#include <pthread.h>

#define SCALE_LEAST (-292)
#define SCALE_GREATEST 324
/* Two to the 1,279 leaves over 128 bits when it is divided by the greatest power. */
#define LONG_WORDS 20

/* Each power of ten, shifted until its top bit is set, and rounded up. */
static unsigned __int128 powers[SCALE_GREATEST - SCALE_LEAST + 1];

static unsigned __int128 round_to_top_bits(const uint64_t words[LONG_WORDS], bool inexact)
{
    size_t top = LONG_WORDS - 1;
    while (!words[top])
        top--;
    unsigned shift = __builtin_clzll(words[top]);
    unsigned __int128 high = ((unsigned __int128)words[top] << 64 | words[top - 1]) << shift;
    unsigned __int128 low = (unsigned __int128)words[top - 2] << shift;
    inexact |= (uint64_t)low != 0;
    for (size_t i = 0; i < top - 2; i++)
        inexact |= words[i] != 0;
    return (high | low >> 64) + inexact;
}

static void make_powers(void)
{
    uint64_t rising[LONG_WORDS] = {[2] = 1}, falling[LONG_WORDS] = {[LONG_WORDS - 1] = 1ULL << 63};
    for (int scale = 0; scale <= SCALE_GREATEST; scale++) {
        powers[scale - SCALE_LEAST] = round_to_top_bits(rising, false);
        unsigned __int128 carry = 0;
        for (size_t i = 0; i < LONG_WORDS; i++, carry >>= 64)
            rising[i] = carry += (unsigned __int128)rising[i] * 10;
    }
    for (int scale = -1; scale >= SCALE_LEAST; scale--) {
        unsigned __int128 rest = 0;
        for (size_t i = LONG_WORDS; i--; rest %= 10) {
            rest = rest << 64 | falling[i];
            falling[i] = rest / 10;
        }
        powers[scale - SCALE_LEAST] = round_to_top_bits(falling, true);
    }
}

/* The top 64 bits of the product, made odd if it has more. */
static uint64_t multiply_to_odd(unsigned __int128 power, uint64_t factor)
{
    unsigned __int128 low = (unsigned __int128)(uint64_t)power * factor;
    unsigned __int128 high = (power >> 64) * factor + (low >> 64);
    return (uint64_t)(high >> 64) | ((uint64_t)high > 1);
}

uint64_t shortest_decimal(uint64_t significand, int exponent, bool closer_below, int *scale)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_powers);

    /* The factors are log10(2), log10(4/3) and log2(10) in fixed point. */
    *scale = -((exponent * 1262611 - closer_below * 524031) >> 22);
    int shift = exponent + (*scale * 1741647 >> 19) + 1;
    unsigned __int128 power = powers[*scale - SCALE_LEAST];

    /* The number, and the ends of what rounds to it, in quarters of the last digit. */
    uint64_t odd = significand & 1, quarters = 4 * significand;
    uint64_t lower = multiply_to_odd(power, (quarters - 2 + closer_below) << shift) + odd;
    uint64_t middle = multiply_to_odd(power, quarters << shift);
    uint64_t upper = multiply_to_odd(power, (quarters + 2) << shift) - odd;

    uint64_t digits = middle / 4, tens = digits / 10 * 10;
    bool down = lower <= 4 * tens, up = 4 * (tens + 10) <= upper;
    if (tens && down != up)
        return tens + (up ? 10 : 0);
    down = lower <= 4 * digits;
    up = 4 * (digits + 1) <= upper;
    if (down != up)
        return digits + up;
    return digits + (middle % 4 > 2 || (middle % 4 == 2 && digits % 2));
}
