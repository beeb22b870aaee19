/* Runs the console blocks of the docs, and checks that they print what is shown. */
#include "support/support.h"

SANDBOX_SUITE(guide);

static void extract(const char *page)
{
    /* In a console block, "$ " opens a command, "> " continues one, and the rest is output. */
    assert_shell("awk '/^```/ { inside = /console/; next }"
                 " inside && /^[$>] / { print substr($0, 3) > \"commands\"; next }"
                 " inside { print > \"shown\" }' \"$FARO_SOURCE/docs/%s\"",
                 page);
}

Test(guide, commands_print_what_is_shown)
{
    extract("guide.md");
    assert_shell("for job in uniq shuf sort reduce plan join; do grep -q \"faro $job\" commands || "
                 "exit; done");
    assert_shell("bash -e commands | diff shown -");
}

Test(guide, the_examples_of_corpora_print_what_is_shown)
{
    extract("corpora.md");
    assert_shell("grep -q -e --split commands && bash -e commands 2>&1 | diff shown -");
}

Test(guide, the_examples_of_records_print_what_is_shown)
{
    extract("records.md");
    assert_shell("grep -q -e --rejects commands && bash commands 2>&1 | diff shown -");
}

Test(guide, the_examples_of_each_command_print_what_is_shown)
{
    const char *pages[] = {"commands.md", "sort.md", "uniq.md",
                           "reduce.md",   "join.md", "mapreduce.md"};
    for (size_t i = 0; i < sizeof pages / sizeof *pages; i++) {
        extract(pages[i]);
        /* Some examples show a failure, so only what they print counts. */
        assert_shell("mkdir %s && mv commands shown %s && cd %s && grep -q faro commands &&"
                     "diff shown <(bash commands 2>&1)",
                     pages[i], pages[i], pages[i]);
    }
}
