/* Each split's folder has a manifest too, so that it can be read, or moved, on its own. */
#ifndef DATASET_SPLIT_MANIFESTS_H
#define DATASET_SPLIT_MANIFESTS_H

#include "dataset/manifest.h"

/* `whole` has PARTITIONER_SPLIT and one directory, which is staged in `dir_fd`. */
faro_status split_manifests_write(const struct manifest *whole, int dir_fd);

#endif
