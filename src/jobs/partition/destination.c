/* Opens the dataset that the job builds, and describes it for the manifest. */
#include "jobs/partition/job.h"

#include "jobs/target.h"

static faro_status open_files(struct partition_job *job)
{
    const struct partition_options *options = job->options;
    struct part_files_options files = {
        .builder = job->builder,
        .target = &options->target,
        .count = options->count,
        .columns = job->column_names,
        .suffix = options->suffix ?: format_extension(&job->input->format),
        .top = job->input->top,
    };
    if (options->partitioner == PARTITIONER_VALUE) {
        const struct columns *columns = key_spec_columns(job->input->key);
        for (; files.column_count < columns->count; files.column_count++) {
            const struct column *column = &columns->at[files.column_count];
            if (*column->flags)
                return fail(FARO_E_ARGUMENT,
                            "--partitioner value names files after the text of "
                            "a column; drop the ':%s' from --by",
                            column->flags);
            job->column_names[files.column_count] = bytes_of_string(column->name);
        }
    }
    return part_files_open(job->engine, &files, &job->files);
}

faro_status destination_open(struct partition_job *job)
{
    const struct partition_options *options = job->options;
    if (options->sort_by)
        TRY(input_bind(job->input, options->sort_by, &job->sort_key));
    struct dataset_target target = target_for_input(options->target, job->input);
    TRY(dataset_builder_open(job->engine, &target, &job->builder));
    return options->files ? open_files(job) : FARO_OK;
}

faro_status destination_commit(struct partition_job *job)
{
    const struct partition_options *options = job->options;
    const struct input *input = job->input;
    bool by_value = options->partitioner == PARTITIONER_VALUE;
    struct schema schema = {
        .layout = by_value         ? LAYOUT_HIVE
                  : options->files ? LAYOUT_FILES
                                   : LAYOUT_MAPS,
        .format = input->format,
        .header = input->top,
        .names = input->header,
        .codec = options->files ? FARO_CODEC_NONE : options->codec,
        .partitioning = {.partitioner = options->partitioner,
                         .count = options->count,
                         .bounds = arena_records(&job->ranges.bounds)},
    };
    if (options->partitioner != PARTITIONER_ROUND_ROBIN)
        partitioning_set_key(&schema.partitioning, input->key);
    if (job->sort_key)
        schema_set_sort_key(&schema, job->sort_key);
    stats_phase(&job->engine->stats, "commit", 0);
    if (job->files)
        TRY(part_files_finish(job->files));
    return dataset_builder_commit(job->builder, &schema);
}

void destination_close(struct partition_job *job)
{
    part_files_close(job->files);
    dataset_builder_close(job->builder);
    key_spec_close(job->sort_key);
}
