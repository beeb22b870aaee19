/* faro sort: GNU sort's command line, and --by for records with a format. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "codec/checksum.h"
#include "command.h"
#include "io/file.h"
#include "jobs/output_name.h"
#include "jobs/sort/sort.h"
#include "locale_hint.h"
#include "name_list.h"
#include "resumption.h"
#include "room.h"
#include "sort_options.h"

#define EXIT_DISORDER 1
#define EXIT_BAD_WORD 1
#define RANDOM_SOURCE_BYTES 16 /* as many as GNU sort needs */

static faro_status check_combination(const struct invocation *invocation,
                                     const struct text_list *operands)
{
    const struct sort_settings *settings = invocation->settings;
    if (settings->key_count && invocation->records.by)
        return fail(FARO_E_ARGUMENT, "-k and --by both name the key; use one of them");
    if (settings->check && operands->count > 1)
        return fail(FARO_E_ARGUMENT, "extra operand '%s': -c checks one file", operands->items[1]);
    if (settings->check && settings->output)
        return fail(FARO_E_ARGUMENT, "options '-co' are incompatible");
    if (invocation->resume_dir && (settings->check || settings->merge))
        return fail(FARO_E_ARGUMENT, "-c and -m make no runs to resume from; drop --resume");
    return output_check_name(settings->output);
}

static bool may_sort_randomly(const struct invocation *invocation)
{
    const struct sort_settings *settings = invocation->settings;
    unsigned flags = settings->key_count ? 0 : settings->flags;
    for (size_t i = 0; i < settings->key_count; i++)
        flags |= settings->keys[i].flags ? settings->keys[i].flags : settings->flags;
    return (flags & KEY_RANDOM) || (invocation->records.by && strchr(invocation->records.by, 'R'));
}

static faro_status read_salt(const char *path, uint64_t *salt)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("--random-source: cannot open %s", path);
    uint8_t bytes[RANDOM_SOURCE_BYTES];
    size_t done;
    faro_status status = file_read(fd, path, bytes, sizeof bytes, FILE_CURSOR, &done);
    close(fd);
    TRY(status);
    if (done < sizeof bytes)
        return fail(FARO_E_ARGUMENT, "--random-source: %s has under %zu bytes", path, sizeof bytes);
    *salt = checksum_xxh3(bytes, sizeof bytes);
    return FARO_OK;
}

static faro_status choose_salt(const struct invocation *invocation, uint64_t *salt)
{
    const struct sort_settings *settings = invocation->settings;
    if (!may_sort_randomly(invocation))
        return FARO_OK;
    if (settings->random_source)
        return read_salt(settings->random_source, salt);
    return getentropy(salt, sizeof *salt) ? fail_errno("cannot get a random seed") : FARO_OK;
}

static void note_key(struct packer *noted, const struct gnu_key *key)
{
    char letters[12], end[48] = "";
    key_flags_spell(key->flags & ~KEY_BLANKS_START & ~KEY_BLANKS_END, letters);
    if (key->end_field != SIZE_MAX)
        snprintf(end, sizeof end, ",%zu.%zu", key->end_field + 1, key->end_char);
    identity_note(noted, "-k", "%zu.%zu%s%s%s%s", key->start_field + 1, key->start_char + 1,
                  key->flags & KEY_BLANKS_START ? "b" : "", end,
                  key->flags & KEY_BLANKS_END ? "b" : "", letters);
}

static faro_status open_resume(const struct invocation *invocation, struct sort_job *job,
                               uint64_t *salt)
{
    const struct sort_settings *settings = invocation->settings;
    struct packer noted = resumption_settings(invocation, "sort");
    char letters[12];
    key_flags_spell(settings->flags, letters);
    identity_note(&noted, "the ordering", "%s", letters);
    identity_note(&noted, "the number of -k options", "%zu", settings->key_count);
    for (size_t i = 0; i < settings->key_count; i++)
        note_key(&noted, &settings->keys[i]);
    identity_note(&noted, "-s", "%s", settings->stable ? "on" : "off");
    identity_note(&noted, "-u", "%s", settings->unique ? "on" : "off");
    identity_note(&noted, "the hash of --random-source", "%.0" PRIx64,
                  settings->random_source ? *salt : 0);
    return resumption_open(invocation, job->input, &noted, settings->output, salt, &job->resume);
}

