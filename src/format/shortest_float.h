/* The shortest decimal that reads back as a given binary floating-point number. */
#ifndef FORMAT_SHORTEST_FLOAT_H
#define FORMAT_SHORTEST_FLOAT_H

#include "base/bytes.h"

/*
 * For `significand`, which is not 0, times two to the `exponent`: a double or a narrower float.
 * The number is the result over ten to the *scale, and may end in zeroes. `closer_below` is for a
 * power of two, whose lower neighbour is half as far away as its upper one.
 */
uint64_t shortest_decimal(uint64_t significand, int exponent, bool closer_below, int *scale);

#endif
