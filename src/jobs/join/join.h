/*
 * The join job: two inputs, matched on a key, into one output. docs/join.md is its manual.
 *
 *     join_open(); join_plan() or join_run(); join_close()
 */
#ifndef JOBS_JOIN_JOIN_H
#define JOBS_JOIN_JOIN_H

#include "jobs/output.h"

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
    struct input *inputs[2]; /* by side, each opened with its key; they outlast the join */
    enum join_how how;
    enum join_strategy strategy;
    void (*warn)(const char *format, ...) PRINTF_LIKE(1); /* optional */
    bool sorted; /* by key, then in the left's order, then in the right's */
};

/* What a join expects from its inputs' sizes. The run decides by what it meets. */
struct join_plan {
    enum join_strategy strategy; /* STRATEGY_AUTO when only the run can tell */
    const char *method;          /* a phrase on how it will go */
    const char *shuffle;         /* "yes", "no" or "maybe", and why */
    const char *misalignment;    /* why two datasets are not partitioned alike, or NULL */
    uint64_t input_bytes;        /* of both sides, or INPUT_SIZE_UNKNOWN */
    uint64_t held_bytes;         /* likewise */
};

struct join;

/* Checks that the keys can be compared, and that the rows can be put together. */
faro_status join_open(const struct join_options *options, struct join **join);
/* Takes NULL. */
void join_close(struct join *join);

struct join_plan join_plan(const struct join *join);
/* Writes the header and the rows. The caller commits `output`. */
faro_status join_run(struct join *join, struct output *output);

const char *join_strategy_name(enum join_strategy strategy);

static inline enum join_side other_side(enum join_side side)
{
    return side == SIDE_LEFT ? SIDE_RIGHT : SIDE_LEFT;
}

#endif
