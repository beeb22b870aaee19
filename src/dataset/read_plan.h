/* The read planner: divides a dataset into reducer tasks of about equal size. */
#ifndef DATASET_READ_PLAN_H
#define DATASET_READ_PLAN_H

#include "dataset/dataset.h"

struct plan_options {
    uint64_t target_bytes; /* as stored; neighbours are joined while they stay within it */
    bool split;            /* cut larger partitions by map range, so that a key may span tasks */
};

/* Gives the tasks in reading order. Each byte is in exactly one, and none is empty. */
faro_status plan_tasks(const struct dataset *dataset, const struct plan_options *options,
                       faro_task_fn *emit, void *context);

/* Sets sizes[i] to the stored bytes of partition `partition_begin + i` in the range's maps. */
faro_status dataset_sizes(const struct dataset *dataset, faro_range range, uint64_t *sizes);

#endif
