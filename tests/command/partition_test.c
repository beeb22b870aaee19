#define XXH_INLINE_ALL
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "support/support.h"

SANDBOX_SUITE(partition);

#define OUI "/usr/share/ieee-data/oui.csv"
#define UNICODE "/usr/share/unicode/UnicodeData.txt"

#define FOR_EACH_SETTING(setting)                                                                  \
    size_t setting_count;                                                                          \
    const struct setting *first_setting = settings(&setting_count);                                \
    for (const struct setting *(setting) = first_setting;                                          \
         (setting) < first_setting + setting_count; (setting)++)

/* Writes "key \t number \t hash partition \t filler" rows to `in`. */
static void write_rows(uint64_t *seed, size_t count, uint64_t keys, size_t longest,
                       uint32_t partitions)
{
    FILE *file = fopen("in", "w");
    for (size_t i = 0; i < count; i++) {
        char key[256];
        int size = snprintf(key, sizeof key, "k%lu", random_below(seed, keys));
        fprintf(file, "%s\t%zu\t%lu\t%0*d\n", key, i, XXH3_64bits(key, size) % partitions,
                (int)random_below(seed, random_below(seed, 500) ? 30 : longest), 0);
    }
    fclose(file);
}

Test(partition, hash_partitions_hold_their_records_in_order)
{
    static const uint32_t counts[] = {1, 2, 7, 200, 5000, 70000};
    FOR_EACH_SETTING (setting) {
        for (uint64_t round = 0; round < 8; round += case_stride()) {
            uint64_t seed = 100 * (setting - first_setting) + round;
            bool files = round % 2, sorted = round % 4 > 1, pipe = random_below(&seed, 2);
            uint32_t count = counts[random_below(&seed, files ? 4 : 6)];
            write_rows(&seed, 1 + random_below(&seed, 30000), 1 + random_below(&seed, 3000),
                       random_below(&seed, 2) ? 30 : 70000, count);
            uint32_t one = random_below(&seed, count);
            assert_shell("rm -rf a b; %s faro partition %s -n %u --by 1 -o a -o b %s %s %s &&"
                         "sort -s -t $'\\t' -k3,3n %s in > expected &&"
                         "faro cat a | cmp - expected && faro inspect --verify a > /dev/null &&"
                         "faro cat a -p %u | cmp - <(awk '$3 == %u' expected) &&"
                         "grep -q \"\\\"records\\\": *$(wc -l < in)\\b\" a/_manifest.json",
                         pipe ? "cat in |" : "", setting->flags, count, files ? "--files" : "",
                         sorted ? "--sort-by 1:r" : "", pipe ? "" : "in", sorted ? "-k1,1r" : "",
                         one, one);
        }
    }
    assert_prints("", "ls -A tmp");
}

Test(partition, round_robin_deals_across_inputs)
{
    assert_shell("seq 0 100000 > a && seq 100001 200000 | gzip > b.gz");
    FOR_EACH_SETTING (setting)
        assert_shell("faro partition %s -n 7 --partitioner round-robin --force -o out a b.gz &&"
                     "faro cat out | cmp - <(for p in {0..6}; do seq $p 7 200000; done)",
                     setting->flags);
}

Test(partition, ranges_are_even_ordered_and_the_same_in_every_setting)
{
    uint64_t seed = 1;
    write_rows(&seed, 90000, 1000000, 30, 1);
    assert_shell(
        "faro partition -n 9 --partitioner range --by 1 --files -o plain in &&"
        "wc -l plain/part-* | awk '$2 != \"total\" && ($1 < 9000 || $1 > 11000) { exit 1 }'");
    FOR_EACH_SETTING (setting)
        assert_shell(
            "cat in | faro partition %s -n 9 --partitioner range --by 1 --force -o piped &&"
            "faro cat piped | cmp - <(cat plain/part-*) &&"
            "faro partition %s -n 9 --partitioner range --by 1 --sort-by 1 --force -o out in &&"
            "faro cat out | cmp - <(sort -s -k1,1 in)",
            setting->flags, setting->flags);
    assert_prints("x\nx\n", "printf 'x\\nx\\n' | faro partition -n 5 --partitioner range -o few &&"
                            "faro cat few");
}

