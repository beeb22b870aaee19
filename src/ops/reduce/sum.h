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
/* With an enum nonfinite in its low bits, this stands in place of the decimals. */
#define SUM_NONFINITE 60

/* All zeroes is the sum of no terms. */
struct sum {
    uint64_t words[SUM_WORDS]; /* two's complement, lowest first, in units of 10^-decimals */
    uint64_t terms : 58;
    uint64_t decimals : 6; /* the most that a term had */
};

static inline bool sum_is_finite(const struct sum *sum)
{
    return sum->decimals <= SUM_NONFINITE;
}

/* The sum of one term. False if that has too many digits, which sum_takes() tells sooner. */
bool sum_of(const struct number *term, struct sum *sum);
bool sum_takes(const struct number *term);
void sum_add(struct sum *sum, struct sum other);

/* For a sum with terms. Each writes a JSON number at `out` and returns the end. */
uint8_t *sum_print(uint8_t *out, const struct sum *sum);
uint8_t *sum_print_mean(uint8_t *out, const struct sum *sum);

/* For a finite sum. */
double sum_divide(const struct sum *sum, uint64_t divisor);
/* In units of 10^-decimals, which are no larger than its own. False beyond NUMBER_DIGITS digits. */
bool sum_to_integer(const struct sum *sum, unsigned decimals, signed_wide_t *integer);

/* A short form, for spills. */
uint8_t *sum_pack(uint8_t *out, const struct sum *sum);
/* That of one term that sum_takes(), or of none if it is absent. */
uint8_t *sum_pack_term(uint8_t *out, const struct number *term);
/* Each moves *in past a packed sum. The second adds it. */
void sum_unpack(struct sum *sum, const uint8_t **in);
void sum_merge_packed(struct sum *sum, const uint8_t **in);

#endif
