/* Inputs of many times the budget, and long lines, take one merge pass. */
#include "support/support.h"

SANDBOX_SUITE(merge_passes);

/* 12 MB with many ties, which only a stable merge puts right. */
#define MAKE_ROWS                                                                                  \
    "awk 'BEGIN { srand(1); for (i = 0; i < 120000; i++) "                                         \
    "printf \"%%d\\t%%095d\\n\", rand() * 3000, i }' >in; sort -s -k1,1 in >sorted"

static void assert_passes(uint64_t passes)
{
    cr_assert_eq(stats_number("stats", "merge_passes"), passes, "%s", shell_command());
}

Test(merge_passes, runs_grow_to_the_whole_budget)
{
    static const char *const flags[] = {"-S 1M --parallel 1", "-S 2M --parallel 4 --io sync",
                                        "-S 1M --parallel 2 --direct on --codec lz4"};
    assert_shell(MAKE_ROWS);
    for (size_t i = 0; i < COUNT_OF(flags); i += case_stride()) {
        assert_shell("faro sort -s -k1,1 %s --stats stats in | cmp - sorted", flags[i]);
        assert_passes(1);
    }
    assert_shell("faro sort -s -k1,1 -S 256K --resume kept in | cmp - sorted");
    assert_shell("cat in | faro sort -s -k1,1 -S 1M --parallel 2 --stats stats | cmp - sorted");
    assert_passes(1);
}

Test(merge_passes, streams_read_side_by_side_keep_their_ties_in_order)
{
    assert_shell(MAKE_ROWS "; split -n l/3 --filter 'zstd -1 >$FILE.zst' in part");
    assert_shell("faro sort -s --by 1 -S 1M --parallel 3 part*.zst | cmp - sorted");
    assert_shell("faro sort -s --by 1 -S 192K --parallel 3 part*.zst | "
                 "cmp - sorted");
}

Test(merge_passes, small_operands_make_long_runs_behind_one_that_is_still_open)
{
    assert_shell(MAKE_ROWS "; head -n 60000 in | gzip -1 >a.gz; tail -n +60001 in | split -l 2000 "
                           "--filter 'gzip -1 >$FILE.gz' - b");
    assert_shell("faro sort -s --by 1 -S 2M --parallel 2 a.gz b*.gz | cmp - sorted");
}

/* The first pass has begun, or the lists of runs would grow with the input. */
Test(merge_passes, runs_beyond_two_passes_worth_are_merged_while_reading)
{
    assert_shell(MAKE_ROWS "; echo x >>in");
    assert_refused("in:120001", "faro sort --by 1:n -S 128K --codec none --stats stats in");
    cr_assert_gt(stats_number("stats", "spill_bytes"), 2 * 12000000);
}

/* Lines of 0.6 to 1.2 MB that differ at their starts, in their middles, or not at all. */
Test(merge_passes, long_lines_are_held_one_at_a_time)
{
    static const char *const orders[] = {"", "-r", "-f", "-s -k2,2", "-k2,2r"};
    assert_shell("python3 -c 'import random; random.seed(1)\n"
                 "for i in range(40):\n"
                 "  line = bytearray(b\"x\" * random.choice([600000, 900000, 1200000]))\n"
                 "  line[random.choice([0, 700, 300000])] = random.choice(b\"aAxz\")\n"
                 "  line[random.choice([400000, 500000])] = 32\n"
                 "  print(line.decode(), *(\"x\" * random.randrange(2000) for _ in range(9)), "
                 "sep=\"\\n\")' >in");
    for (size_t i = 0; i < COUNT_OF(orders); i += case_stride()) {
        assert_shell("faro sort %s -S 16M --io %s --stats stats in | cmp - <(sort %s in)",
                     orders[i], i % 2 ? "sync" : "auto", orders[i]);
        assert_passes(1);
    }
}
