/* The options for shards and for compression, which several types of job share. */
#ifndef JOBS_OUTPUT_OPTIONS_H
#define JOBS_OUTPUT_OPTIONS_H

#include "jobs/request.h"

extern const struct option_spec level_options[];
/* NULL unless the type `writes_shards`. */
const struct option_spec *shard_options_of(const struct job_type *type);

/* Its field is a uint64_t. */
option_fn option_shard_size;

/* The output's name or, for a dataset, its files' suffix. May be NULL. */
const char *output_name_of(const struct sink_options *output);
/* For a job that always writes a dataset. `what` names its contents in a message. */
faro_status output_require_dirs(const struct sink_options *output, const char *what);

/*
 * After the type's configure(), and before any input is opened. Makes the output a dataset if it
 * has shards, and lowers the job's workers if its memory would not hold an encoder for each.
 */
faro_status output_options_check(const struct job_type *type, struct operation *operation);
/* What can be checked only once the operator has planned. */
faro_status output_options_check_plan(const struct sink_options *output);

#endif
