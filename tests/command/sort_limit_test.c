#include <stdio.h>

#include "support/support.h"

SANDBOX_SUITE(sort_limit);

/* Few first fields, many second ones, and a serial number that shows how ties were settled. */
static void write_lines(const char *path, uint64_t seed, size_t count)
{
    FILE *file = fopen(path, "w");
    cr_assert(file);
    for (size_t i = 0; i < count; i++) {
        unsigned group = random_below(&seed, 12), number = random_below(&seed, 9000);
        fprintf(file, "a-long-prefix-%u %d %zu\n", group, (int)number - 4000, count - i);
    }
    cr_assert(fclose(file) == 0);
}

static void assert_like_head(const char *flags, const char *keys, const char *inputs,
                             const char *limits)
{
    assert_shell("sort %s %s > all && for n in %s; do faro sort %s %s --limit $n %s |"
                 "cmp - <(head -n $n all) || { echo limit $n; exit 1; }; done",
                 keys, inputs, limits, flags, keys, inputs);
}

Test(sort_limit, equals_head_of_gnu_sort_for_each_kind_of_key)
{
    static const char *const keys[] = {"",          "-r",       "-k1,1",      "-s -k1,1",
                                       "-sr -k1,1", "-u -k1,1", "-ur -k2,2n", "-k1,1 -k2,2nr",
                                       "-s -k2,2n", "-u",       "-k3V"};
    write_lines("in", 1, 30000);
    for (size_t i = 0; i < COUNT_OF(keys); i += case_stride())
        assert_like_head("-S 4M", keys[i], "in", "0 1 12 13 700");
}

Test(sort_limit, a_limit_beyond_memory_or_the_input_works_under_every_setting)
{
    write_lines("a", 2, 40000);
    write_lines("b", 3, 10000);
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++)
        assert_like_head(setting->flags, count % 2 ? "-s -k1,1" : "-u -k2,2n", "a b",
                         "50 3000 30000 99999");
}

Test(sort_limit, sorted_and_descending_input_is_not_spilled)
{
    assert_shell("seq 600000 > up && tac up > down");
    for (int i = 0; i < 2; i++) {
        assert_shell("faro sort -n -S 4M --limit 2000 --stats s.json %s | cmp - <(seq 2000)",
                     i ? "up" : "down");
        cr_assert_eq(stats_number("s.json", "spills"), 0);
        cr_assert_eq(stats_number("s.json", "records_out"), 2000);
    }
}

Test(sort_limit, a_limit_that_outgrows_memory_still_drops_most_records)
{
    write_lines("in", 6, 200000);
    assert_shell("faro sort -S 1M -s -k2,2n --stats whole.json -o all in &&"
                 "faro sort -S 1M -s -k2,2n --stats part.json --limit 6000 in |"
                 "cmp - <(head -n 6000 all)");
    cr_assert_lt(2 * stats_number("part.json", "spill_bytes"),
                 stats_number("whole.json", "spill_bytes"));
}

Test(sort_limit, a_merge_is_cut_short_even_if_its_inputs_are_out_of_order)
{
    write_lines("a", 4, 20000);
    write_lines("b", 5, 20000);
    assert_shell("sort -k2,2n a > sorted-a && sort -k2,2n b > sorted-b");
    assert_like_head("-S 1M", "-m -k2,2n", "sorted-a sorted-b", "0 7 30000");
    assert_like_head("-S 1M", "-mu -k2,2n", "sorted-a sorted-b", "0 7 8000 30000");
    assert_like_head("-S 1M", "-m", "a b", "1 7 30000");
}

Test(sort_limit, headers_stay_on_top_and_do_not_count)
{
    write_text("in.csv", "#note\nname,n\nc,3\na,1\nb,2\n");
    assert_prints("#note\nname,n\nc,3\nb,2\n",
                  "faro sort --comment '#' --by n:nr --limit 2 in.csv");
    assert_prints("#note\nname,n\n", "faro sort --comment '#' --by n:n --limit 0 in.csv");
    assert_prints("#note\nname\nc\n",
                  "faro sort --comment '#' --by n:nr --limit 1 --select name --resume r in.csv");
    assert_refused("--check and --limit", "faro sort -c --limit 1 in.csv");
}

Test(sort_limit, a_bad_record_is_reported_though_it_could_not_be_wanted)
{
    assert_shell("{ echo g,n; seq -f a,%%g 200000; echo z,many; } > in.csv");
    assert_refused("in.csv:200002", "faro sort --by g,n:n --limit 1 in.csv");
    assert_refused("in.csv:200002", "faro sort --by g,n:n --limit 0 in.csv");
}
