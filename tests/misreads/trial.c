#include "misreads/trial.h"

#include <regex.h>
#include <stdio.h>

#define assert_that(condition, complaint, detail)                                                  \
    cr_assert(condition, "%s%.300s\n%s\nprinted: %.300s\nsaid: %.1000s", complaint, detail,        \
              shell_command(), shell_out(), shell_err())

int trial_run(const struct trial *trial, const char *more_options)
{
    /* A link to a pipe keeps the name's extension, which implies the format. */
    const char *provide = trial->piped ? "for f in $from/*; do exec {fd}< <(cat $f 2>&-); "
                                         "ln -s /dev/fd/$fd ${f##*/}; done"
                                       : "ln $from/* .";
    return shell("from=../%s; cd $(mktemp -d run-XXXXXX) || exit; %s\n"
                 "faro() { command faro $1 %s %s %s \"${@:2}\"; }\n%s",
                 trial->directory, provide, trial->flags, trial->options ?: "", more_options,
                 trial->command);
}

/* Returns the first part of the message that matches. */
static struct bytes assert_says(const char *pattern)
{
    regex_t regex;
    regmatch_t match;
    cr_assert(regcomp(&regex, pattern, REG_EXTENDED) == 0, "bad pattern %s", pattern);
    bool found = regexec(&regex, shell_err(), 1, &match, 0) == 0;
    regfree(&regex);
    assert_that(found, "the message lacks ", pattern);
    return (struct bytes){(const uint8_t *)shell_err() + match.rm_so, match.rm_eo - match.rm_so};
}

static void assert_printed(const char *expected)
{
    size_t at = 0;
    while (expected[at] && expected[at] == shell_out()[at])
        at++;
    cr_assert(expected[at] == shell_out()[at],
              "%s\nfrom byte %zu, printed: %.200s\nnot: %.200s\nsaid: %.1000s", shell_command(), at,
              shell_out() + at, expected + at, shell_err());
}

static void assert_silent_success(int status)
{
    assert_that(status == 0 && !*shell_err(), "should succeed and say nothing", "");
}

void assert_reaction(const struct trial *trial, const struct reaction *reaction, const char *prints,
                     const char *remedied)
{
    enum verdict verdict = reaction->verdict;
    int status = trial_run(trial, "");
    bool refusal = verdict == REFUSES || (verdict == WARNS_OR_REFUSES && status);
    if (verdict == READS)
        assert_silent_success(status);
    else
        assert_that(status == (refusal ? 2 : 0) && *shell_err(), "should ",
                    refusal ? "refuse" : "succeed with a message");
    if (prints)
        assert_printed(prints);
    for (size_t i = 0; i < COUNT_OF(reaction->says) && reaction->says[i]; i++)
        assert_says(reaction->says[i]);

    char remedy[200] = "";
    for (size_t i = 0; i < COUNT_OF(reaction->remedy) && reaction->remedy[i]; i++) {
        struct bytes named = assert_says(reaction->remedy[i]);
        size_t used = strlen(remedy);
        snprintf(remedy + used, sizeof remedy - used, " %.*s", (int)named.size, named.data);
    }
    if (*remedy) {
        assert_silent_success(trial_run(trial, remedy));
        assert_printed(remedied);
    }
}
