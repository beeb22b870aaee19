/* What faro sort does beyond its job, to take GNU sort's place. */
#include "command.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "jobs/sort_job.h"

#define EXIT_DISORDER 1
/* The orders that no locale's collation changes. */
#define KEY_NOT_TEXT                                                                               \
    (KEY_GENERAL | KEY_HUMAN | KEY_MONTH | KEY_NUMERIC | KEY_RANDOM | KEY_TIME | KEY_VERSION)

static bool collates_as_bytes(const char *locale)
{
    return !strcmp(locale, "C") || !strcmp(locale, "POSIX") || !strncmp(locale, "C.", 2);
}

static bool sorts_text(const struct sort *settings, const struct key_spec *key)
{
    const struct columns *columns = key_spec_columns(key);
    if (!format_is_text(&columns->format))
        return false;
    for (size_t i = 0; i < columns->count; i++)
        if (!(key_spec_flags(key, i) & KEY_NOT_TEXT))
            return true;
    for (size_t i = 0; i < settings->key_count; i++)
        if (!((settings->keys[i].flags ?: settings->flags) & KEY_NOT_TEXT))
            return true;
    return !columns->count && !settings->key_count && !(settings->flags & KEY_NOT_TEXT);
}

/* The programs that read the output may follow the locale. */
static void hint_at_locale(const struct sort *settings, const struct key_spec *key)
{
    const char *locale = locale_in_environment("LC_COLLATE");
    if (!collates_as_bytes(locale) && sorts_text(settings, key) && isatty(STDERR_FILENO))
        warn_user("text is sorted as bytes, and the locale %s is ignored; for join, comm and the "
                  "like to agree, add --locale env or export LC_ALL=C",
                  locale);
}

static void hint_at_format(const char *path)
{
    struct format format;
    if (format_from_path(path, &format) && format.kind == FORMAT_CSV && isatty(STDERR_FILENO))
        warn_user("sorting %s line by line, as GNU sort does; --format %s or --by would keep its "
                  "records and header in place",
                  path, format_name(&format).text);
}

/* The shared options that GNU sort has too. */
static const char *const sort_favoured_options[] = {
    "buffer-size",         "files0-from", "field-separator", "help", "output", "parallel",
    "temporary-directory", "version",     "zero-terminated", NULL,
};

/* Takes the old +POS [-POS] for a key. */
static faro_status sort_claim_obsolete_key(struct faro_job *job, char *const *arguments,
                                           size_t *taken)
{
    if (arguments[0][0] != '+' || !gnu_key_is_obsolete(arguments[0]))
        return FARO_OK;
    const char *end = arguments[1];
    *taken = end && end[0] == '-' && isdigit((uint8_t)end[1]) ? 2 : 1;
    char *both;
    if (asprintf(&both, "%s%s%s", arguments[0], *taken == 2 ? "\n" : "", *taken == 2 ? end : "") <
        0)
        return fail_memory();
    faro_status status = job_set_option(job, &sort_obsolete_key_option, both);
    free(both);
    return status;
}

bool sort_met_bad_word(const struct faro_job *job)
{
    return job->type == &sort_job && ((const struct sort_request *)job->request)->met_bad_word;
}

static faro_status run_sort(struct invocation *invocation)
{
    const struct sort *sort = invocation->handle->request->operation.state;
    TRY(plan_job(invocation));
    if (sort->raw)
        hint_at_format(invocation->handle->request->operands->first_name);
    if (!invocation->explain && !sort->check && !invocation->handle->request->rules.locale)
        hint_at_locale(sort, sort->key);
    faro_status status = finish_job(invocation);
    if (status != FARO_E_DISORDER)
        return status;
    if (sort->check == CHECK_DIAGNOSE)
        warn_user("%s", message_get());
    invocation->exit_status = EXIT_DISORDER;
    return FARO_OK;
}

const struct command sort_command = {
    .name = "sort",
    .type = &sort_job,
    .summary = "sort, merge or check files, with GNU sort's options",
    .usage = "[OPTION]... [FILE]...",
    .description =
        "Writes the records of all FILEs in sorted order. It behaves like GNU sort under\n"
        "LC_ALL=C, or in the locale of --locale, unless an option such as --by or\n"
        "--header describes the records. With --by, the sort is stable, and understands\n"
        "CSV quoting and JSON paths.\n",
    .examples = "  faro sort -k1,1 -k2,2n -S 4G -o sorted.bed reads.bed\n"
                "  faro sort --by country,amount:nr orders.csv\n"
                "  faro sort --comment '#' --by 1:V,2:n -o sorted.vcf.gz calls.vcf.gz\n"
                "  faro sort -mu day-*.txt\n",
    .claim = sort_claim_obsolete_key,
    .favoured = sort_favoured_options,
    .run = run_sort,
};
