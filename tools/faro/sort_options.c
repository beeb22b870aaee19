#include "sort_options.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/resource.h>

struct word {
    const char *name; /* NULL ends a list */
    int value;
};

/* A word may be cut short, as long as that leaves one meaning. Gives 0 for a bad one. */
static int match_word(struct sort_settings *settings, const struct option_spec *option,
                      const struct word *words, const char *text)
{
    int value = 0;
    bool ambiguous = false;
    for (const struct word *word = words; word->name; word++) {
        if (strncmp(word->name, text, strlen(text)) != 0)
            continue;
        ambiguous |= value && value != word->value;
        value = word->value;
    }
    if (value && !ambiguous)
        return value;
    failure_keep(&settings->bad_word,
                 fail(FARO_E_ARGUMENT, "--%s: '%s' is %s; 'faro sort --help' lists the words",
                      option->name, text, ambiguous ? "ambiguous" : "unknown"));
    return 0;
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
    struct sort_settings *settings = field;
    settings->flags |= match_word(settings, option, words, text);
    return FARO_OK;
}

static faro_status set_check(const struct option_spec *option, void *field, const char *text)
{
    static const struct word words[] = {
        {"diagnose-first", CHECK_DIAGNOSE}, {"quiet", CHECK_QUIET}, {"silent", CHECK_QUIET}, {0}};
    struct sort_settings *settings = field;
    enum sort_check wanted = text ? match_word(settings, option, words, text) : (int)option->low;
    if (settings->check && wanted && settings->check != wanted)
        return fail(FARO_E_ARGUMENT, "options '-cC' are incompatible");
    settings->check = wanted;
    return FARO_OK;
}

static faro_status append_key(struct sort_settings *settings, const struct gnu_key *key)
{
    struct gnu_key *keys = reallocarray(settings->keys, settings->key_count + 1, sizeof *keys);
    if (!keys)
        return fail_memory();
    keys[settings->key_count++] = *key;
    settings->keys = keys;
    return FARO_OK;
}

static faro_status add_key(const struct option_spec *option, void *field, const char *text)
{
    struct gnu_key key;
    TRY(gnu_key_parse(text, &key));
    return append_key(field, &key);
}

faro_status sort_claim_obsolete_key(void *settings, char *const *arguments, size_t *taken)
{
    if (arguments[0][0] != '+' || !gnu_key_is_obsolete(arguments[0]))
        return FARO_OK;
    const char *end = arguments[1];
    *taken = end && end[0] == '-' && isdigit((uint8_t)end[1]) ? 2 : 1;
    struct gnu_key key;
    TRY(gnu_key_parse_obsolete(arguments[0], *taken == 2 ? end : NULL, &key));
    return append_key(settings, &key);
}

void sort_settings_free(void *settings)
{
    free(((struct sort_settings *)settings)->keys);
}

/* GNU's bounds: two inputs at least, and no more than there are descriptors for. */
static faro_status check_batch_size(const struct option_spec *option, void *field, const char *text)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t unused;
    return option_count(&(struct option_spec){.low = 2, .high = limit.rlim_cur - 3}, &unused, text);
}

static faro_status refuse_debug(const struct option_spec *option, void *field, const char *text)
{
    return fail(FARO_E_ARGUMENT, "not supported; GNU sort --debug shows the same keys");
}

#define AT(field) offsetof(struct sort_settings, field)

const struct option_spec sort_options[] = {
    {"ignore-leading-blanks", 'b', NULL, "skip the blanks before a key", set_letter, AT(flags)},
    {"dictionary-order", 'd', NULL, "compare only blanks, letters and digits", set_letter,
     AT(flags)},
    {"ignore-case", 'f', NULL, "take lower case as upper case", set_letter, AT(flags)},
    {"general-numeric-sort", 'g', NULL, "by floating-point value, like 1e-3", set_letter,
     AT(flags)},
    {"human-numeric-sort", 'h', NULL, "by sizes like 2K and 1G", set_letter, AT(flags)},
    {"ignore-nonprinting", 'i', NULL, "compare only printable characters", set_letter, AT(flags)},
    {"month-sort", 'M', NULL, "by month: unknown, JAN ... DEC", set_letter, AT(flags)},
    {"numeric-sort", 'n', NULL, "by decimal value", set_letter, AT(flags)},
    {"random-sort", 'R', NULL, "by a random hash, so equal keys stay together (see faro shuf)",
     set_letter, AT(flags)},
    {"reverse", 'r', NULL, "descending", set_letter, AT(flags)},
    {"version-sort", 'V', NULL, "with the numbers inside text in order", set_letter, AT(flags)},
    {"sort", 0, "WORD", "general-numeric, human-numeric, month, numeric, random or version",
     set_ordering},
    {"key", 'k', "POS[,POS]",
     "a key from one position to another, or to the end of the line; POS is FIELD[.CHAR], from 1, "
     "and any of the letters above",
     add_key},
    {"stable", 's', NULL, "leave equal keys in input order, not in that of their whole lines",
     option_flag, AT(stable)},
    {"unique", 'u', NULL, "keep each key's first record; with -c, check for repeats too",
     option_flag, AT(unique)},
    {"check", 'c', "[quiet]", "only check the order; exit 1 at the first disorder", set_check,
     .low = CHECK_DIAGNOSE},
    {NULL, 'C', NULL, "like -c, without the message", set_check, .low = CHECK_QUIET},
    {"merge", 'm', NULL, "merge files that are sorted already", option_flag, AT(merge)},
    {"output", 'o', "FILE",
     "write to FILE, which may be an input; .gz, .zst, .xz, .bz2 and .lz4 compress",
     option_sole_text, AT(output)},
    {"files0-from", 0, "FILE", "take the inputs' names from FILE, each ended by a NUL", option_text,
     AT(files0_from)},
    {"random-source", 0, "FILE", "seed -R from FILE", option_sole_text, AT(random_source)},
    {"batch-size", 0, "N", "accepted; the merge's width follows from the memory", check_batch_size},
    {"compress-program", 0, "PROG", "accepted; --codec compresses the spills", option_sole_text,
     AT(compress_program)},
    {"debug", 0, NULL, NULL, refuse_debug},
    {0},
};

const char *const sort_favoured_options[] = {
    "buffer-size", "field-separator", "help", "parallel", "temporary-directory",
    "version",     "zero-terminated", NULL,
};
