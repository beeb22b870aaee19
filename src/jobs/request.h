/* What a job has been asked for, by its options and its caller, and the types of job. */
#ifndef JOBS_REQUEST_H
#define JOBS_REQUEST_H

#include <stddef.h>

#include "base/text_list.h"
#include "jobs/option.h"
#include "jobs/output_plan.h"

struct given_option {
    const struct option_spec *option;
    char *text;
};

struct job_request {
    struct given_option *given; /* in order. It owns their texts, which the fields below point to */
    size_t given_count;

    /* For the job's own engine. With a shared one, the first two limit the job's share of it. */
    uint64_t memory_bytes, workers;
    struct text_list local_dirs;
    faro_io io;
    faro_direct direct;
    faro_codec codec; /* of spills and segments */

    struct operand_list operands[2];
    const char *files0_from;
    struct input_options reading[2]; /* the record options set the first */
    struct key_rules rules;
    const char *resume_dir;
    bool seed_given; /* operation.seed is random otherwise */
    struct output_plan output_plan;
    struct operation operation;
};

#define REQUEST(field) offsetof(struct job_request, field)

/* In a job_type: its struct, which begins with the request, and the operator's field in that. */
#define JOB_REQUEST(type, state)                                                                   \
    .request_bytes = sizeof(type), .state_offset = offsetof(type, state)

/* A row in the table of jobs. */
struct job_type {
    const char *name;
    size_t request_bytes, state_offset;
    const struct option_spec *options;
    const struct operator_methods *methods;
    /* Refuses options that conflict, and derives settings from them. It reads no input. */
    faro_status (*configure)(struct job_request *request);
    /* Optional: for options that name inputs, once those are open. */
    faro_status (*bind_inputs)(struct job_request *request);
    bool has_two_inputs;
    bool makes_rows;     /* its result has columns of its own, which {select} then names */
    bool resumes;        /* its operator reads the input in one read phase */
    bool writes_shards;  /* through sink_write_slice(); it has -o from jobs/output_options.h */
    bool counts_records; /* and it sets the sink's `total_records`, so it has --shards too */
};

extern const struct job_type partition_job, sort_job, shuf_job, uniq_job, reduce_job, join_job,
    cat_job, mapreduce_job;

/* The tables that the types share. */
extern const struct option_spec record_options[], resource_options[], resume_options[];

/* The rows of the jobs that write a partition for each hash of a key. */
/* clang-format off */
#define HASH_OPTIONS \
    {"hash", 0, KEY_HASH_CHOICES, \
     "the hash function; spark, kafka and hadoop give the same partitions as Spark SQL, Kafka's " \
     "Java client and Hadoop's Text (default: xxh3)", \
     option_choice, REQUEST(rules.hash)}, \
    {"hash-types", 0, "TYPE,...", \
     "for --hash spark: the key's Spark types, like int,long,string (default: the Parquet types, " \
     "or string)", \
     option_sole_text, REQUEST(rules.hash_types)}
/* clang-format on */

/* A setter for an output that is one file. Its field is a struct text_list. */
option_fn option_output_file;
option_fn option_by; /* const char *, which may be given once */
faro_status parse_separator(const char *text, uint8_t *separator);

#endif
