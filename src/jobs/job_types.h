/* The table of jobs, and the options that each of them has. */
#ifndef JOBS_JOB_TYPES_H
#define JOBS_JOB_TYPES_H

#include "jobs/request.h"

/* A type's own options come first, since they override shared ones of the same name. */
enum job_table {
    TABLE_OWN,
    TABLE_RECORDS,
    TABLE_RESOURCES,
    TABLE_RESUME,
    TABLE_SHARDS,
    TABLE_LEVEL,
    JOB_TABLES,
};

/* Ends with NULL. */
extern const struct job_type *const job_types[];

/* Each of these gives NULL if there is none. */
const struct job_type *job_type_named(const char *name);
const struct option_spec *job_type_table(const struct job_type *type, enum job_table table);
const struct option_spec *job_type_option(const struct job_type *type, const char *name);

#endif
