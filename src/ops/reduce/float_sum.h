/*
 * Sums of binary floating-point numbers that do not depend on the order of their terms.
 *
 * The range of a double is cut into bins of 64 bits, at fixed places. Each bin adds up the terms'
 * bits that fall in it, exactly, and carries nothing to the next. A sum keeps the highest bin that
 * any term has reached and the two below, so what it drops is the same in any order, and lies over
 * 128 bits below the largest term. Keeping every bin would take over 500 bytes for each group.
 */
#ifndef OPS_REDUCE_FLOAT_SUM_H
#define OPS_REDUCE_FLOAT_SUM_H

#include "format/scalar.h"
#include "ops/reduce/words.h"

#define FLOAT_BINS 3
/* A sum for a deviation is followed by twice as many bins, for the terms' squares. */
#define FLOAT_BINS_WITH_SQUARES (3 * FLOAT_BINS)
#define FLOAT_SUM_PACKED_BYTES (16 + FLOAT_BINS_WITH_SQUARES * sizeof(wide_t))

/* All zeroes is the sum of no terms. */
struct float_sum {
    uint64_t terms;
    uint8_t lowest;    /* the place of bins[0] */
    uint8_t nonfinite; /* an enum nonfinite */
    signed_wide_t bins[];
};

static inline size_t float_sum_bytes(bool squares)
{
    return sizeof(struct float_sum) +
           (squares ? FLOAT_BINS_WITH_SQUARES : FLOAT_BINS) * sizeof(wide_t);
}

/* A SCALAR_FLOAT of any width. */
double float_of_scalar(struct bytes value);

/* A short form, for spills. The first is that of one term, or of none for NULL. */
uint8_t *float_sum_pack_term(uint8_t *out, const double *term);
uint8_t *float_sum_pack(uint8_t *out, const struct float_sum *sum, bool squares);
/* Adds the packed sum at *in, which moves past it. */
void float_sum_merge_packed(struct float_sum *sum, const uint8_t **in, bool squares);

double float_sum_divide(const struct float_sum *sum, uint64_t divisor);
/* Of a sample, which has two terms or more. */
double float_sum_deviation(const struct float_sum *sum);

#endif
