#include "jobs/request.h"
#include "ops/shuf/shuf.h"

static faro_status set_seed(const struct option_spec *option, void *field, const char *text)
{
    struct job_request *request = field;
    request->seed_given = true;
    return option_count(option, &request->operation.seed, text);
}

/* As in GNU shuf, the least of several counts wins. */
static faro_status set_count(const struct option_spec *option, void *field, const char *text)
{
    struct sink_options *output = field;
    uint64_t count;
    TRY(option_count(option, &count, text));
    output->limit = output->limited ? MIN(count, output->limit) : count;
    output->limited = true;
    return FARO_OK;
}

static faro_status refuse_key(const struct option_spec *option, void *field, const char *text)
{
    return fail(FARO_E_ARGUMENT,
                "shuf has no key; faro sort {by COL:R} shuffles groups of equal keys");
}

static const struct option_spec options[] = {
    {"seed", 0, "N", "the same seed gives the same order, in every release (default: random)",
     set_seed},
    {"head-count", 'n', "COUNT", "write only the first COUNT records of that order", set_count,
     REQUEST(operation.output)},
    {"output", 'o', "PATH",
     "the file to write, which may be an input; with --shards, a new or empty directory, repeated "
     "to spread them over disks",
     option_texts, REQUEST(operation.output.paths), .incidental = true},
    {"shards", 0, "N", "cut the result into N files of equal counts: part-00000 ...", option_count,
     REQUEST(operation.output.shards), 1, PARTITIONS_MAX},
    {"suffix", 0, "SUFFIX",
     "of the shards' names; .gz, .zst, .xz, .bz2 and .lz4 compress (default: the format's)",
     option_text, REQUEST(operation.output.suffix)},
    {"force", 0, NULL, "let the shards replace a dataset", option_flag,
     REQUEST(operation.output.force), .incidental = true},
    {"by", 0, "COL",
     "refused, as shuf has no key; faro sort --by COL:R shuffles groups of equal keys", refuse_key},
    {0},
};

static faro_status configure(struct job_request *request)
{
    const struct sink_options *output = &request->operation.output;
    if (output->shards && !output->paths.count)
        return fail(FARO_E_ARGUMENT, "{shards} needs {output DIR}");
    if (!output->shards && (output->suffix || output->force || output->paths.count > 1))
        return fail(FARO_E_ARGUMENT, "{suffix}, {force} and a second {output} need {shards}");
    return FARO_OK;
}

const struct job_type shuf_job = {
    "shuf", sizeof(struct job_request), 0, options, &shuf_operator, configure, .resumes = true};
