/* shuf's weights, percentages and splits, against docs/specifications.md. */
#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/support.h"

SANDBOX_SUITE(corpus);

#define SEED 7
#define MILLION 1000000

static uint64_t step(uint64_t state, uint64_t n)
{
    state += n * 0x9e3779b97f4a7c15;
    return random_next(&state);
}

/* For --split a=5,b=3,c=2. */
static char split_of(const char *key)
{
    uint64_t partition = XXH3_64bits(key, strlen(key)) % (1 << 24);
    unsigned place = (unsigned __int128)step(step(SEED, 1), partition) * 10 >> 64;
    return place < 5 ? 'a' : place < 8 ? 'b' : 'c';
}

/* Writes in/0 and so on, and their draws in order as "expected". A row is KEY, SPLIT, number. */
static void write_model(const uint32_t *weights, size_t inputs, unsigned records)
{
    assert_shell("mkdir in");
    FILE *draws = fopen("draws", "w");
    cr_assert(draws);
    for (size_t input = 0; input < inputs; input++) {
        char text[64], key[16];
        sprintf(text, "in/%zu", input);
        FILE *file = fopen(text, "w");
        cr_assert(file);
        for (unsigned record = 0; record < records; record++) {
            sprintf(key, "k%u", record % 997);
            sprintf(text, "%s\t%c\t%zu.%012u\n", key, split_of(key), input, record);
            fputs(text, file);
            uint64_t first = step(step(step(SEED, 0), input), record);
            unsigned copies =
                weights[input] / MILLION + (step(first, 0) % MILLION < weights[input] % MILLION);
            for (unsigned copy = 0; copy < copies; copy++)
                fprintf(draws, "%016" PRIx64 " %s", copy ? step(first, copy) : first, text);
        }
        cr_assert(fclose(file) == 0);
    }
    cr_assert(fclose(draws) == 0);
    assert_shell("sort -s -k1,1 draws | cut -d' ' -f2 >expected");
}

#define WEIGHTED "--seed 7 --weight in/0=2.5 --weight '[23]=0.3' --weight 3=0"

static void write_weighted_model(void)
{
    write_model((uint32_t[]){2500000, MILLION, 300000, 0}, 4, 15000);
}

Test(corpus, weights_and_percentages_follow_the_model_under_every_setting)
{
    write_weighted_model();
    assert_shell("head -n $((($(wc -l <expected) * 15 + 500) / 1000)) expected >few");
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        assert_shell("faro shuf %s " WEIGHTED " --stats s.json in | cmp - expected",
                     setting->flags);
        cr_assert_eq(stats_number("s.json", "spills") > 0, setting->spills, "%s", setting->flags);
        assert_shell("faro shuf %s " WEIGHTED " -n 1.5%% in/0 <(cat in/1) in/2 in/3 | cmp - few",
                     setting->flags);
    }
    assert_shell("faro shuf " WEIGHTED " -n 100%% in | cmp - expected");
    assert_shell("faro shuf " WEIGHTED " -n 50%% -n 9 in | cmp - <(head -9 expected)");
    assert_prints("", "faro shuf -n 0%% in");
}

Test(corpus, a_percentage_holds_little_more_than_its_records)
{
    assert_prints("3000\n", "seq 300000 | faro shuf -n 1%% -S 512K --stats s.json | wc -l");
    cr_assert_lt(stats_number("s.json", "spill_bytes"), MIB);
}

