/* Compressed files as the commands meet them, made and read by each codec's own tool. */
#include <stdio.h>
#include <stdlib.h>

#include "support/support.h"

SANDBOX_SUITE(compressed_files);

static const struct {
    const char *ending, *tool;
} tools[] = {{"xz", "xz"}, {"bz2", "bzip2"}, {"lz4", "lz4"}};

#define WRITE_ROWS "{ echo k,v; seq -f '%%05.0f,1' 9000; } > in.csv"

Test(compressed_files, every_command_reads_and_writes_them)
{
    static const char *const jobs[] = {"sort --by k:r", "sort -m", "shuf --seed 1",
                                       "reduce --sorted --by k --sum v",
                                       "join --sorted --by k in.csv"};
    assert_shell(WRITE_ROWS);
    for (size_t t = 0; t < COUNT_OF(tools); t++) {
        const char *ending = tools[t].ending, *tool = tools[t].tool;
        assert_shell("{ head -c 999 in.csv | %s; tail -c +1000 in.csv | %s; } > in.csv.%s", tool,
                     tool, ending);
        for (size_t j = 0; j < COUNT_OF(jobs); j++)
            assert_prints("",
                          "faro %s in.csv > expected && for memory in 256K 64M; do"
                          " faro %s -S $memory -o out.%s in.csv.%s &&"
                          " %s -dc out.%s | cmp - expected || exit; done",
                          jobs[j], jobs[j], ending, ending, tool, ending);
        assert_prints("", "faro sort -o out.%s < /dev/null && %s -dc out.%s", ending, tool, ending);
    }
}

Test(compressed_files, shards_and_partitions_take_their_suffix)
{
    static const char *const jobs[] = {"shuf --seed 1 --shards 3", "partition -n 3 --by k --files",
                                       "partition -n 3 --by v --files"};
    assert_shell(WRITE_ROWS);
    for (size_t j = 0; j < COUNT_OF(jobs); j++) {
        assert_shell("faro %s --force -o plain in.csv && cat plain/*.csv > files && "
                     "faro cat plain > records",
                     jobs[j]);
        for (size_t t = 0; t < COUNT_OF(tools); t++)
            assert_prints("",
                          "faro %s --force --suffix .csv.%s -o out in.csv &&"
                          "cat out/part-* | %s -dc | cmp - files &&"
                          "faro cat out | cmp - records",
                          jobs[j], tools[t].ending, tools[t].tool);
    }
}

Test(compressed_files, plain_files_that_an_early_release_named_xz_still_open)
{
    assert_prints("",
                  "cd \"$FARO_SOURCE/tests/data/golden-v1\"; faro cat plain-xz | cmp - input.csv");
}

Test(compressed_files, a_cut_or_damaged_one_is_refused)
{
    for (size_t t = 0; t < COUNT_OF(tools); t++) {
        const char *ending = tools[t].ending;
        assert_shell("seq 9000 | %s > whole", tools[t].tool);
        assert_refused("cut short", "head -c -1 whole > a.%s; faro sort -o out a.%s", ending,
                       ending);
        assert_refused("damaged",
                       "{ head -c 500 whole; printf ab; tail -c +503 whole; } > a.%s;"
                       "faro sort -o out a.%s",
                       ending, ending);
        assert_shell("test ! -e out");
    }
}

/* The last word of the refusal. */
static char *budget_named_by(const char *job)
{
    assert_refused("use --memory ", "faro %s", job);
    const char *size = strrchr(shell_err(), ' ') + 1;
    return strndup(size, strcspn(size, "\n"));
}

static void assert_named_budget_works(const char *compressor, const char *ending)
{
    static const char *const jobs[] = {"sort --by k", "reduce --by k --sum v", "shuf",
                                       "join --by k in.csv", "partition -n 2 --force -o out"};
    assert_shell(WRITE_ROWS "; cat in.csv | %s > in.csv.%s", compressor, ending);
    for (size_t j = 0; j < COUNT_OF(jobs); j++) {
        char job[128];
        snprintf(job, sizeof job, "%s --parallel 64 -S 64M --stats stats in.csv.%s", jobs[j],
                 ending);
        char *budget = budget_named_by(job);
        assert_shell("faro %s --memory %s", job, budget);
        cr_assert_eq(stats_number("stats", "records_out"), 9000, "%s", job);
        free(budget);
    }
}

Test(compressed_files, a_large_window_names_a_budget_that_works)
{
    assert_named_budget_works("xz --lzma2=dict=64M,mf=hc3", "xz");
    assert_named_budget_works("zstd --long=27", "zst");
}

Test(compressed_files, the_largest_zstd_window_is_read)
{
    if (machine_probe("").memory_bytes < 3 * GIB)
        cr_skip_test("this host has no room for a window of 2 GiB");
    assert_named_budget_works("zstd --long=31", "zst");
    assert_prints("9000\n", "faro reduce -S 3G --count in.csv.zst | tail -1");
}

Test(compressed_files, a_merge_names_a_budget_for_two_windows)
{
    assert_shell(
        "seq -w 1 2 99999 | zstd --long=27 > a.zst; seq -w 2 2 99999 | zstd --long=27 > b.zst");
    char *budget = budget_named_by("sort -m -S 224M a.zst b.zst");
    assert_shell("faro sort -m --memory %s a.zst b.zst | cmp - <(seq -w 99999)", budget);
    free(budget);
}

Test(compressed_files, a_full_window_and_the_job_stay_within_the_budget)
{
    if (sanitized())
        cr_skip_test("a sanitizer's own memory hides ours");
    assert_shell("seq -f %%0100.0f 1000000 | zstd -1 --long=26 > in.zst");
    char *budget = budget_named_by("reduce -S 64M --count in.zst");
    assert_shell(
        "faro reduce --memory %s --parallel 8 --by 1 --count --stats stats -o out.lz4 in.zst",
        budget);
    cr_assert_eq(stats_number("stats", "records_out"), 1000000);
    cr_assert_leq(stats_number("stats", "peak_rss_bytes"), stats_number("stats", "memory_bytes"));
    free(budget);
}

Test(compressed_files, a_format_that_cannot_be_written_is_refused_before_any_input)
{
    static const char *const jobs[] = {
        "sort -o out.avro",
        "shuf -o out.ZIP",
        "reduce --count -o out.xlsx",
        "join --by 1 -o out.orc absent",
        "sort -o out.tar.gz",
        "shuf --shards 2 --suffix .csv.br -o out",
        "partition -n 2 --files --suffix .7z -o out",
    };
    for (size_t j = 0; j < COUNT_OF(jobs); j++)
        assert_refused("faro cannot write", "faro %s absent", jobs[j]);
    assert_prints("tmp\n", "ls");
    assert_prints("a\n", "echo a | faro sort -o out.zip.txt && cat out.zip.txt");
}
