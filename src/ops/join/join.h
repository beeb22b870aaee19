/* The join operator: two inputs, matched on a key. docs/join.md is its manual. */
#ifndef OPS_JOIN_JOIN_H
#define OPS_JOIN_JOIN_H

#include "ops/join/state.h"
#include "ops/operator.h"

extern const struct operator_methods join_operator;

#endif
