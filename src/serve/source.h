/*
 * Where blocks come from: an executor's local dirs, or a dataset's directories. A source does not
 * change once it is shared, and lasts while anybody holds it.
 */
#ifndef SERVE_SOURCE_H
#define SERVE_SOURCE_H

#include "serve/roots.h"
#include "shuffle/manifest.h"

struct source {
    _Atomic size_t holders;
    uint64_t serial; /* never reused, so nothing cached for one source is taken for another's */
    struct budget *budget;
    size_t charged_bytes;
    struct bytes request; /* a copy of what named it: a registration, or a dataset's path */

    /* An executor's. */
    struct bytes app, executor;
    uint32_t subdirs;
    struct source *next; /* the registry's to use */

    /* A dataset's. */
    struct manifest manifest;
    struct stat manifest_stat;

    uint32_t place_count;
    struct place places[];
};

/* With empty places, for the caller to fill. `path_bytes` is what their paths may take. */
faro_status source_create(struct budget *budget, struct bytes request, uint32_t place_count,
                          size_t path_bytes, struct source **source);
/* Both take NULL. */
struct source *source_hold(struct source *source);
void source_release(struct source *source);

#endif
