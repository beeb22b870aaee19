/* What a watch says about a job: where its time went, and what limited it. */
#ifndef FARO_LIMIT_H
#define FARO_LIMIT_H

#include "base/watch.h"
#include "json.h"
#include "shuffle/engine.h"

/* A local dir on that disk, or else where it is mounted, or else its number. */
json_t *json_of_disk_name(const struct faro_engine *engine, const struct watched_disk *disk);

/* Adds the last fields of --stats to `run`. */
void limit_describe(const struct faro_engine *engine, const struct watch *watch, json_t *run);

#endif
