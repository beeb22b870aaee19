/*
 * The datasets that clients have asked for lately, each with its manifest. Only what a manifest
 * lists is served. A dataset is checked against the manifest now at its path whenever it is found.
 */
#ifndef SERVE_FETCH_DATASET_CACHE_H
#define SERVE_FETCH_DATASET_CACHE_H

#include "serve/fetch/block_store.h"
#include "serve/transport/request.h"

#define DATASET_CACHE_SLOTS 64

/* Set the fields above the blank line, and zero the rest. */
struct dataset_cache {
    const struct roots *roots;
    struct budget *budget;
    pthread_mutex_t mutex;

    uint64_t ticks;
    struct {
        struct block_store *dataset;
        uint64_t used_tick;
    } slots[DATASET_CACHE_SLOTS];
};

/* The caller releases *dataset, which is NULL after a failure. May be DEFERRED. */
faro_status dataset_cache_find(struct dataset_cache *cache, const struct wire_stream_id *id,
                               struct server_thread *thread, struct block_store **dataset);
/* Fails with WIRE_CHANGED unless the dataset is still at its path. May be DEFERRED. */
faro_status dataset_cache_validate(const struct block_store *dataset, struct server_thread *thread);
/* Call it each second. It drops the datasets that have not been used lately. */
void dataset_cache_tick(struct dataset_cache *cache);
void dataset_cache_close(struct dataset_cache *cache);

#endif
