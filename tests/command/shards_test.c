/* Shards of limited size, against GNU split and awk; and shards that have been moved away. */
#include "support/support.h"

/* Rows of uneven length, with a hot key and one row that is larger than a shard. */
static void enter(void)
{
    sandbox_enter();
    assert_shell(
        "awk 'BEGIN { print \"k,n,text\"; for (n = 0; n < 30000; n++)"
        "printf \"%%d,%%d,%%s\\n\", n %% 3 ? n * 7919 %% 11 : 4, n, "
        "substr(\"abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz\", n %% 47) }' >rows &&"
        "(head -9000 rows; printf '2,-1,%%070000d\\n' 0; tail -n +9001 rows) >in.csv");
}

TestSuite(shards, .init = enter, .fini = sandbox_leave, .timeout = 600);

/* Cuts standard input into PREFIX00000.csv ..., each with the first line. */
#define CUT                                                                                        \
    "cut_up() { awk -v prefix=$1 -v bytes=$2 -v records=$3 '"                                      \
    "function next_file() { close(file); file = sprintf(\"%%s%%05d.csv\", prefix, number++);"      \
    "  print header > file; size = length(header) + 1; count = 0 }"                                \
    "NR == 1 { header = $0; next_file(); next }"                                                   \
    "count == records || (count && size + length + 1 > bytes) { next_file() }"                     \
    "{ print > file; size += length + 1; count++ }'; }; "
#define LIMITS "--shard-size 40K --shard-records 1100"
#define AS_LIMITS "40960 1100"
#define SAME "diff -rq -x _manifest.json model out"

Test(shards, sorted_shards_are_those_of_a_model_under_every_setting)
{
    assert_shell(CUT "mkdir model; (head -1 in.csv; tail -n +2 in.csv | sort -s -t, -k1,1) |"
                     "cut_up model/part- " AS_LIMITS);
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++)
        assert_shell("cat in.csv | faro sort %s --format csv --by k " LIMITS
                     " --force -o out &&" SAME,
                     setting->flags);
    assert_shell("faro inspect --verify out && grep -q '\"faro_dataset\": 1' out/_manifest.json");
}

Test(shards, lines_are_cut_as_gnu_split_cuts_them)
{
    assert_shell("sort rows >sorted; mkdir model; split -d -a 5 -C 100000 sorted model/part- &&"
                 "faro sort --shard-size 100000 --suffix '' -o out rows &&" SAME);
    assert_shell(
        "rm model/*; split -d -a 5 -l 7001 sorted model/part- && split -n r/3 sorted &&"
        "faro sort -mu --shard-records 7001 --suffix '' --force -o out xa? sorted &&" SAME);
    assert_prints("10001 10000 10000 30001\n",
                  "faro sort -m --shards 3 --force -o out xa? && cat out/part-* | cmp - sorted &&"
                  "wc -l out/part-* | awk '{ print $1 }' | xargs");
}

Test(shards, the_size_counts_before_compression_and_disks_take_turns)
{
    assert_shell(CUT "mkdir model; faro shuf --seed 1 in.csv | cut_up model/part- " AS_LIMITS);
    assert_shell("faro shuf --seed 1 " LIMITS " --suffix .csv.gz -o out -o more in.csv &&"
                 "faro cat out | cmp - <(faro shuf --seed 1 in.csv) && ls more/part-00001.csv.gz &&"
                 "mv more/part-* out && gunzip out/part-* &&" SAME);
}

Test(shards, no_records_make_one_shard_and_a_full_one_is_the_last)
{
    assert_prints("k,n,text\n",
                  "head -1 in.csv | faro shuf --header " LIMITS " -o a && cat a/part-*");
    assert_prints("2\n", "seq 6 | faro sort --shard-records 3 -o b && ls b/part-* | wc -l");
    assert_prints("4\n",
                  "head -5 in.csv | faro shuf --header --shard-size 1 -o c && ls c/p* | wc -l");
}

static void assert_partitions_cut(const char *job)
{
    assert_shell(CUT "rm -rf whole model; faro partition %s -o whole in.csv && cd whole &&"
                     "for file in $(find . -name 'part-*'); do mkdir -p ../model/$(dirname $file);"
                     "  case $file in *=*) stem=${file%%00000.csv};; *) stem=${file%%.csv}-;; esac;"
                     "  cut_up ../model/$stem " AS_LIMITS " <$file; done",
                 job);
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i += case_stride())
        assert_shell("faro partition %s %s " LIMITS " --force -o out in.csv &&" SAME, job,
                     all[i].flags);
    assert_shell("faro inspect --verify out && for range in 0 2 1-3; do "
                 "faro cat -p $range out | cmp - <(faro cat -p $range whole) || exit; done");
}

Test(shards, each_partition_is_cut_like_a_file_of_its_own)
{
    assert_partitions_cut("-n 4 --by k --files");
    assert_partitions_cut("-n 4 --by k --files --sort-by text");
    assert_partitions_cut("--partitioner value --by k");
}

