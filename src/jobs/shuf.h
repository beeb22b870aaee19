/*
 * A uniformly random order: records are sorted by a keyed hash of their number. It depends on
 * nothing but the seed and that number, so files with equally many records stay aligned.
 */
#ifndef JOBS_SHUF_H
#define JOBS_SHUF_H

#include "jobs/output.h"
#include "jobs/resume/resume.h"
#include "shuffle/dataset_builder.h"

#define SHUF_ALL UINT64_MAX

struct shuf_job {
    struct input *input;
    uint64_t seed;
    uint64_t count;        /* how many records of that order to write, or SHUF_ALL */
    struct resume *resume; /* optional */
};

struct shuf_shards {
    struct dataset_target target;
    uint32_t count;
    const char *suffix;
};

/* Commits the output. */
faro_status shuf_to_output(const struct shuf_job *job, struct output *output);
/* Cuts the same order into files whose counts differ by one at most, the larger ones first. */
faro_status shuf_to_shards(const struct shuf_job *job, const struct shuf_shards *shards);

#endif
