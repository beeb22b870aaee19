/* What a job's input means for the dataset that it writes. */
#ifndef JOBS_TARGET_H
#define JOBS_TARGET_H

#include "jobs/input.h"
#include "shuffle/dataset_builder.h"

/* `target`, with `sync` set if it replaces an operand: power loss must not take both copies. */
struct dataset_target target_for_input(struct dataset_target target, const struct input *input);

#endif
