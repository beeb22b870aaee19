/* faro shuf: a random order, into one output or into shards. */
#include <inttypes.h>
#include <unistd.h>

#include "command.h"
#include "interrupt.h"
#include "jobs/output_name.h"
#include "jobs/shuf.h"
#include "resumption.h"
#include "room.h"

/* A number that may be left out. */
struct optional {
    bool given;
    uint64_t value;
};

struct shuf_settings {
    struct optional seed, count;
    uint64_t shards;
    struct text_list outputs;
    const char *suffix;
    bool force;
};

static faro_status set_seed(const struct option_spec *option, void *field, const char *text)
{
    struct optional *seed = field;
    seed->given = true;
    return option_count(option, &seed->value, text);
}

/* As in GNU shuf, the least of several counts wins. */
static faro_status set_count(const struct option_spec *option, void *field, const char *text)
{
    struct optional *count = field;
    uint64_t value;
    TRY(option_count(option, &value, text));
    if (!count->given || value < count->value)
        *count = (struct optional){true, value};
    return FARO_OK;
}

static faro_status refuse_key(const struct option_spec *option, void *field, const char *text)
{
    return fail(FARO_E_ARGUMENT,
                "shuf has no key; faro sort --by COL:R shuffles groups of equal keys");
}

#define AT(field) offsetof(struct shuf_settings, field)

static const struct option_spec shuf_options[] = {
    {"seed", 0, "N", "the same seed gives the same order, in every release (default: random)",
     set_seed, AT(seed)},
    {"head-count", 'n', "COUNT", "write only the first COUNT records of that order", set_count,
     AT(count)},
    {"output", 'o', "PATH",
     "the file to write, which may be an input; with --shards, a new or empty directory, repeated "
     "to spread them over disks",
     option_texts, AT(outputs)},
    {"shards", 0, "N", "cut the result into N files of equal counts: part-00000 ...", option_count,
     AT(shards), 1, PARTITIONS_MAX},
    {"suffix", 0, "SUFFIX",
     "of the shards' names; .gz, .zst, .xz, .bz2 and .lz4 compress (default: the format's)",
     option_text, AT(suffix)},
    {"force", 0, NULL, "let the shards replace a dataset", option_flag, AT(force)},
    {"by", 0, "COL",
     "refused, as shuf has no key; faro sort --by COL:R shuffles groups of equal keys", refuse_key},
    {0},
};

static faro_status check_combination(const struct invocation *invocation)
{
    const struct shuf_settings *settings = invocation->settings;
    if (settings->shards && !settings->outputs.count)
        return fail(FARO_E_ARGUMENT, "--shards needs -o DIR");
    if (!settings->shards && (settings->suffix || settings->force || settings->outputs.count > 1))
        return fail(FARO_E_ARGUMENT, "--suffix, --force and a second -o need --shards");
    if (settings->shards)
        return output_check_name(settings->suffix);
    return settings->outputs.count ? output_check_name(settings->outputs.items[0]) : FARO_OK;
}

static uint64_t held_bytes(const struct shuf_job *job)
{
    const struct input *input = job->input;
    if (job->count != SHUF_ALL && job->count < input->size_bytes / MAX(4 * input->first.size, 1))
        return 4 * input->first.size * job->count; /* a few records are kept for each */
    return input->size_bytes;
}

static void explain_shuf(const struct invocation *invocation, const struct shuf_job *job)
{
    const struct input *input = job->input;
    explain("strategy", "sort by a hash of each record's number%s",
            job->count == SHUF_ALL ? "" : ", dropping what cannot be in the result");
    explain("shuffle", "yes");
    explain("format", "%s", format_name(&input->format).text);
    explain_resources(invocation, input->size_bytes, held_bytes(job));
}

static void note_optional(struct packer *noted, const char *name, struct optional number)
{
    if (number.given)
        identity_note(noted, name, "%" PRIu64, number.value);
    else
        identity_note(noted, name, "%s", "");
}

static const char *suffix_of(const struct shuf_settings *settings, const struct input *input)
{
    return settings->suffix ?: format_extension(&input->format);
}

