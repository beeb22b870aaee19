/* What the profiler says about a job: where its time went, and what limited it. */
#ifndef FARO_BOTTLENECK_H
#define FARO_BOTTLENECK_H

#include "base/profiler.h"
#include "jobs/report.h"
#include "runtime/job.h"

/* A local dir on that disk, or else where it is mounted, or else its number. */
json_t *json_of_disk_name(const struct job *job, const struct profiled_disk *disk);

/* Adds the last fields of --stats to `run`. */
void bottleneck_describe(const struct job *job, const struct profiler *profiler, json_t *run);

#endif
