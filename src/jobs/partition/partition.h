/* The main job: every record of the input into one of N partitions of a dataset. */
#ifndef JOBS_PARTITION_PARTITION_H
#define JOBS_PARTITION_PARTITION_H

#include "jobs/input.h"
#include "jobs/resume/resume.h"
#include "shuffle/dataset_builder.h"

/* The sample behind range bounds has this many keys, so there can be no more ranges. */
#define RANGE_SAMPLE_KEYS 65536

struct partition_options {
    enum partitioner partitioner;
    uint32_t count;      /* 0 for PARTITIONER_VALUE */
    const char *sort_by; /* NULL keeps the input order */
    bool files;          /* plain files in place of map outputs; always, for PARTITIONER_VALUE */
    const char *suffix;  /* of those files; NULL for the format's */
    faro_codec codec;    /* of segments */
    struct dataset_target target;
    bool resumable;        /* every batch becomes a run, since only runs can be kept */
    struct resume *resume; /* if so, opened between partition_open_input() and partition_run() */

    bool appends; /* set by partition_open_input(): batches may go straight onto the files */
};

/* input_open(), with what the job needs added to `reading`. */
faro_status partition_open_input(struct faro_engine *engine, const char *const *operands,
                                 size_t count, struct input_options reading,
                                 struct partition_options *options, struct input **input);

/* Whether all records are expected to pass through runs and a merge before they are written. */
bool partition_merges(const struct input *input, const struct partition_options *options);

faro_status partition_run(struct input *input, const struct partition_options *options);

#endif
