/*
 * The shuf operator: a uniformly random order. Records are sorted by a keyed hash of their number.
 * It depends on nothing but the seed and that number, so files with equally many records stay
 * aligned. Weights, limits and splits by key are in ops/shuf/sample.h.
 */
#ifndef OPS_SHUF_SHUF_H
#define OPS_SHUF_SHUF_H

#include "ops/shuf/state.h"

/* Its state is a struct shuf. */
extern const struct operator_methods shuf_operator;

#endif
