/*
 * Where blocks come from: an executor's local dirs, or a dataset's directories. A store does not
 * change once it is shared, and is freed with its last reference.
 */
#ifndef SERVE_FETCH_BLOCK_STORE_H
#define SERVE_FETCH_BLOCK_STORE_H

#include "dataset/manifest.h"
#include "serve/fetch/roots.h"

struct block_store {
    _Atomic size_t references;
    uint64_t serial; /* never reused, so nothing cached for one store is taken for another's */
    struct budget *budget;
    size_t charged_bytes;
    struct bytes request; /* a copy of the executor's registration, or the dataset's path */

    /* An executor's. */
    struct bytes app, executor;
    uint32_t subdirs;
    struct block_store *next; /* in the registry's hash bucket */

    /* A dataset's. */
    struct manifest manifest;
    struct stat manifest_stat;

    uint32_t dir_count;
    struct served_dir dirs[];
};

/* The caller fills in `dirs`. `path_bytes` is charged to the budget for their paths. */
faro_status block_store_create(struct budget *budget, struct bytes request, uint32_t dir_count,
                               size_t path_bytes, struct block_store **store);
/* Both take NULL. */
struct block_store *block_store_retain(struct block_store *store);
void block_store_release(struct block_store *store);

#endif