/* -k and the ordering letters mean what they do in GNU sort, under a header too. */
static faro_status open_key(const struct invocation *invocation, const struct input *input,
                            uint64_t salt, struct key_spec **key)
{
    const struct sort_settings *settings = invocation->settings;
    const struct input_options *records = &invocation->records;
    const struct format *format = &input->format;

    bool is_gnu = records->raw || settings->key_count || (settings->flags & ~KEY_REVERSE);
    if (records->by || !is_gnu) {
        struct key_options options = {.by = records->by,
                                      .header = input->header,
                                      .input_is_empty = input->is_empty,
                                      .flags = settings->flags,
                                      .salt = salt};
        return key_spec_open(format, &options, key);
    }
    if (!format_is_text(format))
        return fail(FARO_E_ARGUMENT, "-k and GNU's orderings are for text; use --by OFFSET+LENGTH");
    int usual_separator = format->kind == FORMAT_CSV ? format->separator : GNU_BLANKS;
    struct gnu_options options = {
        .keys = settings->keys,
        .key_count = settings->key_count,
        .flags = settings->flags,
        .separator = records->separator_given ? records->separator : usual_separator,
        .stable = settings->stable || settings->unique,
        .salt = salt,
    };
    return key_spec_open_gnu(format, &options, key);
}

static void hint_at_format(const char *path)
{
    struct format format;
    if (format_from_path(path, &format) && format.kind == FORMAT_CSV && isatty(STDERR_FILENO))
        warn_user("sorting %s line by line, as GNU sort does; --format %s or --by would keep its "
                  "records and header in place",
                  path, format_name(&format).text);
}

static void explain_sort(const struct invocation *invocation, const struct sort_job *job)
{
    const struct sort_settings *settings = invocation->settings;
    bool streams = settings->check || settings->merge;
    explain("strategy", "%s",
            settings->check   ? "compare each record with the one before"
            : settings->merge ? "merge the inputs as they are read"
                              : "sort batches into runs, then merge them by key range");
    explain("shuffle", "%s", streams ? "no" : "yes");
    explain("format", "%s", format_name(&job->input->format).text);
    explain_resources(invocation, job->input->size_bytes, streams ? 0 : job->input->size_bytes);
}

static faro_status run_check(struct invocation *invocation, const struct sort_job *job)
{
    const struct sort_settings *settings = invocation->settings;
    bool disorder;
    TRY(sort_check(job, &disorder));
    if (disorder && settings->check == CHECK_DIAGNOSE)
        warn_user("%s", message_get());
    invocation->exit_status = disorder ? EXIT_DISORDER : 0;
    return FARO_OK;
}

/* A merge would read what it has just written there. A sort has read all before it writes. */
static bool writes_into_input(const struct sort_settings *settings, const struct input *input)
{
    struct stat file;
    return !settings->output && !fstat(STDOUT_FILENO, &file) && S_ISREG(file.st_mode) &&
           file.st_size && input_reads(input, &file);
}

static faro_status check_room(const struct invocation *invocation, const struct sort_job *job)
{
    const struct sort_settings *settings = invocation->settings;
    return room_check(invocation, &(struct demand){
                                      .held_bytes = settings->merge ? 0 : job->input->size_bytes,
                                      .whole = job->unique ? NULL : job->input,
                                      .outputs = &settings->output,
                                      .output_count = settings->output != NULL,
                                      .compressed = name_is_compressed(settings->output),
                                      .resume = job->resume,
                                  });
}

