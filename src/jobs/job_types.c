#include "jobs/job_types.h"

#include "jobs/output_options.h"

const struct job_type *const job_types[] = {
    &partition_job, &sort_job, &shuf_job,      &uniq_job, &reduce_job,
    &join_job,      &cat_job,  &mapreduce_job, NULL,
};

const struct job_type *job_type_named(const char *name)
{
    const struct job_type *const *type = job_types;
    while (*type && strcmp((*type)->name, name) != 0)
        type++;
    return *type;
}

const struct option_spec *job_type_table(const struct job_type *type, enum job_table table)
{
    const struct option_spec *tables[JOB_TABLES] = {
        [TABLE_OWN] = type->options,
        [TABLE_RECORDS] = type->methods ? record_options : NULL,
        [TABLE_RESOURCES] = resource_options,
        [TABLE_RESUME] = type->resumes ? resume_options : NULL,
        [TABLE_SHARDS] = shard_options_of(type),
        [TABLE_LEVEL] = type->methods ? level_options : NULL,
    };
    return tables[table];
}

const struct option_spec *job_type_option(const struct job_type *type, const char *name)
{
    for (enum job_table table = 0; table < JOB_TABLES; table++)
        FOR_EACH_OPTION (option, job_type_table(type, table))
            if (option->name && strcmp(option->name, name) == 0)
                return option;
    return NULL;
}