Test(partition, values_get_a_file_each)
{
    assert_shell("(echo k,j,n; seq 60000 | awk '{ print \"k\" $1 %% (NR < 30000 ? 2 : 150) \",\" "
                 "$1 %% 3 \",\" $1 }') > in.csv");
    FOR_EACH_SETTING (setting)
        assert_shell(
            "ulimit -n 64; faro partition %s --partitioner value --by k,j --force -o out in.csv &&"
            "cmp out/k=k1/j=1/part-00000.csv <(head -1 in.csv; grep ^k1,1, in.csv) &&"
            "faro cat out | sort | cmp - <(sort in.csv)",
            setting->flags);
    assert_prints("8\n",
                  "printf 'k\\n..\\n.\\n../x\\na/b\\na%%2Fb\\n\"\"\\n/\\n\"a\"\\na\\n' > odd.csv &&"
                  "faro partition --partitioner value --by k -o odd odd.csv &&"
                  "find odd -mindepth 2 -maxdepth 2 -name 'part-*' | wc -l");
    assert_refused("long.csv:3", "printf 'k\\na\\n%%0300d\\n' 0 > long.csv &&"
                                 "faro partition --partitioner value --by k -o long long.csv");
    assert_shell("test ! -e long");
}

Test(partition, equal_json_numbers_share_one_name)
{
    assert_prints("k=0.5 k=1500\n",
                  "printf '{\"k\":%%s}\\n' 1.5e3 0.50 1500 5e-1 1500.0 > in.jsonl &&"
                  "faro partition --partitioner value --by k -o out in.jsonl && cd out && echo k*");
}

Test(partition, replacing_its_own_input_is_synced)
{
    if (sanitized() || shell("strace -o /dev/null true") != 0)
        cr_skip_test("needs ptrace, and no sanitizer");
    assert_prints("1\n1\n0\n", "seq 9 > in && faro partition -n 2 --files -o out in &&"
                               "for from in out out/part-00001 in; do strace -f -o trace -e syncfs"
                               " faro partition -n 2 --files --force -o out $from || exit;"
                               "awk '/syncfs/ { seen = 1 } END { print +seen }' trace; done");
    assert_shell(
        "strace -f -o trace faro shuf --shards 2 --force -o out out && grep -q syncfs trace");
}

Test(partition, a_real_csv_comes_back_row_for_row)
{
    FOR_EACH_SETTING (setting)
        assert_prints(
            "0|1|1\n",
            "faro partition %s -n 16 --by 'Organization Name' --force -o out " OUI " &&"
            "faro cat out > all.csv && faro cat out -p 3 > one.csv &&"
            "test $(wc -c < all.csv) = $(wc -c < " OUI ") &&"
            "sqlite3 :memory: '.import --csv " OUI " a' '.import --csv all.csv b'"
            " '.import --csv one.csv c' 'create view x as select *, row_number() over (partition by"
            " \"Organization Name\" order by rowid) from a' 'create view y as select *, "
            "row_number()"
            " over (partition by \"Organization Name\" order by rowid) from b' 'select (select"
            " count(*) from (select * from x except select * from y)), (select count(*) from a) ="
            " (select count(*) from b), (select count(*) from c) = (select count(*) from a where"
            " \"Organization Name\" in (select \"Organization Name\" from c))'",
            setting->flags);
}

Test(partition, semicolon_tables_and_fixed_records)
{
    assert_shell("faro partition -n 8 -t ';' --by 3 --codec zstd -o u " UNICODE " &&"
                 "faro cat u | sort -s -t ';' -k3,3 | cmp - <(sort -s -t ';' -k3,3 " UNICODE ")");
    assert_shell(
        "seq -w 10000 99999 > in && faro partition -n 5 --format fixed:6 --by 3+2"
        " --codec lz4 -o f in && faro cat f | sort | cmp - in &&"
        "for p in {0..4}; do faro cat f -p $p | cut -c4,5 | sort -u || exit; done | wc -l |"
        " grep -x 100");
}

