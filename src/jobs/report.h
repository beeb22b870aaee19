/* A job's plan and statistics, as JSON. docs/commands.md lists the fields. NULL is a lack of
 * memory. */
#ifndef JOBS_REPORT_H
#define JOBS_REPORT_H

#include <jansson.h>

#include "jobs/job.h"

json_t *report_plan(const struct faro_job *handle);
json_t *report_statistics(const struct faro_job *handle);

/* JSON has no way to hold a name that is not UTF-8, so its high bytes become '?'. */
json_t *json_of_text(const char *text);
json_t *json_of_seconds(uint64_t ns);

#endif
