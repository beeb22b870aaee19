#include "jobs/sort_job.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "codec/checksum.h"
#include "io/file.h"

#define RANDOM_SOURCE_BYTES 16 /* as many as GNU sort needs */

struct word {
    const char *name; /* NULL ends a list */
    int value;
};

/* A word may be abbreviated, as long as that is not ambiguous. */
static faro_status match_word(struct sort_request *request, const struct word *words,
                              const char *text, int *matched)
{
    int value = 0;
    bool ambiguous = false;
    for (const struct word *word = words; word->name; word++) {
        if (strncmp(word->name, text, strlen(text)) != 0)
            continue;
        ambiguous |= value && value != word->value;
        value = word->value;
    }
    *matched = value;
    if (value && !ambiguous)
        return FARO_OK;
    request->met_bad_word = true;
    char list[128], *end = list;
    for (const struct word *word = words; word->name; word++)
        end = stpcpy(stpcpy(end, word == words ? "" : "|"), word->name);
    return fail(FARO_E_ARGUMENT, "'%s' is %s; use one of %s", text,
                ambiguous ? "ambiguous" : "unknown", list);
}

static faro_status set_letter(const struct option_spec *option, void *field, const char *text)
{
    *(unsigned *)field |= key_flags_of_letter(option->letter);
    return FARO_OK;
}

static faro_status set_ordering(const struct option_spec *option, void *field, const char *text)
{
    static const struct word words[] = {
        {"general-numeric", KEY_GENERAL},
        {"human-numeric", KEY_HUMAN},
        {"month", KEY_MONTH},
        {"numeric", KEY_NUMERIC},
        {"random", KEY_RANDOM},
        {"version", KEY_VERSION},
        {0},
    };
    int flag;
    TRY(match_word(field, words, text, &flag));
    ((struct sort_request *)field)->sort.flags |= flag;
    return FARO_OK;
}

static faro_status set_check(const struct option_spec *option, void *field, const char *text)
{
    static const struct word words[] = {
        {"diagnose-first", CHECK_DIAGNOSE}, {"quiet", CHECK_QUIET}, {"silent", CHECK_QUIET}, {0}};
    struct sort *sort = &((struct sort_request *)field)->sort;
    int wanted = (int)option->low;
    if (text)
        TRY(match_word(field, words, text, &wanted));
    if (sort->check && (int)sort->check != wanted)
        return fail(FARO_E_ARGUMENT, "a check cannot be both quiet and not");
    sort->check = wanted;
    return FARO_OK;
}

static faro_status append_key(struct sort *sort, const struct gnu_key *key)
{
    struct gnu_key *keys = reallocarray(sort->keys, sort->key_count + 1, sizeof *keys);
    if (!keys)
        return fail_memory();
    keys[sort->key_count++] = *key;
    sort->keys = keys;
    return FARO_OK;
}

static faro_status add_key(const struct option_spec *option, void *field, const char *text)
{
    struct gnu_key key;
    TRY(gnu_key_parse(text, &key));
    return append_key(field, &key);
}

static faro_status add_obsolete_key(const struct option_spec *option, void *field, const char *text)
{
    char *start = strdup(text), *end = start;
    if (!start)
        return fail_memory();
    strsep(&end, "\n");
    struct gnu_key key;
    faro_status status = gnu_key_parse_obsolete(start, end, &key);
    free(start);
    return status ?: append_key(field, &key);
}

/* Named "key", so that --resume compares it between attempts as it does -k. */
const struct option_spec sort_obsolete_key_option = {
    "key", 0, "+POS", NULL, add_obsolete_key, offsetof(struct sort_request, sort)};

/* GNU's bounds: two inputs at least, and no more than there are descriptors for. */
static faro_status check_batch_size(const struct option_spec *option, void *field, const char *text)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t unused;
    return option_count(&(struct option_spec){.low = 2, .high = limit.rlim_cur - 3}, &unused, text);
}

static faro_status set_limit(const struct option_spec *option, void *field, const char *text)
{
    struct sink_options *output = field;
    output->limited = true;
    return option_count(option, &output->limit, text);
}

static faro_status refuse_debug(const struct option_spec *option, void *field, const char *text)
{
    return fail(FARO_E_ARGUMENT, "not supported; GNU sort --debug shows the same keys");
}

#define AT(field) offsetof(struct sort_request, sort.field)

