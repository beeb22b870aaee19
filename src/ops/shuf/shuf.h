/*
 * The shuf operator: a uniformly random order. Records are sorted by a keyed hash of their number.
 * It depends on nothing but the seed and that number, so files with equally many records stay
 * aligned. With a limit on the sink, records that cannot reach it are dropped as they are read.
 */
#ifndef OPS_SHUF_SHUF_H
#define OPS_SHUF_SHUF_H

#include "ops/operator.h"

extern const struct operator_methods shuf_operator;

#endif