Test(partition, ten_thousand_files_with_few_descriptors)
{
    assert_prints("10000\n", "seq 300000 > in; ulimit -n 64;"
                             "faro partition -n 10000 --files -S 1M -o out in &&"
                             "cat out/part-* | sort -n | cmp - in && ls out | grep -c ^part-");
}

Test(partition, files_keep_their_order_when_large_batches_follow_one_too_small_to_append)
{
    assert_shell("seq 1000 | gzip > small.gz; seq 1001 1500000 > large;"
                 "faro partition -n 50 -o maps small.gz large && faro cat maps > expected");
    assert_shell(
        "cat large | faro partition -n 50 --files -S 64M --stats stats -o out small.gz - &&"
        " cat out/part-* | cmp - expected && grep -q 'merged.: .yes' stats");
}

Test(partition, empty_input_gives_an_empty_dataset)
{
    assert_prints("", "faro partition -n 3 -o a < /dev/null && faro cat a &&"
                      "faro partition -n 3 --partitioner range -o b < /dev/null && faro cat b");
    assert_prints("k,v\n",
                  "printf 'k,v\\n\\n\\r\\n' > in.csv;"
                  "faro partition -n 2 --by k --files -o c in.csv && cat c/part-00001.csv");
}

Test(partition, bad_input_publishes_nothing)
{
    assert_shell("seq 100000 | sed 's/$/,x/' > rows; (echo k,v; cat rows; echo 7; cat rows; echo 8)"
                 " > short.csv; (echo k,v; cat rows; echo '1,\"open'; cat rows) > open.csv");
    FOR_EACH_SETTING (setting) {
        assert_refused("short.csv:100002", "faro partition %s -n 900 --by v -o out short.csv",
                       setting->flags);
        assert_refused("open.csv:100002", "faro partition %s -n 3 --by k --files -o out open.csv",
                       setting->flags);
    }
    assert_refused("missing", "faro partition -n 2 -o out rows missing");
    assert_refused("'k', 'v'", "faro partition -n 2 --by key -o out short.csv");
    assert_refused("UTF-16",
                   "iconv -t UTF-16LE short.csv > wide.csv; faro partition -n 2 -o out wide.csv");
    assert_refused("raise --memory", "head -c 9M /dev/zero | faro partition -n 2 -S 64M -o out");
    assert_refused("rows", "faro partition -n 2 --format fixed:1000 -o out rows");
    assert_refused("standard output", "faro partition -n 2 -o - rows");
    assert_refused("-n", "faro partition -o out rows");
    assert_shell("test ! -e out && test -z \"$(ls -A tmp)\"");
}

Test(partition, an_interrupt_leaves_nothing_and_keeps_the_old_dataset)
{
    static const char *const ways[] = {"partition -n 3", "partition -n 300 --files",
                                       "partition --partitioner value --by 2"};
    assert_shell("mkfifo pipe && seq 5 | faro partition -n 1 -o old");
    /* The pipe stays open, so the job is still waiting for input when the signal comes. */
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        assert_prints("143\n1 2 3 4 5\n",
                      "faro %s -S 1M --force -o old -o new/deep < pipe & exec 3> pipe;"
                      "seq -f $'%%.0f\\tx' 500000 >&3; test -d new/deep/.faro-staging || exit;"
                      "kill $!; wait $!; echo $?; faro cat old | xargs;"
                      "test ! -e new && test ! -e old/.faro-staging",
                      ways[i]);
}

