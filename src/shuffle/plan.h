/* The read planner: divides a dataset into reducer tasks of about equal size. */
#ifndef SHUFFLE_PLAN_H
#define SHUFFLE_PLAN_H

#include "shuffle/dataset.h"

struct plan_options {
    uint64_t target_bytes; /* as stored; neighbours are joined while they stay within it */
    bool split;            /* cut larger partitions by map range, so that a key may span tasks */
};

/* A failure ends the planning. */
typedef faro_status plan_task_fn(void *context, struct read_range range, uint64_t bytes);

/* Gives the tasks in reading order. Each byte is in exactly one, and none is empty. */
faro_status plan_tasks(const struct dataset *dataset, const struct plan_options *options,
                       plan_task_fn *emit, void *context);

#endif
