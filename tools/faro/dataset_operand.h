/* For the commands whose one operand is a dataset. */
#ifndef FARO_DATASET_OPERAND_H
#define FARO_DATASET_OPERAND_H

#include "command.h"
#include "dataset/dataset.h"

typedef faro_status dataset_command_fn(struct job *job, const struct dataset *dataset,
                                       const void *settings);

static inline faro_status run_on_dataset(struct invocation *invocation, dataset_command_fn *run)
{
    if (invocation->operands.count != 1)
        return fail(FARO_E_ARGUMENT,
                    "name one dataset: the first -o directory of 'faro partition'");
    struct dataset *dataset;
    TRY(dataset_open_remaining(invocation->job->engine, invocation->operands.items[0], &dataset));
    faro_status status = dataset_warn_of_missing(dataset, invocation->job)
                             ?: run(invocation->job, dataset, invocation->settings);
    dataset_close(dataset);
    return status;
}

#endif
