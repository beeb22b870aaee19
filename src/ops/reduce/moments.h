/*
 * The exact sums of some numbers and of their squares, and the standard deviation that comes of
 * them. In floating point this formula loses its digits when the numbers are close together, and
 * the formulas that keep them depend on the order of the terms.
 */
#ifndef OPS_REDUCE_MOMENTS_H
#define OPS_REDUCE_MOMENTS_H

#include "ops/reduce/sum.h"

#define SQUARES_WORDS (2 * SUM_WORDS)
#define MOMENTS_PACKED_BYTES (SUM_PACKED_BYTES + 1 + SQUARES_WORDS * sizeof(uint64_t))

/* All zeroes has no terms. */
struct moments {
    struct sum sum;
    uint64_t squares[SQUARES_WORDS]; /* in the square of the sum's unit */
};

/* With one term or none, the packed form is the sum's. */
uint8_t *moments_pack(uint8_t *out, const struct moments *moments);
/* Adds the packed moments at *in, which moves past them. */
void moments_merge_packed(struct moments *moments, const uint8_t **in);

/* The deviation of a sample, which has two terms or more: rounded once, to 16 digits. */
uint8_t *moments_print_deviation(uint8_t *out, const struct moments *moments);
/* The same as a binary number, if the sum is finite. */
long double moments_deviation(const struct moments *moments);

#endif