static faro_status open_resume(const struct invocation *invocation, struct shuf_job *job)
{
    const struct shuf_settings *settings = invocation->settings;
    struct packer noted = resumption_settings(invocation, "shuf");
    note_optional(&noted, "--seed", settings->seed);
    note_optional(&noted, "-n", settings->count);
    note_optional(&noted, "--shards", (struct optional){settings->shards, settings->shards});
    identity_note(&noted, "--suffix", "%s",
                  settings->shards ? suffix_of(settings, job->input) : "");
    const char *output = settings->outputs.count ? settings->outputs.items[0] : NULL;
    if (settings->shards)
        return resumption_open_dataset(invocation, job->input, &noted, output, &job->seed,
                                       &job->resume);
    return resumption_open(invocation, job->input, &noted, output, &job->seed, &job->resume);
}

static faro_status check_room(const struct invocation *invocation, const struct shuf_job *job)
{
    const struct shuf_settings *settings = invocation->settings;
    const struct text_list *outputs = &settings->outputs;
    const char *name = outputs->count ? outputs->items[0] : NULL;
    return room_check(invocation, &(struct demand){
                                      .held_bytes = held_bytes(job),
                                      .whole = job->count == SHUF_ALL ? job->input : NULL,
                                      .outputs = outputs->items,
                                      .output_count = outputs->count,
                                      .compressed = name_is_compressed(
                                          settings->shards ? settings->suffix : name),
                                      .resume = job->resume,
                                  });
}

static faro_status run_job(const struct invocation *invocation, const struct shuf_job *job)
{
    const struct shuf_settings *settings = invocation->settings;
    const struct text_list *outputs = &settings->outputs;
    stats_note(&invocation->engine->stats, "seed", "%" PRIu64, job->seed);
    if (invocation->resources.explain) {
        explain_shuf(invocation, job);
        return FARO_OK;
    }
    if (!resume_is_finished(job->resume))
        TRY(check_room(invocation, job));
    if (settings->shards) {
        struct shuf_shards shards = {
            .target = {outputs->items, outputs->count, settings->force, invocation->resources.fsync,
                       resume_announcer(job->resume)},
            .count = settings->shards,
            .suffix = suffix_of(settings, job->input),
        };
        interrupts_tidy_up();
        if (resume_is_finished(job->resume))
            return resumption_tidy_dataset(invocation, shards.target);
        return shuf_to_shards(job, &shards);
    }
    if (resume_is_finished(job->resume))
        return FARO_OK;

    struct output_options options = {
        .path = outputs->count ? outputs->items[0] : NULL,
        .sync = invocation->resources.fsync,
        .inputs = {job->input},
        .expected_bytes = job->count == SHUF_ALL ? job->input->size_bytes : 0,
        .announcer = resume_announcer(job->resume),
    };
    struct output *output;
    TRY(output_open(invocation->engine, &options, &output));
    faro_status status = shuf_to_output(job, output);
    output_close(output);
    return status;
}

static faro_status run_shuf(struct invocation *invocation)
{
    const struct shuf_settings *settings = invocation->settings;
    TRY(check_combination(invocation));
    struct shuf_job job = {
        .seed = settings->seed.value,
        .count = settings->count.given ? settings->count.value : SHUF_ALL,
    };
    if (!settings->seed.given && getentropy(&job.seed, sizeof job.seed) != 0)
        return fail_errno("cannot get a random seed");

    invocation->records.output = settings->shards          ? settings->suffix
                                 : settings->outputs.count ? settings->outputs.items[0]
                                                           : NULL;
    TRY(input_open(invocation->engine, invocation->operands.items, invocation->operands.count,
                   &invocation->records, &job.input));
    faro_status status = resumption_is_wanted(invocation) ? open_resume(invocation, &job) : FARO_OK;
    status = resume_close(job.resume, status ?: run_job(invocation, &job));
    input_close(job.input);
    return status;
}

const struct command shuf_command = {
    .name = "shuf",
    .summary = "put records in a random order, or sample them",
    .usage = "[OPTION]... [FILE]...",
    .description =
        "Writes the records of all FILEs in a uniformly random order. It depends only on\n"
        "the seed and each record's number, so files with equally many records stay\n"
        "aligned when each is shuffled with the same seed.\n",
    .examples = "  faro shuf --seed 7 --shards 64 -o train crawl-*.jsonl.zst\n"
                "  faro shuf --seed 7 -o mixed.en corpus.en\n"
                "  faro shuf --seed 7 -o mixed.de corpus.de\n"
                "  faro shuf -n 1000 orders.csv\n",
    .options = shuf_options,
    .settings_bytes = sizeof(struct shuf_settings),
    .reads_records = true,
    .explains = true,
    .resumes = true,
    .run = run_shuf,
};