Test(corpus, splits_are_exact_stretches_of_the_order)
{
    write_weighted_model();
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++)
        assert_prints(
            "10 1 1\n49001 750 250\n",
            "faro shuf %s " WEIGHTED " -n 50001 --split train=98,valid=1.5,test=0.5 "
            "--shard-records 5000 --force -o out in &&"
            "cat out/{train,valid,test}/part-* | cmp - <(head -50001 expected) &&"
            "for split in train valid test; do ls out/$split/part-* | wc -l; done | xargs &&"
            "for split in train valid test; do faro cat out/$split | wc -l; done | xargs",
            setting->flags);
    cr_assert(strstr(shell_err(), "may go to different splits; --by"), "%s", shell_err());
    assert_prints("3 3 2 1 1 0\n", "seq 10 | faro shuf --split a=80%%,b=20%% --shards 3 -o even &&"
                                   "for file in even/?/part-*; do wc -l <$file; done | xargs");
}

#define SPLITS_HOLD(rows)                                                                          \
    "for split in a b c; do faro cat out/$split | cmp - <(" rows " | awk -v s=$split '$2 == s') "  \
    "|| exit; done"

Test(corpus, a_keys_records_go_to_the_split_of_the_model)
{
    write_weighted_model();
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        assert_shell("faro shuf %s " WEIGHTED " --by 1 --split a=5,b=3,c=2 --shards 4 --force "
                     "-o out in &&" SPLITS_HOLD("cat expected"),
                     setting->flags);
        assert_shell("for split in a b c; do wc -l out/$split/part-* | awk '/part/ { n[++i] = $1 }"
                     "END { exit i != 4 || n[1] - n[4] > 1 || n[1] < n[4] }' || exit; done");
    }
    assert_shell("faro shuf " WEIGHTED
                 " --by 1 --split a=5,b=3,c=2 -n 9999 --shard-size 9K --force "
                 "-o out in &&" SPLITS_HOLD("head -9999 expected"));
    assert_shell("faro shuf " WEIGHTED
                 " --by 1 --split a=5,b=3,c=2 --select 3,2 --shards 2 --force "
                 "-o out in &&" SPLITS_HOLD("awk -v OFS='\\t' '{ print $3, $2 }' expected"));
}

Test(corpus, a_seeds_draws_never_change)
{
    assert_shell("seq 5 >a; seq 11 20 >b; seq 10 >c");
    assert_prints("12 5 4 20 1 16 14 3 2 3 5 1 2 4 5 18 2 1 3\n",
                  "faro shuf --seed 7 --weight a=2.5 --weight b=0.3 a b | xargs");
    assert_prints("4 8 2\n", "faro shuf --seed 7 -n 25%% c | xargs");
    assert_prints(
        "4 8 2 7 5 1 10\n6 9 3\n",
        "faro shuf --seed 7 --split x=2,y=1 -o out c && xargs <out/x/p* && xargs <out/y/p*");
    assert_prints("4 8 2 7 1 10 6 3\n5 9\n",
                  "faro shuf --seed 7 --split x=2,y=1 --by 1 -o keyed c &&"
                  "xargs <keyed/x/p* && xargs <keyed/y/p*");
}

Test(corpus, a_glob_matches_whole_names_anywhere_in_a_path)
{
    static const char *const cases[][2] = {
        {"wiki", "c\n"},       {"./data/wiki/", "c\n"}, {"*.txt", "b\n"},    {"a.*", "b c\n"},
        {"en/a.txt", "b c\n"}, {"data/*.txt", "a b\n"}, {"k=v.log", "a c\n"}};
    assert_shell("mkdir -p data/wiki/en; echo a >data/wiki/en/a.txt; echo b >data/wiki/k=v.log;"
                 "echo c >data/wikis.txt");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_prints(cases[i][1], "faro shuf --weight '%s=0' data | sort | xargs", cases[i][0]);
    assert_refused("'iki' matches no input", "faro shuf --weight '*=2' --weight iki=2 data");
}

Test(corpus, a_record_larger_than_a_workers_memory_is_drawn_too)
{
    assert_prints("3 3 3\n",
                  "(echo a; printf '%%03000000d\\n' 0; echo b) >in;"
                  "faro shuf -S 1M --weight in=3 in | sort | uniq -c | awk '{ print $1 }' | xargs");
}

