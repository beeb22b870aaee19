/* What a join is asked for. */
#ifndef OPS_JOIN_SETTINGS_H
#define OPS_JOIN_SETTINGS_H

#include "source/input.h"

/* For a column of the output whose name is taken. */
#define CLASH_SUFFIX "_right"

enum join_side {
    SIDE_LEFT,
    SIDE_RIGHT,
};

enum join_how {
    JOIN_INNER,
    JOIN_LEFT,
    JOIN_RIGHT,
    JOIN_FULL,
    JOIN_SEMI,
    JOIN_ANTI,
};

enum join_strategy {
    STRATEGY_AUTO,
    STRATEGY_BROADCAST,
    STRATEGY_HASH,
    STRATEGY_MERGE,
};

struct join_options {
    enum join_how how;
    enum join_strategy strategy;
    bool sorted;             /* by key, then in the left's order, then in the right's */
    struct input *inputs[2]; /* set by the operator: by side, each opened with its key */
};

static inline enum join_side other_side(enum join_side side)
{
    return side == SIDE_LEFT ? SIDE_RIGHT : SIDE_LEFT;
}

#endif
