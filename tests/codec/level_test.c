/* --level, against each codec's own tool. */
#include "support/support.h"

SANDBOX_SUITE(level);

#define WRITE_INPUT                                                                                \
    "awk 'BEGIN { for (n = 0; n < %d; n++) print \"word\" n * n %% 1013, \"and\", n * 7 %% 97, "   \
    "\"more\" n * 31 %% 211 }' >in"

Test(level, the_highest_is_smaller_than_the_lowest_and_holds_the_same)
{
    static const struct {
        const char *suffix, *tool;
        int highest;
    } codecs[] = {{"gz", "gzip", 12},
                  {"zst", "zstd", 22},
                  {"xz", "xz", 9},
                  {"bz2", "bzip2", 9},
                  {"lz4", "lz4", 12}};
    assert_shell(WRITE_INPUT " && faro shuf --seed 1 in >plain", 12000);
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        assert_shell("end=%s; faro shuf --seed 1 --level 1 -o low.$end in && faro shuf --seed 1 "
                     "--level %d -o high.$end in &&"
                     "[ $(stat -c %%s high.$end) -lt $(stat -c %%s low.$end) ] &&"
                     "%s -dc high.$end | cmp - plain",
                     codecs[i].suffix, codecs[i].highest, codecs[i].tool);
}

Test(level, reaches_shards_and_segments)
{
    static const char *const jobs[] = {"shuf --seed 1 --shards 2 --suffix .zst",
                                       "partition -n 2 --codec zstd"};
    assert_shell(WRITE_INPUT, 12000);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_shell("faro %s --force -o low in && faro %s --force --level 16 -o high in &&"
                     "[ $(cat high/[mp]* | wc -c) -lt $(cat low/[mp]* | wc -c) ] &&"
                     "faro cat high | cmp - <(faro cat low)",
                     jobs[i], jobs[i]);
}

Test(level, large_encoders_stay_within_the_budget)
{
    if (sanitized())
        cr_skip_test("a sanitizer's memory counts too");
    assert_shell(WRITE_INPUT, 400000);
    assert_shell("faro shuf -S 64M --parallel 4 --level 13 --stats s.json -o out.zst in");
    cr_assert_leq(stats_number("s.json", "peak_rss_bytes"), 64 * MIB);
}
