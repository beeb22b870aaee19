/* A job's plan (docs/library.md) and statistics (docs/commands.md). NULL means out of memory. */
#ifndef JOBS_REPORT_H
#define JOBS_REPORT_H

#include <jansson.h>

#include "jobs/job.h"

/* About how much of its data a job can hold before it spills. */
uint64_t report_unspilled_bytes(const struct faro_job *handle);
json_t *report_plan(const struct faro_job *handle);
json_t *report_statistics(const struct faro_job *handle);

/* JSON has no way to hold a name that is not UTF-8, so its high bytes become '?'. */
json_t *json_of_text(const char *text);
json_t *json_of_seconds(uint64_t ns);

#endif
