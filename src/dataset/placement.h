/*
 * Which of a dataset's directories gets the next part. Parts are spread evenly, unless they are
 * `paced`, that is, bypass the page cache: then a faster disk takes more. The caller holds a lock.
 */
#ifndef DATASET_PLACEMENT_H
#define DATASET_PLACEMENT_H

#include "dataset/manifest.h"

/* Starts as zeroes. */
struct placement {
    uint64_t finished_bytes, finished_parts;
    struct dir_load {
        uint64_t finished_bytes, expected_bytes;
        unsigned open;    /* parts under way */
        unsigned unsized; /* those of them that gave no estimate */
        uint64_t busy_ns, busy_since_ns;
    } dirs[MANIFEST_DIRS_MAX];
};

/* `expected_bytes` may be 0 for unknown. */
unsigned placement_begin(struct placement *placement, unsigned dir_count, uint64_t expected_bytes,
                         bool paced, uint64_t now_ns);
void placement_end(struct placement *placement, unsigned dir, uint64_t expected_bytes,
                   uint64_t bytes, uint64_t now_ns);

#endif
