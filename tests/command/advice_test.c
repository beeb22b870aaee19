/* Suggestions, hints and the help's examples, each followed as a user would. */
#include "support/support.h"

SANDBOX_SUITE(advice);

Test(advice, a_wrong_command_suggests_one_that_does_the_job)
{
    static const char *const cases[][3] = {
        {"sortt", "", "a\nb\nb\n"}, {"srot", "", "a\nb\nb\n"},
        {"Sort", "", "a\nb\nb\n"},  {"dedup", "", "b\na\n"},
        {"dedupe", "", "b\na\n"},   {"shuffle", "--seed 1 | sort", "a\nb\nb\n"},
    };
    write_text("in", "b\na\nb\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused("; try 'faro ", "faro %s in", cases[i][0]);
        assert_prints(cases[i][2], "$(faro %s 2>&1 | cut -d\\' -f4) in %s", cases[i][0],
                      cases[i][1]);
    }
    assert_refused("'faro --help' lists them", "faro frobnicate");
}

Test(advice, shuf_says_what_to_use_for_a_key)
{
    assert_shell("faro shuf --help | grep -e '^ *--by' > rows; [ $(wc -l < rows) = 1 ] &&"
                 "grep 'shuf has no key' rows");
    assert_refused("faro sort --by COL:R", "faro shuf --by 1 /dev/null");
    assert_prints("10\n", "seq 100 | sed 's/.*\\(.\\)/\\1\\t&/' | faro sort --by 1:R | cut -f1 |"
                          "uniq | wc -l");
}

Test(advice, the_example_of_sort_by_keeps_keys_together)
{
    assert_prints("40\n", "seq 400 | awk '{ print \"k\" $1 %% 40 \"\\t\" $1 }' > in.bed;"
                          "faro partition --help | grep -e '^  faro.*--sort-by' | sed 's| /| |g' |"
                          "bash && faro cat a/out | cut -f1 | uniq | wc -l");
}

/* Whether faro, with a terminal for its messages, hints at the locale. */
static bool hints(const char *environment, const char *arguments)
{
    assert_shell("script -qec 'env -u LC_ALL -u LC_COLLATE -u LANG %s faro sort %s in' /dev/null"
                 " < /dev/null",
                 environment, arguments);
    return strstr(shell_out(), "export LC_ALL=C");
}

Test(advice, an_ignored_locale_is_pointed_out_on_a_terminal)
{
    static const char *const text[] = {"", "-f", "-k1,1n -k2", "-n -k1,1b", "--by 1:n,2"};
    static const char *const other[] = {"-n", "-V -k1,1", "--by 1:n", "--format fixed:4",
                                        "--quiet"};
    write_text("in", "2\tb\n1\tB\n");
    for (size_t i = 0; i < COUNT_OF(text); i++)
        cr_assert(hints("LANG=en_US.UTF-8", text[i]), "%s", text[i]);
    for (size_t i = 0; i < COUNT_OF(other); i++)
        cr_assert_not(hints("LANG=en_US.UTF-8", other[i]), "%s", other[i]);

    cr_assert(hints("LANG=C LC_ALL= LC_COLLATE=de_DE", ""));
    cr_assert_not(hints("LANG=en_US.UTF-8 LC_ALL=C", ""));
    cr_assert_not(hints("LANG=en_US.UTF-8 LC_COLLATE=POSIX", ""));
    cr_assert_not(hints("LANG=C.UTF-8", ""));
    cr_assert_not(hints("", ""));
    assert_prints("", "env LC_ALL=en_US.UTF-8 faro sort in 2>&1 > /dev/null");
    assert_prints("B\na\n",
                  "export LC_ALL=C; join <(printf 'a\\nB\\n' | faro sort) <(echo B; echo a)");
}
