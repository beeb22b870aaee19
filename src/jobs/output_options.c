#include "jobs/output_options.h"

#include <inttypes.h>

#include "base/option_names.h"

#define AT(field) REQUEST(operation.output.field)

const struct option_spec level_options[] = {
    {"level", 0, "N", "the output's compression level, from 1 (default: a fast one)", option_count,
     AT(level), 1, .incidental = true},
    {0},
};

faro_status option_shard_size(const struct option_spec *option, void *field, const char *text)
{
    TRY(option_size(option, field, text));
    /* A share of the memory would cut differently on each machine. */
    if (!*(uint64_t *)field || strchr(text, '%'))
        return fail(FARO_E_ARGUMENT, "'%s' is not a shard's size; write it like 256M", text);
    return FARO_OK;
}

/* The first row is only for types that know how many records they will write. */
static const struct option_spec shard_options[] = {
    {"shards", 0, "N",
     "write the result as N files (shards) with equal numbers of records: part-00000 ...",
     option_count, AT(shards), 1, PARTITIONS_MAX},
    {"shard-size", 0, "SIZE", "write the result as shards of at most SIZE, before compression",
     option_shard_size, AT(shard_bytes)},
    {"shard-records", 0, "N", "write the result as shards of at most N records", option_count,
     AT(shard_records), 1},
    {"output", 'o', "PATH",
     "the file to write, which may be an input; a name ending in .gz, .zst, .xz, .bz2 or .lz4 is "
     "compressed. For shards, a new or empty directory; repeat it to spread them over disks",
     option_texts, AT(paths), .incidental = true},
    {"suffix", 0, "SUFFIX",
     "the shards' file name extension; .gz, .zst, .xz, .bz2 and .lz4 compress them (default: the "
     "format's)",
     option_text, AT(suffix)},
    {"force", 0, NULL, "let the shards replace a dataset that is already in the directory",
     option_flag, AT(force), .incidental = true},
    {0},
};

const struct option_spec *shard_options_of(const struct job_type *type)
{
    if (!type->writes_shards)
        return NULL;
    return type->counts_records ? shard_options : shard_options + 1;
}

static faro_status check_one_file(const struct job_type *type, struct sink_options *output)
{
    struct text_list *paths = &output->paths;
    /* As in GNU sort, the same file may be named again. */
    while (paths->count > 1 && strcmp(paths->items[paths->count - 1], *paths->items) == 0)
        paths->count--;
    if (output->suffix || output->force || paths->count > 1)
        return fail(
            FARO_E_ARGUMENT,
            "{suffix}, {force} and a second {output} need %s{shard-size} or {shard-records}",
            spell_options(type->counts_records ? "{shards}, " : "").text);
    return FARO_OK;
}

static faro_status check_shards(struct sink_options *output)
{
    const char *option = output->split_count   ? "{split}"
                         : output->shards      ? "{shards}"
                         : output->shard_bytes ? "{shard-size}"
                                               : "{shard-records}";
    if (!output->paths.count || strcmp(*output->paths.items, "-") == 0)
        return fail(FARO_E_ARGUMENT, "%s needs {output DIR}", spell_options(option).text);
    if (output->shards && sink_limits_shards(output))
        return fail(FARO_E_ARGUMENT, "{shards} sets the shards' sizes already; drop it, or drop "
                                     "{shard-size} and {shard-records}");
    if (output->split_count && output->paths.count > 1)
        return fail(FARO_E_ARGUMENT, "{split} writes to one directory; give one {output}");
    output->is_dataset = true;
    return FARO_OK;
}

const char *output_name_of(const struct sink_options *output)
{
    return output->is_dataset ? output->suffix : output->paths.count ? *output->paths.items : NULL;
}

static enum codec codec_of(const struct sink_options *output)
{
    return segment_codec(output->schema.codec) ?: codec_of_name(output_name_of(output) ?: "", NULL);
}

static faro_status refuse_level(const struct sink_options *output)
{
    if (!output->is_dataset)
        return fail(FARO_E_ARGUMENT, "{level} is for compressed output; give {output} a name that "
                                     "ends in .gz, .zst, .xz, .bz2 or .lz4");
    if (output->schema.layout == LAYOUT_MAPS && !output->suffix)
        return fail(FARO_E_ARGUMENT, "{level} is for compressed output; add {codec zstd}");
    return fail(FARO_E_ARGUMENT,
                "{level} is for compressed output; end {suffix} with .gz, .zst, .xz, .bz2 or .lz4");
}

/* Parquet has codecs of its own. Without a name, only the input tells whether it is written. */
static bool may_be_parquet(const char *name)
{
    struct format format;
    return !name || (format_from_path(name, &format) && format.kind == FORMAT_TYPED);
}

static faro_status check_level(struct job *job, const struct sink_options *output)
{
    enum codec codec = codec_of(output);
    unsigned most = encoder_level_max(codec);
    if (codec == CODEC_NONE)
        return may_be_parquet(output_name_of(output)) ? FARO_OK : refuse_level(output);
    if (!most)
        return fail(FARO_E_ARGUMENT,
                    "{codec lz4} has no levels; use {codec zstd}, or drop {level}");
    if (output->level > most)
        return fail(FARO_E_ARGUMENT,
                    "{level %" PRIu64 "} is beyond the output's codec; the highest is {level %u}",
                    output->level, most);

    /* Encoders may take up to two thirds of the memory. The operator gets the rest. */
    size_t encoder_bytes = encoder_memory_bytes(codec, output->level);
    job->workers = CLAMP(job->work_bytes / 3 * 2 / encoder_bytes, 1, job->workers);
    if (segment_codec(output->schema.codec)) /* a sink of files does this itself */
        job_set_aside(job, job->workers * encoder_bytes);
    return FARO_OK;
}

faro_status output_require_dirs(const struct sink_options *output, const char *what)
{
    if (!output->paths.count)
        return fail(FARO_E_ARGUMENT, "name a directory for the %s with {output}", what);
    for (size_t i = 0; i < output->paths.count; i++)
        if (strcmp(output->paths.items[i], "-") == 0)
            return fail(FARO_E_ARGUMENT,
                        "the %s cannot go to standard output; name a directory with {output}",
                        what);
    return FARO_OK;
}

faro_status output_options_check(const struct job_type *type, struct operation *operation)
{
    struct sink_options *output = &operation->output;
    if (type->writes_shards)
        TRY(sink_has_shards(output) ? check_shards(output) : check_one_file(type, output));
    return output->level ? check_level(operation->job, output) : FARO_OK;
}

faro_status output_options_check_plan(const struct sink_options *output)
{
    bool is_plain = codec_of(output) == CODEC_NONE && output->schema.format.kind != FORMAT_TYPED;
    return output->level && is_plain ? refuse_level(output) : FARO_OK;
}
