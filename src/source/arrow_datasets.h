/* Datasets whose map outputs hold Arrow's rows. They are read as other map outputs are. */
#ifndef SOURCE_ARROW_DATASETS_H
#define SOURCE_ARROW_DATASETS_H

#include "source/input_state.h"

/* `dataset` is NULL for an operand that is not one. */
static inline bool dataset_holds_arrow(const struct dataset *dataset)
{
    return dataset && dataset->manifest.stored_schema;
}

/*
 * Adds an operand that is such a dataset, or that follows one. The first sets the input's format
 * and state->stored_schema, and the others must have the same schema.
 */
faro_status arrow_datasets_add(struct input *input, const struct operand *operand,
                               const struct dataset *dataset, bool is_first);

#endif
