/* What commands are given, and what becomes of their lines. */
#include <stdio.h>

#include "support/locales.h"
#include "support/support.h"

SANDBOX_SUITE(mapreduce_command);

#define STABLE_SORT "sort -s -t$'\\t'"

/* Skewed keys with few values, so that many lines repeat. Some are too long to cache. */
static void write_pairs(const char *path, uint64_t seed, size_t count)
{
    FILE *file = fopen(path, "w");
    cr_assert(file);
    for (size_t i = 0; i < count; i++) {
        uint64_t key = random_below(&seed, (uint64_t)1 << random_below(&seed, 16));
        int width = random_below(&seed, 50) ? 1 : 15 + (int)random_below(&seed, 15);
        fprintf(file, "k%x\t%0*d\n", (unsigned)key, width, random_below(&seed, 8) ? 1 : 2);
    }
    cr_assert(fclose(file) == 0);
}

static void write_sum_script(void)
{
    write_text("sum.awk", "$1 != key { if (NR > 1) print key \"\\t\" sum; key = $1; sum = 0 }\n"
                          "{ sum += $2 } END { print key \"\\t\" sum }\n");
}

Test(mapreduce_command, values_keep_the_input_order_under_every_setting)
{
    write_pairs("a", 1, 120000);
    write_pairs("b", 2, 40000);
    assert_shell("gzip -1 < b > b.gz && : > empty && cat a b a | " STABLE_SORT " -k1,1 > sorted &&"
                 "faro partition --by 1 -t$'\\t' -n 11 --files -o expected sorted");
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        assert_shell(
            "cat a | faro mapreduce %s -n 11 %s --stats s.json --force -o out a empty b.gz -"
            " && diff -r -x '_*' -x '.*' expected out && faro inspect --verify out",
            setting->flags, count % 2 ? "--mapper cat --reducer cat" : "");
        cr_assert_eq(stats_number("s.json", "spills") > 0, setting->spills, "%s", setting->flags);
        cr_assert_eq(stats_number("s.json", "records_out"), 280000);
    }
}

/* The worker that is given b.gz soon ends it, and goes back to help with a.gz. */
Test(mapreduce_command, values_keep_the_input_order_when_streams_are_read_in_parallel)
{
    assert_shell("seq 1500000 | sed 's/^/k\\t/' > all &&"
                 "head -n -1000 all | gzip -1 > a.gz && tail -n 1000 all | gzip -1 > b.gz");
    static const char *const ways[] = {"-S 16M --io sync", "-S 64M --mapper cat"};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        assert_shell("faro mapreduce --parallel 2 %s --force -o out a.gz b.gz &&"
                     "cmp all out/part-00000",
                     ways[i]);
}

Test(mapreduce_command, a_combiner_changes_no_sum_and_sees_its_keys_in_order)
{
    write_pairs("in", 3, 100000);
    write_sum_script();
    assert_shell(STABLE_SORT " -k1,1 in | awk -f sum.awk > expected");
    const char *const ways[] = {"-n 1", "-n 300 --suffix .gz", "-n 5 -S 1M --by 1", "-n 3 -S 1M"};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        assert_shell("faro mapreduce %s --mapper cat --force -o out in --combiner "
                     "'cat > $$ && sort -c -s -k1,1 $$ && awk -f sum.awk $$' %s &&"
                     "faro cat out | " STABLE_SORT " -k1,1 | %s | cmp - expected",
                     ways[i], i == 1 ? "" : "--reducer 'awk -f sum.awk'",
                     i == 1 ? "awk -f sum.awk" : "cat");
}

Test(mapreduce_command, more_runs_than_one_merge_takes_keep_their_order)
{
    assert_shell(
        "seq 300000 | awk '{ print $1 %% 1000 \"\\t\" $1 }' > in &&"
        "faro mapreduce -S 256K --parallel 2 --stats s.json --reducer cat -o out in &&" STABLE_SORT
        " -k1,1 in | cmp - out/part-00000");
    cr_assert_gt(stats_number("s.json", "merge_passes"), 1);
}

Test(mapreduce_command, lines_are_treated_as_in_hadoop)
{
    write_text("in.csv", "\xef\xbb\xbf"
                         "b\r\n\na\001z\t1\na\t2\t3\r\n\"c");
    assert_prints("\t\na\t2\t3\na\001z\t1\nb\t\n",
                  "faro mapreduce --mapper 'tee seen | head -n 4 | head -c -1' --reducer cat -o a "
                  "in.csv && cat a/part-00000");
    assert_prints("b\n\na\001z\t1\na\t2\t3\n\"c\n", "cat seen");
    assert_prints("a\nb\n", "printf 'b\\na' | faro mapreduce -o b && cat b/part-00000");
    assert_prints("x\n", "echo a | faro mapreduce --reducer 'read a; printf x' -o c && faro cat c");
    assert_prints("3\n1\n", "echo a | faro mapreduce -n 3 --reducer 'wc -l' -o d &&"
                            "ls d | grep -c '^part-0000[012]$' && cat d/part-*");
    assert_prints("", "faro mapreduce --mapper false --reducer false -o e < /dev/null &&"
                      "cat e/part-00000");
}

