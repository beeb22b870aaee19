/*
 * The datasets that clients have asked for lately, each with its manifest. Only what a manifest
 * lists is served. A dataset is checked against the manifest now at its path whenever it is found.
 */
#ifndef SERVE_SHELF_H
#define SERVE_SHELF_H

#include "serve/request.h"
#include "serve/source.h"

#define SHELF_SLOTS 64

/* Set the first group, and zero the rest. */
struct shelf {
    const struct roots *roots;
    struct budget *budget;
    pthread_mutex_t mutex;

    uint64_t ticks;
    struct {
        struct source *dataset;
        uint64_t used_tick;
    } slots[SHELF_SLOTS];
};

/* The caller releases *dataset, which is NULL after a failure. May be DEFERRED. */
faro_status shelf_find(struct shelf *shelf, const struct stream_id *id, struct runner *runner,
                       struct source **dataset);
/* Fails with WIRE_CHANGED unless the dataset is still at its path. May be DEFERRED. */
faro_status shelf_confirm(const struct source *dataset, struct runner *runner);
/* Forgets those that nobody has asked for in some ticks. */
void shelf_tick(struct shelf *shelf);
void shelf_close(struct shelf *shelf);

#endif
