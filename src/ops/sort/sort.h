/*
 * The sort operator: each batch becomes a sorted run, and one merge puts the runs together. Ties
 * keep their input order. It can also merge inputs that are sorted already, or check one.
 */
#ifndef OPS_SORT_SORT_H
#define OPS_SORT_SORT_H

#include "ops/operator.h"
#include "ops/sort/settings.h"

extern const struct operator_methods sort_operator;

#endif
