/* faro partition */
#include "command.h"
#include "jobs/output_name.h"
#include "room.h"

#include "interrupt.h"
#include "jobs/partition/partition.h"
#include "resumption.h"

struct settings {
    uint64_t count;
    struct text_list outputs;
    int partitioner; /* a place in `partitioners` */
    const char *sort_by, *suffix;
    bool files, force;
};

static const enum partitioner partitioners[] = {PARTITIONER_HASH, PARTITIONER_RANGE,
                                                PARTITIONER_ROUND_ROBIN, PARTITIONER_VALUE};

#define AT(field) offsetof(struct settings, field)

static const struct option_spec options[] = {
    {"partitions", 'n', "N", "make N partitions", option_count, AT(count), 1, PARTITIONS_MAX},
    {"output", 'o', "DIR", "write to DIR, which is new or empty; repeat it to spread over disks",
     option_texts, AT(outputs)},
    {"partitioner", 0, "hash|range|round-robin|value",
     "how a record finds its partition; default: hash", option_choice, AT(partitioner)},
    {"sort-by", 0, "COLS",
     "put each partition in this order, spelled as for --by; start with the key to keep its "
     "records together",
     option_text, AT(sort_by)},
    {"files", 0, NULL, "write one plain file for each partition", option_flag, AT(files)},
    {"suffix", 0, "TEXT", "end those files' names so; .gz, .zst, .xz, .bz2 and .lz4 compress them",
     option_text, AT(suffix)},
    {"force", 0, NULL, "replace the dataset in DIR, and never anything else", option_flag,
     AT(force)},
    {0},
};

static bool names_standard_output(const struct dataset_target *target)
{
    for (unsigned i = 0; i < target->dir_count; i++)
        if (strcmp(target->dirs[i], "-") == 0)
            return true;
    return false;
}

static faro_status check(const struct partition_options *job, const struct invocation *invocation)
{
    bool by_value = job->partitioner == PARTITIONER_VALUE, keyed = invocation->records.by;
    const char *fault = NULL;
    if (!job->target.dir_count)
        fault = "name a directory for the partitions with -o";
    else if (names_standard_output(&job->target))
        fault = "partitions cannot go to standard output; name a directory with -o";
    else if (by_value && !keyed)
        fault = "--partitioner value needs the columns: give --by";
    else if (by_value && job->count)
        fault = "--partitioner value makes a partition for each value; drop -n";
    else if (!by_value && !job->count)
        fault = "say how many partitions with -n";
    else if (job->partitioner == PARTITIONER_ROUND_ROBIN && keyed)
        fault = "--partitioner round-robin looks at no key; drop --by";
    else if (job->suffix && !job->files)
        fault = "--suffix names plain files; add --files";
    if (fault)
        return fail(FARO_E_ARGUMENT, "%s", fault);
    if (job->partitioner == PARTITIONER_RANGE && job->count > RANGE_SAMPLE_KEYS)
        return fail(FARO_E_LIMIT, "--partitioner range makes %d partitions at most; lower -n",
                    RANGE_SAMPLE_KEYS);
    return output_check_name(job->suffix);
}

static void explain_plan(const struct invocation *invocation, const struct input *input,
                         const struct partition_options *job)
{
    bool merges = partition_merges(input, job);
    bool stashes = job->partitioner == PARTITIONER_RANGE && !input->rewindable;
    explain("shuffle", "yes, by %s", partitioner_names[job->partitioner]);
    if (job->partitioner == PARTITIONER_RANGE)
        explain("sample", "%s", stashes ? "taken while the input is spilled" : "in a first pass");
    explain("strategy", "%s",
            merges ? "batches are kept as runs and merged" : "batches are written straight out");
    explain_resources(invocation, input->size_bytes, merges || stashes ? input->size_bytes : 0);
}

static faro_status run_job(const struct invocation *invocation, struct input *input,
                           const struct partition_options *job)
{
    bool encodes = job->codec == FARO_CODEC_ZSTD || job->codec == FARO_CODEC_LZ4;
    struct demand demand = {
        .held_bytes = partition_merges(input, job) ? input->size_bytes : 0,
        .whole = input,
        .outputs = job->target.dirs,
        .output_count = job->target.dir_count,
        .compressed = job->files ? name_is_compressed(job->suffix) : encodes,
        .resume = job->resume,
    };
    TRY(room_check(invocation, &demand));
    return partition_run(input, job);
}

static faro_status run_resumably(const struct invocation *invocation, struct input *input,
                                 struct partition_options *job)
{
    struct packer noted = resumption_settings(invocation, "partition");
    identity_note(&noted, "--partitioner", "%s", partitioner_names[job->partitioner]);
    identity_note(&noted, "-n", "%u", job->count);
    identity_note(&noted, "--sort-by", "%s", job->sort_by ?: "");
    identity_note(&noted, "--files", "%s", job->files ? "on" : "off");
    identity_note(&noted, "--suffix", "%s", !job->files ? "" : job->suffix ?: format_extension(&input->format));
    uint64_t seed = 0;
    TRY(resumption_open_dataset(invocation, input, &noted, job->target.dirs[0], &seed,
                                &job->resume));
    job->target.announcer = resume_announcer(job->resume);
    faro_status status = resume_is_finished(job->resume)
                             ? resumption_tidy_dataset(invocation, job->target)
                             : run_job(invocation, input, job);
    return resume_close(job->resume, status);
}

static faro_status run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    enum partitioner partitioner = partitioners[settings->partitioner];
    struct partition_options job = {
        .partitioner = partitioner,
        .count = settings->count,
        .sort_by = settings->sort_by,
        .files = settings->files || partitioner == PARTITIONER_VALUE,
        .suffix = settings->suffix,
        .codec = invocation->resources.codec,
        .target = {settings->outputs.items, settings->outputs.count, settings->force,
                   invocation->resources.fsync},
        .resumable = invocation->resume_dir,
    };
    TRY(check(&job, invocation));
    interrupts_tidy_up();
    struct input *input;
    TRY(partition_open_input(invocation->engine, invocation->operands.items,
                             invocation->operands.count, invocation->records, &job, &input));
    faro_status status = FARO_OK;
    if (invocation->resources.explain)
        explain_plan(invocation, input, &job);
    else if (job.resumable)
        status = run_resumably(invocation, input, &job);
    else
        status = run_job(invocation, input, &job);
    input_close(input);
    return status;
}

const struct command partition_command = {
    .name = "partition",
    .summary = "split records into partitions by key",
    .usage = "-n N -o DIR [OPTION]... [FILE]...",
    .description = "Writes a dataset in which all records with one key are in one partition, in\n"
                   "their input order. It appears whole or not at all. Read it with faro cat.\n",
    .examples = "  faro partition -n 200 --by user_id -o out events.csv\n"
                "  faro partition -n 16 --by 1 --sort-by 1,2:n --files -o /a/out -o /b/out in.bed\n"
                "  faro partition --partitioner value --by year,month -o out sales.csv\n",
    .options = options,
    .settings_bytes = sizeof(struct settings),
    .reads_records = true,
    .explains = true,
    .resumes = true,
    .run = run,
};