static const struct option_spec options[] = {
    {"ignore-leading-blanks", 'b', NULL, "skip the blanks before a key", set_letter, AT(flags)},
    {"dictionary-order", 'd', NULL, "compare only blanks, letters and digits", set_letter,
     AT(flags)},
    {"ignore-case", 'f', NULL, "treat lower case as upper case", set_letter, AT(flags)},
    {"general-numeric-sort", 'g', NULL, "by floating-point value, like 1e-3", set_letter,
     AT(flags)},
    {"human-numeric-sort", 'h', NULL, "by sizes like 2K and 1G", set_letter, AT(flags)},
    {"ignore-nonprinting", 'i', NULL, "compare only printable characters", set_letter, AT(flags)},
    {"month-sort", 'M', NULL, "by month: unknown, JAN ... DEC", set_letter, AT(flags)},
    {"numeric-sort", 'n', NULL, "by decimal value", set_letter, AT(flags)},
    {"random-sort", 'R', NULL, "by a random hash, so equal keys stay together (see faro shuf)",
     set_letter, AT(flags)},
    {"reverse", 'r', NULL, "descending", set_letter, AT(flags)},
    {"version-sort", 'V', NULL, "by version: numbers inside text compare by value", set_letter,
     AT(flags)},
    {"sort", 0, "WORD", "general-numeric, human-numeric, month, numeric, random or version",
     set_ordering},
    {"key", 'k', "POS[,POS]",
     "sort by the text from the first POS to the second, or to the end of the line; POS is "
     "FIELD[.CHAR], from 1, and any of the letters above",
     add_key, offsetof(struct sort_request, sort)},
    {"stable", 's', NULL,
     "keep records with equal keys in input order, instead of comparing their whole lines",
     option_flag, AT(stable)},
    {"unique", 'u', NULL, "keep each key's first record; with -c, check for repeats too",
     option_flag, AT(unique)},
    {"check", 'c', "[quiet]",
     "only check the order; exit 1 at the first record that is out of order", set_check,
     .low = CHECK_DIAGNOSE},
    {NULL, 'C', NULL, "like -c, without the message", set_check, .low = CHECK_QUIET},
    {"merge", 'm', NULL, "merge files that are sorted already", option_flag, AT(merge)},
    {"limit", 0, "N", "write only the first N records of the result", set_limit,
     REQUEST(operation.output)},

    {"random-source", 0, "FILE", "seed -R from FILE", option_sole_text,
     offsetof(struct sort_request, random_source), .incidental = true},
    {"batch-size", 0, "N",
     "ignored, for compatibility with GNU sort; the memory decides how many runs are merged at "
     "once",
     check_batch_size, .incidental = true},
    {"compress-program", 0, "PROG",
     "ignored, for compatibility with GNU sort; use --codec to compress scratch files",
     option_sole_text, offsetof(struct sort_request, compress_program), .incidental = true},
    {"debug", 0, NULL, NULL, refuse_debug},
    {0},
};

static bool may_sort_randomly(const struct sort *sort)
{
    unsigned flags = sort->key_count ? 0 : sort->flags;
    for (size_t i = 0; i < sort->key_count; i++)
        flags |= sort->keys[i].flags ? sort->keys[i].flags : sort->flags;
    return (flags & KEY_RANDOM) || (sort->by && strchr(sort->by, 'R'));
}

static faro_status read_salt(const char *path, uint64_t *salt)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno("{random-source}: cannot open %s", path);
    uint8_t bytes[RANDOM_SOURCE_BYTES];
    size_t done;
    faro_status status = file_read(fd, path, bytes, sizeof bytes, FILE_CURSOR, &done);
    close(fd);
    TRY(status);
    if (done < sizeof bytes)
        return fail(FARO_E_ARGUMENT, "{random-source}: %s has under %zu bytes", path, sizeof bytes);
    *salt = checksum_xxh3(bytes, sizeof bytes);
    return FARO_OK;
}

static faro_status configure(struct job_request *request)
{
    struct sort_request *own = (struct sort_request *)request;
    struct sort *sort = &own->sort;
    struct input_options *reading = request->reading;
    if (sort->key_count && reading->by)
        return fail(FARO_E_ARGUMENT, "{key} and {by} both name the key; use one of them");
    if (sort->check && request->operands->count > 1)
        return fail(FARO_E_ARGUMENT, "extra operand: a check takes one file");
    if (sort->check && request->operation.output.paths.count)
        return fail(FARO_E_ARGUMENT, "{check} and {output} are incompatible");
    if (sort->check && request->operation.output.limited)
        return fail(FARO_E_ARGUMENT, "{check} and {limit} are incompatible");
    if (sort->unique && request->operation.output.shards)
        return fail(FARO_E_ARGUMENT, "{unique} cannot count its records beforehand; use "
                                     "{shard-records} or {shard-size} in place of {shards}");
    if (request->resume_dir && (sort->check || sort->merge))
        return fail(FARO_E_ARGUMENT,
                    "{check} and {merge} make no runs to resume from; drop {resume}");

    sort->by = reading->by;
    sort->separator = reading->separator_given ? reading->separator : GNU_BLANKS;
    sort->raw = reading->raw = !input_options_describe_records(reading);
    reading->sequential = sort->check != CHECK_NONE || sort->merge;
    request->seed_given = own->random_source && may_sort_randomly(sort);
    return request->seed_given ? read_salt(own->random_source, &request->operation.seed) : FARO_OK;
}

const struct job_type sort_job = {
    .name = "sort",
    JOB_REQUEST(struct sort_request, sort),
    .options = options,
    .methods = &sort_operator,
    .configure = configure,
    .resumes = true,
    .writes_shards = true,
    .counts_records = true,
};