Test(shards, partitions_too_many_to_append_to_are_cut_too)
{
    assert_shell("faro partition -n 300 --by n --files -o whole in.csv &&"
                 "faro partition -n 300 --by n --files -S 4M --shard-records 60 --stats s.json "
                 "-o out in.csv && grep -q '\"merged\": \"yes\"' s.json &&"
                 "faro cat out | cmp - <(faro cat whole)");
    assert_prints("61\n", "wc -l out/part-*-00000.csv | awk '/part/ { print $1 }' | sort -u");
}

Test(shards, readers_of_partitions_find_all_their_files)
{
    assert_shell(
        "(echo k,v; seq 0 10 | sed 's/.*/&,v&/') >keys.csv; for name in in keys; do "
        "faro partition -n 5 --by k --files --shard-records 900 --suffix .csv.zst -o $name "
        "$name.csv || exit; done");
    assert_shell(
        "faro join --by k --explain in keys | grep 'shuffle: no: both datasets' &&"
        "faro join --by k in keys | sort | cmp - <(faro join --by k in.csv keys.csv | sort)");
    assert_shell("faro reduce --by k --count in | sort |"
                 "cmp - <(faro reduce --by k --count in.csv | sort)");
    assert_shell("faro plan --target 1K in | while read -r task; do faro cat --no-header in $task;"
                 "done | cmp - <(faro cat --no-header in)");
    assert_shell("grep -q '\"faro_dataset\": 2' in/_manifest.json && rm in/part-*-00001.csv.zst");
    assert_refused("00001.csv.zst is missing", "faro join --by k in keys");
}

Test(shards, samples_of_format_version_2_are_read)
{
    assert_shell("cd \"$FARO_SOURCE/tests/data/golden-v2\" && faro inspect --verify sharded &&"
                 "faro cat sharded | cmp - ../golden-v1/hashed.csv &&"
                 "faro cat splits | cmp - <(faro shuf --seed 7 ../golden-v1/input.csv) &&"
                 "faro cat splits/valid | cmp - <(faro cat -p 1 splits)");
}

Test(shards, moved_shards_are_usable_and_never_missed_in_silence)
{
    assert_shell("faro shuf --shard-records 7000 -o out in.csv && mkdir test &&"
                 "mv out/part-0000[13].csv test");
    static const char *const counts[] = {"faro reduce --count out | tail -1",
                                         "faro reduce --count out /dev/null | tail -1",
                                         "faro cat --no-header out | wc -l"};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        assert_prints("16001\n", "%s", counts[i]);
        cr_assert(strstr(shell_err(), "2 of its 5 shards") &&
                      strstr(shell_err(), "14000 of its 30001"),
                  "%s", shell_err());
    }
    assert_prints("count\n16001\ncount\n14000\n",
                  "faro reduce --count out/part-* 2>&1 && faro reduce --count test 2>&1");
    assert_prints("7000\n", "faro cat -p 2 --no-header out | wc -l");
    assert_refused("part-00001.csv is missing", "faro cat -p 1 out");
    assert_refused("part-00001.csv is missing", "faro inspect --verify out");
    assert_prints("count\n30001\n", "cp test/* out && faro reduce --count out 2>&1");
    assert_refused("is missing", "rm out/part-* && faro reduce --count out");
    assert_shell("faro shuf --shards 2 --force -o out in.csv");
}

Test(shards, a_job_that_takes_no_warnings_refuses_missing_shards)
{
    assert_shell("faro shuf --shards 2 -o out in.csv && rm out/part-00000.csv");
    faro_job *job;
    assert_ok(faro_job_create(NULL, "sort", &job));
    assert_ok(faro_job_set(job, "output", "sorted"));
    assert_ok(faro_job_add_input(job, "out"));
    cr_assert_eq(faro_job_run(job), FARO_E_CORRUPT);
    faro_job_destroy(job);
}

Test(shards, bad_options_are_refused_before_the_input_is_looked_at)
{
    static const char *const cases[][2] = {
        {"sort --shard-size 1M", "--shard-size needs -o"},
        {"sort --shard-records 5 -o -", "--shard-records needs -o"},
        {"sort --shard-size 0 -o out", "not a shard's size"},
        {"sort --shard-size 5% -o out", "not a shard's size"},
        {"shuf --shard-records 0 -o out", "from 1"},
        {"shuf --shards 2 --shard-size 1M -o out", "drop it"},
        {"sort -u --shards 2 -o out", "in place of --shards"},
        {"sort --force -o out", "need --shards"},
        {"partition -n 2 --shard-size 1M -o out", "add --files"},
        {"sort --level 3 -o out.txt", "ends in .gz"},
        {"shuf --level 3 --shards 2 --suffix .txt -o out", "end --suffix with"},
        {"reduce --level 10 -o out.xz", "highest is --level 9"},
        {"partition -n 2 --level 3 --codec lz4 -o out", "no levels"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][1], "faro %s absent", cases[i][0]);
    assert_refused("add --codec zstd", "faro partition -n 2 --level 3 -o out in.csv");
    assert_refused("end --suffix with", "faro partition -n 2 --files --level 3 -o out in.csv");
    assert_refused("ends in .gz", "faro sort --level 3 in.csv");
    assert_shell("[ ! -e out ]");
}
