/* Decimal numbers of a fixed size, compared and printed exactly. */
#ifndef OPS_REDUCE_NUMBER_H
#define OPS_REDUCE_NUMBER_H

#include "format/cell.h"
#include "format/decimal.h"

#define NUMBER_DIGITS 38 /* significant ones: as many as 128 bits always hold */
#define WORD_DIGITS 19   /* as many as 64 bits always hold */
#define NUMBER_EXPONENT_MAX 9999
#define NUMBER_TEXT_BYTES 96
#define NUMBER_PACKED_BYTES 24

typedef __uint128_t wide_t __attribute__((aligned(8)));

/* digits * 10^exponent, with the trailing zeroes that it was written with. All zeroes is absent. */
struct number {
    wide_t digits;
    int32_t exponent;
    bool negative; /* never for 0 */
    bool present;
};

/* False if it has too many significant digits, or too large an exponent. */
bool number_of_decimal(const struct decimal *decimal, struct number *number);
/* These have exponents beyond any other number's, so they compare as keys do: NaN is greatest. */
struct number number_of_nonfinite(enum nonfinite which);
enum nonfinite number_nonfinite(const struct number *number);
/* By value. */
int number_compare(const struct number *a, const struct number *b);
/* The digits before the point; for a number below 1, minus the zeroes that follow the point. */
int number_magnitude(const struct number *number);

/* Each writes at `out` and returns the end. What they print is a JSON number. */
uint8_t *number_print(uint8_t *out, const struct number *number);
uint8_t *number_print_integer(uint8_t *out, uint64_t value);
/* Prints `digits`, which have no leading zeroes, with the last `decimals` after the point. */
uint8_t *number_print_digits(uint8_t *out, bool negative, struct bytes digits, size_t decimals);

/* A short form, for spills. number_unpack() moves *in past it. */
uint8_t *number_pack(uint8_t *out, const struct number *number);
struct number number_unpack(const uint8_t **in);

#endif