Test(corpus, splits_appear_together_and_can_be_moved_apart)
{
    assert_shell("(echo k,n; seq 100 | sed 's/.*/&,&/') >in.csv; (cat in.csv; echo x,x) >bad.csv");
    assert_refused("bad.csv:102", "faro shuf --split a=1,b=1 --by n:n -o out bad.csv");
    assert_shell("[ ! -e out ] && faro shuf --split a=3,b=1 -o out in.csv");
    assert_refused("--force", "faro shuf --split a=1,c=1 -o out in.csv");
    assert_prints("count\n100\n", "faro reduce --count out");
    assert_prints("count\n25\n", "mv out/b held && faro reduce --count held 2>&1");
    assert_prints("count\n75\n", "faro reduce --count out");
    cr_assert(strstr(shell_err(), "25 of its 100 records"), "%s", shell_err());
    assert_prints("_manifest.json c d\n",
                  "cd out && faro shuf --split c=1,d=1 --force -o . ../in.csv &&"
                  "faro inspect --verify c >/dev/null && ls -A | xargs");
    assert_refused("notes", "touch out/c/notes; faro shuf --split a=1 --force -o out in.csv");
}

Test(corpus, parquet_is_split_and_sharded_too)
{
    require_python_packages();
    assert_shell(
        "$FARO_PYTHON -c \"import pyarrow as a, pyarrow.parquet as p; n = range(20000);"
        "p.write_table(a.table({'k': [f'k{i %% 997}' for i in n], 'n': n}), 'in.parquet')\"");
    assert_shell(
        "(echo k,n; seq 0 19999 | awk '{ print \"k\" $1 %% 997 \",\" $1 }') >in.csv;"
        "for kind in csv parquet; do "
        "faro shuf --seed 7 --split a=3,b=1 --by k --shard-records 3000 -o $kind in.$kind &&"
        "faro partition -n 3 --by k --files --shard-records 3000 -o $kind-parts in.$kind "
        "|| exit; done");
    assert_shell(
        "$FARO_PYTHON -c \"import glob, pyarrow.csv as c, pyarrow.parquet as p\n"
        "texts, tables = (sorted(glob.glob(f'{kind}*/**/part-*', recursive=True))"
        " for kind in ('csv', 'parquet'))\n"
        "assert len(texts) == len(tables) > 12\n"
        "for text, table in zip(texts, tables):"
        " assert c.read_csv(text).to_pydict() == p.read_table(table).to_pydict(), table\"");
    assert_shell("faro shuf --parquet-codec zstd --level 5 --shard-size 100K -o levels parquet/a");
}

Test(corpus, bad_options_are_refused_before_the_input_is_looked_at)
{
    static const char *const cases[][2] = {
        {"--split a=1,b=1", "--split needs -o"},
        {"--split a=1 -o x -o y", "one directory"},
        {"--split a=1,A=2 -o x", "named twice"},
        {"--split a/b=1 -o x", "cannot name a folder"},
        {"--split ..=1 -o x", "cannot name a folder"},
        {"--split _a=1 -o x", "cannot name a folder"},
        {"--split =1 -o x", "cannot name a folder"},
        {"--split a=1,b -o x", "'b' needs a share"},
        {"--split a=0 -o x", "'a' needs a share"},
        {"--split $(seq -s, -f s%g=1 65) -o x", "64 splits at most"},
        {"--split a=1,b=1 --by 1 -n 5 --shards 2 -o x", "use --shard-records"},
        {"--weight a", "not a glob and a number"},
        {"--weight a=-1", "not a glob and a number"},
        {"--weight a=1000.1", "not a glob and a number"},
        {"--weight a=0.1234567", "not a glob and a number"},
        {"-n 100.5%", "not a percentage"},
        {"-n %", "not a percentage"},
        {"-n 99999999999999999999999%", "not a percentage"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][1], "faro shuf %s absent", cases[i][0]);
}