Test(partition, a_full_disk_is_an_error_and_leaves_nothing)
{
    if (shell("mkdir small && unshare -rm mount -t tmpfs none small") != 0)
        cr_skip_test("a private mount namespace is not allowed here");
    assert_shell("seq 400000 > in");
    FOR_EACH_SETTING (setting) {
        static const char *const ways[] = {"-n 3 -o small/out", "-n 3 --files -o small/out",
                                           "-n 9000 -T small -o out"};
        for (size_t way = 0; way < (setting->spills ? 3U : 2U); way++) {
            /* Through a pipe, or the size would be known and the job refused at the start. */
            assert_refused("No space left",
                           "unshare -rm sh -c 'mount -t tmpfs -o size=512k none small;"
                           "cat in | faro partition %s %s; s=$?; ls -A small; exit $s'",
                           setting->flags, ways[way]);
            cr_assert_str_empty(shell_out());
            assert_shell("test ! -e out");
        }
    }
}

Test(partition, io_uring_carries_the_spills_and_the_output)
{
    if (sanitized() || shell("strace -o /dev/null faro sort --io uring") != 0)
        cr_skip_test("needs io_uring and ptrace, and no sanitizer");
    assert_shell(
        "seq 1000000 > in && strace -f -o trace -e write,pwrite64,writev,io_uring_enter"
        " faro partition -n 3000 -S 1M --stats stats -o out in && grep -q io_uring_enter trace &&"
        "awk '/write/ { bytes += $NF } END { exit bytes > 100000 }' trace");
    cr_assert_gt(stats_number("stats", "spill_bytes"), 5 * MIB);
}

Test(partition, stays_within_its_budget)
{
    if (sanitized())
        cr_skip_test("a sanitizer's memory is not ours");
    static const char *const ways[] = {
        "-n 200 in",
        "-n 20000 < <(cat in)",
        "-n 200 --files --suffix .gz --parallel 8 in",
        "-n 16777216 --codec zstd in",
        "-n 50 --partitioner range --sort-by 1:r < <(cat in)",
    };
    assert_shell(
        "(seq -f %%040.0f 2000000; for i in 1 2 3; do head -c 8000000 /dev/zero | tr '\\0' $i;"
        " echo; seq 100000; done) > in");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        assert_shell("faro partition -S 64M --stats stats --force -o out %s", ways[i]);
        cr_assert_leq(stats_number("stats", "peak_rss_bytes"), 64 * MIB, "%s", ways[i]);
        cr_assert_eq(stats_number("stats", "records_out"), 2300003);
    }
}

Test(partition, the_longest_sort_keys_fit_with_many_workers)
{
    static const char *const ways[] = {"-n 5", "-n 5 --by 1,2 --files", "-n 5 --partitioner range"};
    assert_shell("for i in {1..7}; do head -c 8388000 /dev/zero | tr '\\0' $i; printf '\\tx\\n';"
                 "seq -f $'%%.0f\\ty' $((i %% 3 * 40000)); done > in");
    for (size_t i = 0; i < COUNT_OF(ways); i += case_stride()) {
        assert_shell("faro partition -S 64M --parallel 8 --sort-by 1 --stats stats --force -o out"
                     " %s in",
                     ways[i]);
        cr_assert(sanitized() || stats_number("stats", "peak_rss_bytes") <= 64 * MIB);
        cr_assert_eq(stats_number("stats", "records_out"), 280007);
    }
}

Test(partition, cat_merges_maps_that_all_reach_a_long_record_at_once)
{
    assert_shell(
        "for i in {1..7}; do seq -f $'%%.0f\\t'$i 40000; printf z;"
        "head -c 8388000 /dev/zero | tr '\\0' $((i * 3 %% 5)); printf '\\t%%s\\n' $i; done > in;"
        "faro partition -S 64M -n 1 --sort-by 1 -o out in &&"
        "faro cat -S 64M --stats stats out | cmp - <(sort -s -k1,1 in)");
    cr_assert(sanitized() || stats_number("stats", "peak_rss_bytes") <= 64 * MIB);
    cr_assert_gt(stats_number("stats", "merge_passes"), 1);
}
