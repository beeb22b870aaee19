#include <strings.h>

#include "dataset/dataset.h"
#include "jobs/inspect_parquet.h"
#include "jobs/output_options.h"
#include "ops/partition/partition.h"

struct partition_request {
    struct job_request request;
    struct partition partition;
    int partitioner; /* a place in the option's list */
};

#define AT(field) offsetof(struct partition_request, partition.field)

static const struct option_spec options[] = {
    {"partitions", 'n', "N", "make N partitions", option_count, AT(count), 1, PARTITIONS_MAX},
    {"output", 'o', "DIR", "write to DIR, which is new or empty; repeat it to spread over disks",
     option_texts, REQUEST(operation.output.paths), .incidental = true},
    {"partitioner", 0, "hash|range|round-robin|value",
     "how records are assigned to partitions (default: hash)", option_choice,
     offsetof(struct partition_request, partitioner)},
    HASH_OPTIONS,
    {"sort-by", 0, "COLS",
     "sort each partition by these columns, written as for --by; list the key first to keep its "
     "records together",
     option_text, AT(sort_by)},
    {"files", 0, NULL, "write one plain file for each partition", option_flag, AT(files)},
    {"suffix", 0, "TEXT",
     "those files' name extension; .gz, .zst, .xz, .bz2 and .lz4 compress them", option_text,
     REQUEST(operation.output.suffix)},
    {"shard-size", 0, "SIZE", "cut each partition into files of at most SIZE, before compression",
     option_shard_size, REQUEST(operation.output.shard_bytes)},
    {"shard-records", 0, "N", "cut each partition into files of at most N records", option_count,
     REQUEST(operation.output.shard_records), 1},
    {"force", 0, NULL, "replace a dataset that is already in DIR; other files are never removed",
     option_flag, REQUEST(operation.output.force), .incidental = true},
    {0},
};

static faro_status check(const struct partition *partition, const struct sink_options *output,
                         bool keyed)
{
    bool by_value = partition->partitioner == PARTITIONER_VALUE;
    TRY(output_require_dirs(output, "partitions"));
    if (by_value && !keyed)
        return fail(FARO_E_ARGUMENT, "{partitioner value} needs the columns: give {by}");
    if (by_value && partition->count)
        return fail(FARO_E_ARGUMENT,
                    "{partitioner value} makes a partition for each value; drop {partitions}");
    if (!by_value && !partition->count)
        return fail(FARO_E_ARGUMENT, "say how many partitions with {partitions}");
    if (partition->partitioner == PARTITIONER_ROUND_ROBIN && keyed)
        return fail(FARO_E_ARGUMENT, "{partitioner round-robin} looks at no key; drop {by}");
    if (output->suffix && !partition->files)
        return fail(FARO_E_ARGUMENT, "{suffix} names plain files; add {files}");
    if (sink_limits_shards(output) && !partition->files)
        return fail(FARO_E_ARGUMENT,
                    "{shard-size} and {shard-records} cut plain files; add {files}");
    if (partition->partitioner == PARTITIONER_RANGE && partition->count > RANGE_SAMPLE_KEYS)
        return fail(FARO_E_LIMIT,
                    "{partitioner range} makes %d partitions at most; lower {partitions}",
                    RANGE_SAMPLE_KEYS);
    return FARO_OK;
}

static bool holds_parquet(struct job *job, const char *path)
{
    struct dataset *dataset;
    if (path_is_parquet(job, path))
        return true;
    if (dataset_open_remaining(job->engine, path, &dataset) != FARO_OK)
        return false;
    bool is_typed = dataset->manifest.schema.format.kind == FORMAT_TYPED;
    dataset_close(dataset);
    return is_typed;
}

/* Parquet implies {files}. If it cannot be recognized here, the operator does so when it plans. */
static bool reads_parquet(const struct job_request *request)
{
    const struct sink_options *output = &request->operation.output;
    const char *format = request->reading->format, *name = request->operands->first_name;
    if (format || !name)
        return format && strcasecmp(format, "parquet") == 0;
    /* Listing a directory is slow, so it is done only when an option has to be checked now. */
    return output->suffix || sink_limits_shards(output)
               ? holds_parquet(request->operation.job, name)
               : path_has_extension(name, ".parquet");
}

static faro_status configure(struct job_request *request)
{
    static const enum partitioner listed[] = {PARTITIONER_HASH, PARTITIONER_RANGE,
                                              PARTITIONER_ROUND_ROBIN, PARTITIONER_VALUE};
    struct partition *partition = request->operation.state;
    struct sink_options *output = &request->operation.output;
    struct input_options *reading = request->reading;

    partition->partitioner = listed[((struct partition_request *)request)->partitioner];
    partition->files |= partition->partitioner == PARTITIONER_VALUE || reads_parquet(request);
    output->is_dataset = true;
    output->schema.codec = partition->files ? FARO_CODEC_NONE : request->codec;
    reading->sequential = partition->partitioner == PARTITIONER_ROUND_ROBIN;
    reading->prefers_sequential = partition_could_append(&request->operation);
    reading->columns = &partition->sort_by;
    reading->column_count = partition->sort_by != NULL;
    if (request->rules.hash && partition->partitioner != PARTITIONER_HASH)
        return fail(FARO_E_ARGUMENT, "{hash} is for {partitioner hash}; drop one of them");
    return check(partition, output, reading->by);
}

const struct job_type partition_job = {
    .name = "partition",
    JOB_REQUEST(struct partition_request, partition),
    .options = options,
    .methods = &partition_operator,
    .configure = configure,
    .resumes = true,
};
