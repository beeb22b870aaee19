/* The public dataset is the engine's own, under another name. */
#ifndef API_DATASET_H
#define API_DATASET_H

#include "shuffle/dataset.h"

static inline const struct dataset *dataset_of(const faro_dataset *handle)
{
    return (const struct dataset *)handle;
}

#endif