Test(mapreduce_command, standard_error_is_passed_on_but_for_the_reporter)
{
    write_text("map.sh", "cat; { echo reporter:status:busy; echo reporter:counter:g,seen,2\n"
                         "echo reporter:counter:g,bad,x; printf hello; } >&2");
    assert_prints("faro: mapper: reporter:counter:g,bad,x\nfaro: mapper: hello\n"
                  "faro: mapper: reporter:counter:g,bad,x\nfaro: mapper: hello\n"
                  "faro: counter g,seen: 4\n",
                  "echo a > a && faro mapreduce --mapper 'sh map.sh' -o out a a 2>&1");
}

Test(mapreduce_command, names_reach_commands_as_text)
{
    write_text("map.sh", "read line; echo \"$line $FARO_INPUT $mapreduce_map_input_file "
                         "$map_input_file $mapreduce_task_ismap ${FARO_PARTITION-none}\"");
    assert_prints("1 in/$(x) in/$(x) in/$(x) true none\n2 in/b'; in/b'; in/b'; true none\n",
                  "mkdir in && echo 1 > 'in/$(x)' && echo 2 > \"in/b';\" &&"
                  "FARO_PARTITION=9 faro mapreduce --mapper 'sh map.sh' -o a in && faro cat a");
    assert_prints(
        "0 0 2\n1 1 2\n",
        "seq 99 | faro mapreduce -n 2 -o b --reducer 'cat > /dev/null; echo "
        "$FARO_PARTITION $mapreduce_task_partition $mapreduce_job_reduces' && faro cat b");
}

Test(mapreduce_command, every_mapper_gets_a_header_that_is_declared)
{
    assert_shell("(echo n; seq 200000) > in && faro mapreduce -S 2M --parallel 2 --header "
                 "--mapper 'echo >> started; sed 1d' -o out in &&"
                 "seq 200000 | sort | cmp - out/part-00000 && [ $(wc -l < started) -gt 1 ]");
    assert_shell("cp in in.csv && faro mapreduce -S 2M --parallel 2 --skip-lines 1 --mapper cat "
                 "-o skipped in.csv && cmp out/part-00000 skipped/part-00000");
}

Test(mapreduce_command, by_and_sort_by_set_the_key_and_its_order)
{
    assert_shell("seq 60000 | awk '{ print $1 * 7919 %% 101 \"\\t\" $1 %% 53 \"\\t\" $1 }' > in "
                 "&&" STABLE_SORT " -k2,2n -k1,1nr in > sorted &&"
                 "faro partition -n 3 --by 2:n --files -o expected sorted");
    assert_shell("faro mapreduce -n 3 -S 1M --by 2:n --sort-by 1:nr --mapper cat --reducer cat "
                 "-o a in && diff -r -x '_*' -x '.*' expected a");
    assert_shell("faro mapreduce --sort-by 2:n -o b in &&" STABLE_SORT
                 " -k1,1 -k2,2n in | cmp - b/part-00000");
    write_text("in.csv", "n,who\n10,b\n9,b\n3,\"a,\"\n");
    assert_prints("n,who\n3,\"a,\"\n9,b\n10,b\n",
                  "faro mapreduce --by who --sort-by n:n --reducer cat -o c in.csv && faro cat c");
    assert_prints(
        "a:2\na:1\nb:\n",
        "printf 'b\\na:2\\na:1\\n' | faro mapreduce -t: --reducer cat -o d && faro cat d");
    assert_refused("the mapper 'cat' on standard input: in its line 'x': ",
                   "echo x | faro mapreduce --mapper cat --by 1:n -o e");
    assert_refused("try -t ','", "echo a,b | faro mapreduce --mapper cat --by 2 -o e");
}

Test(mapreduce_command, other_systems_hashes_choose_the_partitions)
{
    write_pairs("in", 4, 3000);
    assert_shell(STABLE_SORT " -k1,1 in > sorted && faro partition -n 7 --by 1 -o own in &&"
                             "for hash in hadoop kafka spark; do"
                             "  faro partition -n 7 --by 1 --hash $hash --files -o $hash sorted &&"
                             "  for way in '--mapper cat in' '--by 1 in' own $hash; do"
                             "    faro mapreduce -n 7 --hash $hash --force -o out $way &&"
                             "    diff -r -x '_*' -x '.*' $hash out || exit; done || exit; done");
    assert_prints("shuffle: no, each of the dataset's partitions is sorted\n",
                  "faro mapreduce --hash kafka --explain -o new kafka | grep shuffle");
}