static faro_status run_job(struct invocation *invocation, const struct sort_job *job)
{
    const struct sort_settings *settings = invocation->settings;
    if (invocation->resources.explain) {
        explain_sort(invocation, job);
        return FARO_OK;
    }
    if (settings->check)
        return run_check(invocation, job);
    if (resume_is_finished(job->resume))
        return FARO_OK;
    TRY(check_room(invocation, job));
    hint_at_locale(settings, job->key);

    struct output_options options = {
        .path = settings->output,
        .sync = invocation->resources.fsync,
        .inputs = {job->input},
        .expected_bytes = job->input->size_bytes,
        .announcer = resume_announcer(job->resume),
    };
    struct output *output;
    TRY(output_open(invocation->engine, &options, &output));
    bool merges =
        settings->merge && !job->input->is_screened && !writes_into_input(settings, job->input);
    faro_status status = merges ? sort_merge(job, output) : sort_records(job, output);
    output_close(output);
    return status;
}

static faro_status sort_operands(struct invocation *invocation, const struct text_list *operands)
{
    const struct sort_settings *settings = invocation->settings;
    struct input_options *records = &invocation->records;
    TRY(check_combination(invocation, operands));
    records->raw = !input_options_describe_records(records);
    records->output = settings->output;
    records->sequential = settings->check != CHECK_NONE;
    if (records->raw)
        hint_at_format(operands->items[0]);

    struct input *input;
    TRY(input_open(invocation->engine, operands->items, operands->count, records, &input));
    struct key_spec *key = NULL;
    struct sort_job job = {input, input->paths, NULL, settings->unique, records->raw};
    uint64_t salt = 0;
    faro_status status = choose_salt(invocation, &salt);
    if (status == FARO_OK && resumption_is_wanted(invocation))
        status = open_resume(invocation, &job, &salt);
    status = status ?: open_key(invocation, input, salt, &key);
    job.key = key;
    status = resume_close(job.resume, status ?: run_job(invocation, &job));
    key_spec_close(key);
    input_close(input);
    return status;
}

static faro_status run_sort(struct invocation *invocation)
{
    const struct sort_settings *settings = invocation->settings;
    if (settings->bad_word.status) {
        invocation->exit_status = EXIT_BAD_WORD;
        return failure_raise(&settings->bad_word);
    }
    if (!settings->files0_from)
        return sort_operands(invocation, &invocation->operands);
    if (invocation->operands_given)
        return fail(FARO_E_ARGUMENT, "extra operand '%s': --files0-from names all the inputs",
                    invocation->operands.items[0]);
    struct name_list list = {0};
    faro_status status = name_list_read(&list, &invocation->engine->budget, settings->files0_from);
    if (status == FARO_OK)
        status = sort_operands(invocation, &list.names);
    name_list_free(&list);
    return status;
}

const struct command sort_command = {
    .name = "sort",
    .summary = "sort, merge or check files, with GNU sort's options",
    .usage = "[OPTION]... [FILE]...",
    .description = "Writes the records of all FILEs in order. This is GNU sort under LC_ALL=C,\n"
                   "unless a record option such as --by, --format or --header is given. --by is\n"
                   "stable, and knows about CSV's quotes and JSON's paths.\n",
    .examples = "  faro sort -k1,1 -k2,2n -S 4G -o sorted.bed reads.bed\n"
                "  faro sort --by country,amount:nr orders.csv\n"
                "  faro sort --comment '#' --by 1:V,2:n -o sorted.vcf.gz calls.vcf.gz\n"
                "  faro sort -mu day-*.txt\n",
    .options = sort_options,
    .settings_bytes = sizeof(struct sort_settings),
    .reads_records = true,
    .explains = true,
    .resumes = true,
    .claim = sort_claim_obsolete_key,
    .favoured = sort_favoured_options,
    .run = run_sort,
    .free_settings = sort_settings_free,
};
