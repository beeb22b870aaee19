/*
 * Exact sums. A term has at most SUM_DIGITS digits on each side of its point, and the accumulator
 * holds as many of the largest as can be counted. So nothing is ever rounded and nothing overflows,
 * and the order of the terms cannot show in the result, as it would with a narrower accumulator
 * that overflowed on the way in one order and not in another.
 */
#ifndef OPS_REDUCE_SUM_H
#define OPS_REDUCE_SUM_H

#include "ops/reduce/number.h"

#define SUM_DIGITS 38
#define SUM_WORDS 5 /* 2^319 is more than 10^76 * 2^58 */
#define SUM_TEXT_BYTES 128
#define SUM_PACKED_BYTES 64

/* All zeroes is the sum of no terms. */
struct sum {
    uint64_t words[SUM_WORDS]; /* two's complement, lowest first, in units of 10^-decimals */
    uint64_t terms : 58;
    uint64_t decimals : 6; /* the most that a term had; beyond SUM_DIGITS, the sum is not finite */
};

/* The sum of one term. False if that has too many digits. */
bool sum_of(const struct number *term, struct sum *sum);

/* For a sum with terms. Each writes a JSON number at `out` and returns the end. */
uint8_t *sum_print(uint8_t *out, const struct sum *sum);
uint8_t *sum_print_mean(uint8_t *out, const struct sum *sum);

/* A short form, for spills. */
uint8_t *sum_pack(uint8_t *out, const struct sum *sum);
/* Adds the packed sum at *in, which moves past it. */
void sum_merge_packed(struct sum *sum, const uint8_t **in);

#endif
