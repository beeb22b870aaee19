/* Copies the records of a sequential input in their order, converting them on all cores. */
#ifndef OPS_CAT_CAT_H
#define OPS_CAT_CAT_H

#include "ops/operator.h"

struct cat {
    /* Of a dataset. An `end` of 0 stands for the whole input. */
    uint32_t partition_begin, partition_end;

    /* Private. */
    struct input *part; /* those partitions */
};

extern const struct operator_methods cat_operator;

#endif