Test(mapreduce_command, a_list_or_a_locale_changes_only_the_order)
{
    write_text("in", "b\r\nZ\t2\r\na\t1\nb\t3\n");
    assert_prints("b\t\nb\t3\nZ\t2\na\t1\n",
                  "echo b > list && faro mapreduce --order 1=list --reducer cat -o listed in &&"
                  "cat listed/part-00000");
    require_locales();
    assert_prints("a\t1\nb\t\nb\t3\nZ\t2\n",
                  "faro mapreduce --locale en_US.UTF-8 --mapper cat --reducer cat -o out in &&"
                  "cat out/part-00000");
}

Test(mapreduce_command, the_suffix_says_nothing_of_the_input)
{
    assert_prints("a,b\n", "echo a b | faro mapreduce --mapper 'tr \" \" ,' --suffix .csv -o out "
                           "2>&1 && cat out/part-00000.csv");
}

Test(mapreduce_command, a_dataset_keeps_its_partitions)
{
    assert_shell("(echo n,k; seq 40000 | awk '{ print 40000 - $1 \",\" $1 %% 97 }') > in.csv &&"
                 "faro partition -n 3 --by k -o hashed in.csv &&"
                 "faro partition -n 3 --by k --sort-by n:n -o sorted in.csv &&"
                 "faro partition -n 3 --partitioner round-robin --files -o dealt in.csv");
    const char *const cases[][2] = {
        {"hashed", "sort -s -t, -k2,2"},
        {"hashed -S 1M --sort-by n:n", "sort -t, -k2,2 -k1,1n"},
        {"hashed --combiner cat", NULL},
        {"sorted", "cat"},
        {"dealt", "cat"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_shell("set -- %s; faro mapreduce --reducer cat --force -o out \"$@\" &&"
                     "for p in 0 1 2; do (echo n,k; faro cat $1 -p $p --no-header | %s) |"
                     "cmp - out/part-0000$p || exit; done",
                     cases[i][0], cases[i][1] ?: cases[0][1]);
    assert_prints("40001\n", "faro mapreduce -n 1 --reducer 'wc -l' -o one hashed && faro cat one");
    assert_prints("40001\n", "faro mapreduce -o copy dealt && faro cat copy | wc -l");
}

Test(mapreduce_command, bad_options_are_refused)
{
    assert_refused("with -o", "faro mapreduce missing");
    assert_refused("the command is empty", "faro mapreduce --mapper '' -o out missing");
    assert_refused("the mapper's lines", "faro mapreduce --mapper cat --by name -o out missing");
    assert_refused("drop --select", "faro mapreduce --reducer cat --select 1 -o out missing");
    assert_refused("drop -z", "faro mapreduce -z -o out missing");
    assert_refused("lines that end", "echo abc | faro mapreduce --format fixed:4 -o out");
    assert_refused("gzip data", "echo a | gzip | faro mapreduce --mapper cat -o out");
    assert_shell("! [ -e out ]");
}

Test(mapreduce_command, one_key_larger_than_the_budget_stays_within_it)
{
    if (sanitized())
        cr_skip_test("a sanitizer has memory of its own");
    assert_prints("100002\n",
                  "seq 100000 | faro mapreduce -S 64M --parallel 4 -n 5000 --stats s.json -o out "
                  "--mapper 'awk \"{ printf \\\"k\\\\t%%01000d\\\\n\\\", \\$1 }\"; "
                  "[ $mapreduce_task_partition != 0 ] || "
                  "for i in 1 2; do printf \"k\\t%%07000000d\\n\" 0; done' --reducer 'wc -l' &&"
                  "faro cat out");
    cr_assert_leq(stats_number("s.json", "peak_rss_bytes"), 64 * MIB);
}

static void assert_takes_long_lines(size_t line_bytes, const char *commands)
{
    assert_shell(
        "for i in {1..8}; do seq -f $'%%.0f\\tv' 20000; printf 'k\\t%%0%zud\\n' $i; done > in",
        line_bytes);
    assert_shell(
        "faro mapreduce -S 64M --parallel 4 %s --stats s.json --force -o out in &&" STABLE_SORT
        " -k1,1 in | cmp - out/part-00000",
        commands);
    cr_assert(sanitized() || stats_number("s.json", "peak_rss_bytes") <= 64 * MIB);
}

Test(mapreduce_command, workers_take_turns_with_long_lines)
{
    assert_takes_long_lines(8300000, "--mapper cat --reducer cat");
    assert_takes_long_lines(2700000, "--mapper cat --combiner cat --io sync");
}

Test(mapreduce_command, a_line_with_too_many_copies_is_refused_with_the_limit)
{
    assert_refused("so one of over 2.7 MiB may not fit",
                   "printf '%%08300000d\\n' 1 | faro mapreduce -S 64M --parallel 4 --by 1,1"
                   " --mapper cat --combiner cat -o out");
}
