/* faro cat, plan and inspect, on fresh datasets and on those of format version 1. */
#include "support/support.h"

SANDBOX_SUITE(dataset_commands);

#define GOLDEN "\"$FARO_SOURCE\"/tests/data/golden-v1"

/* 30,000 rows, in several maps: "hot" has half of them, and 8 other keys share the rest. */
static void write_skewed(const char *flags)
{
    assert_shell("seq 30000 | awk 'BEGIN { print \"k,n\" } "
                 "{ print ($1 %% 2 ? \"hot\" : \"k\" $1 / 2 %% 8) \",\" $1 }' > in.csv && "
                 "faro partition -n 200 --by k --force -o out %s in.csv",
                 flags);
}

Test(dataset_commands, cat_gives_every_layout_alike)
{
    static const char *const layouts[] = {"-S 256K", "--codec zstd", "--codec lz4 -o more",
                                          "--files", "--files --suffix .csv.gz -o more"};
    write_skewed("");
    assert_shell("faro cat out > all && sort all | cmp - <(sort in.csv) && head -1 all | grep k,n");
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        write_skewed(layouts[i]);
        assert_shell("faro cat out | cmp - all && faro cat --no-verify out > file && cmp file all");
        assert_shell("faro cat out -p 0-99 > file && faro cat out -p 100-199 --no-header >> file "
                     "&& cmp file all && faro inspect --verify out");
    }
}

Test(dataset_commands, cat_merges_a_sorted_dataset)
{
    write_skewed("");
    assert_shell("faro partition -n 1 --sort-by k:r -S 256K -o sorted in.csv && "
                 "faro cat sorted --no-header | cmp - <(tail -n +2 in.csv | sort -s -t, -k1,1r)");
}

Test(dataset_commands, mistakes_are_named)
{
    write_skewed("");
    assert_refused("its partitions are 0-199", "faro cat out -p 200");
    assert_refused("has no map 99", "faro cat out --maps 99");
    assert_refused("no dataset has that many", "faro cat out -p 4294967296");
    assert_refused("tmp is not a dataset", "faro cat tmp");
    assert_refused("not a directory", "faro inspect in.csv");
    assert_refused("No such file", "faro plan gone");
    assert_refused("name one dataset", "faro cat");
    assert_refused("more than 0", "faro plan out --target 0");
    assert_refused("No space left", "faro cat out --no-header > /dev/full");
    /* All of it fits a pipe, so the reader must be gone first. */
    assert_prints("141\n", "exec 3> >(true); wait $!; faro cat out >&3; echo $?");
}

Test(dataset_commands, damage_stops_cat_and_verify)
{
    write_skewed("");
    assert_shell("printf X | dd of=out/map-1-00000.data bs=1 seek=100 conv=notrunc");
    assert_refused("map-1-00000.data is damaged: bytes 0-16383", "faro cat out > got");
    assert_refused("do not match their checksum", "faro inspect --verify out");
    assert_shell("! grep X got && faro cat --no-verify out | grep -c X");

    assert_shell("seq 5 | faro partition -n 1 --files -o files && "
                 "printf X | dd of=files/part-00000 bs=1 seek=1 conv=notrunc");
    assert_refused("holds 4 records, but was written with 5", "faro inspect --verify files");
}

Test(dataset_commands, plans_feed_xargs)
{
    write_skewed("");
    assert_shell(
        "faro cat out --no-header > all && faro plan out --target 1 > tasks && "
        "test $(wc -l < tasks) -le 9 && xargs -L1 faro cat out --no-header < tasks | cmp - all");
    assert_prints("1\n", "faro plan out | wc -l");
    assert_prints("-p 0 --maps 0\n-p 0 --maps 1\n",
                  "faro plan " GOLDEN "/plain --target 1 --split | head -2");
    assert_prints("",
                  "faro partition -n 3 -o empty < /dev/null && faro plan empty && faro cat empty");
    assert_shell("faro inspect --verify empty | grep '3, 3 empty'");
}

Test(dataset_commands, inspect_names_the_key_s_columns)
{
    assert_prints("partitioner  hash, by '3,1' ('c,d', 'a')\nsorted by    '2:nr' ('b')\n",
                  "printf 'a,b,\"c,d\"\\n1,2,3\\n' | faro partition --format csv -n 2 --by 3,a "
                  "--sort-by b:nr -o named && faro inspect named | grep ' by .*('");
    assert_prints("partitioner  hash, by '1'\n",
                  "seq 3 | faro partition -n 2 --by 1 -o bare && faro inspect bare | grep hash");
}

Test(dataset_commands, inspect_finds_the_skew_and_its_key)
{
    write_skewed("-o more");
    assert_shell("faro inspect out > report && grep -E \"15000 records +50.0%%.* 'hot'\" report && "
                 "grep -c '1875 records' report | grep -x 8 && grep more report");
    assert_shell("faro inspect --json out > report && "
                 "grep -F '{\"key\": [\"hot\"], \"records\": 15000' report && "
                 "grep -E '\"skew\": 1[0-9][0-9]\\.' report && grep '\"records\": 30000' report");
    assert_shell("sed 's/.*partition_bytes\": .//; s/]}//; s/, /\\n/g' report > sizes && "
                 "grep \"\\\"empty_partitions\\\": $(grep -cx 0 sizes),\" report && "
                 "test $(awk '{ n += $1 } END { print n }' sizes) = $(tail -n +2 in.csv | wc -c)");
}

Test(dataset_commands, version_1_stays_readable)
{
    static const char *const names[] = {"plain", "zstd", "lz4", "spread/first", "files", "gzip"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_shell("cd " GOLDEN " && faro inspect --verify %s && faro cat %s | cmp - hashed.csv",
                     names[i], names[i]);
    assert_shell("cd " GOLDEN " && faro cat sorted | cmp - sorted.csv");
    assert_shell("cd " GOLDEN " && faro cat hive | cmp - by-kind.csv");
    assert_refused("do not match their checksum", "faro cat " GOLDEN "/damaged");
}

Test(dataset_commands, version_1_is_still_what_is_written)
{
    assert_shell("faro partition -n 4 --by name -o out " GOLDEN "/input.csv && "
                 "faro cat out | cmp - " GOLDEN "/hashed.csv");
}
