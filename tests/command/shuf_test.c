#include <math.h>
#include <stdio.h>

#include "support/support.h"

SANDBOX_SUITE(shuf_command);

/* The order that docs/specifications.md specifies, from the tests' own SplitMix64. */
static void write_model(const char *path, uint64_t seed, const size_t *counts, size_t inputs)
{
    FILE *file = fopen("keyed", "w");
    cr_assert(file);
    uint64_t states = random_next(&seed);
    for (size_t input = 0, line = 1; input < inputs; input++) {
        uint64_t state = random_next(&states);
        for (size_t record = 0; record < counts[input]; record++)
            fprintf(file, "%016llx %zu\n", (unsigned long long)random_next(&state), line++);
    }
    cr_assert(fclose(file) == 0);
    assert_shell("sort -s -k1,1 keyed | cut -d' ' -f2 > %s", path);
}

Test(shuf_command, gives_the_specified_order_under_every_setting)
{
    assert_shell("seq 100000 > a; : > b; seq 100001 160000 | gzip -1 > c.gz");
    write_model("expected", 7, (size_t[]){100000, 0, 60000}, 3);
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        assert_shell("cat a | faro shuf %s --seed 7 --stats s.json - b c.gz | cmp - expected",
                     setting->flags);
        cr_assert_eq(stats_number("s.json", "spills") > 0, setting->spills, "%s", setting->flags);
        assert_shell("faro shuf %s --seed 7 -n 50000 a b c.gz | cmp - <(head -n 50000 expected)",
                     setting->flags);
        assert_shell("faro shuf %s --seed 7 --shards 7 --force -o out a b c.gz &&"
                     "cat out/part-* | cmp - expected",
                     setting->flags);
    }
}

Test(shuf_command, small_inputs_in_one_batch_keep_the_specified_order)
{
    size_t counts[300];
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        counts[i] = 7;
    write_model("expected", 7, counts, COUNT_OF(counts));
    assert_shell("mkdir in && seq 2100 | split -a 3 -l 7 - in/");
    assert_shell("faro shuf --seed 7 in | cmp - expected");
    assert_shell("faro shuf --seed 7 -S 256K -n 99 in | cmp - <(head -n 99 expected)");
}

Test(shuf_command, a_seeds_order_never_changes)
{
    assert_prints("4 8 2 7 5 1 10 6 9 3\n", "seq 10 | faro shuf --seed 7 | xargs");
}

#define SIDE 20

/* Fails when a table of SIDE by SIDE counts is too uneven, or too even, by five deviations. */
static void assert_uniform(const unsigned *cells, double total, double freedom)
{
    double expected = total / (SIDE * SIDE), chi_square = 0;
    for (size_t i = 0; i < SIDE * SIDE; i++)
        chi_square += (cells[i] - expected) * (cells[i] - expected) / expected;
    cr_assert(fabs(chi_square - freedom) < 5 * sqrt(2 * freedom), "chi-square is %g", chi_square);
}

Test(shuf_command, places_and_neighbours_pass_chi_square_with_spills)
{
    const unsigned lines = 200000, band = lines / SIDE;
    for (int seed = 0; seed < 3; seed++) {
        assert_shell("seq 0 %u | faro shuf -S 256K --seed %d --stats s.json", lines - 1, seed);
        cr_assert_gt(stats_number("s.json", "spills"), 1);
        unsigned places[SIDE * SIDE] = {0}, neighbours[SIDE * SIDE] = {0};
        char *at = (char *)shell_out();
        for (unsigned place = 0, previous = 0; place < lines; place++) {
            unsigned line = strtoul(at, &at, 10);
            places[line / band * SIDE + place / band]++;
            neighbours[line % SIDE * SIDE + previous % SIDE]++;
            previous = line;
        }
        assert_uniform(places, lines, (SIDE - 1) * (SIDE - 1));
        assert_uniform(neighbours, lines, (SIDE - 1) * (SIDE - 1));
    }
}

Test(shuf_command, files_with_equally_many_lines_stay_aligned)
{
    assert_shell(
        "seq 30000 > short; awk '{ printf \"%%d %%*s\\n\", $1, $1 %% 97, \"\" }' short > long");
    assert_prints("30000\n", "faro shuf --seed 3 --parallel 1 short | tee expected | wc -l");
    assert_shell("faro shuf --seed 3 -S 256K --parallel 3 < long | cut -d' ' -f1 | cmp - expected");
}

Test(shuf_command, without_a_seed_it_picks_one_and_reports_it)
{
    assert_shell("seq 100 > in; faro shuf --stats s.json in > out");
    assert_shell("faro shuf in > again && ! cmp again out");
    assert_shell(
        "faro shuf --seed $(sed -n 's/.*\"seed\": \"\\(.*\\)\".*/\\1/p' s.json) in | cmp - out");
}

Test(shuf_command, a_small_sample_spills_nothing)
{
    assert_shell("seq 1000000 > in; faro shuf --seed 1 -o all in");
    assert_shell("faro shuf --seed 1 -n 100 -S 2M --stats s.json in | cmp - <(head -n 100 all)");
    cr_assert_eq(stats_number("s.json", "spill_bytes"), 0);
    assert_shell("faro shuf --seed 1 -n 1 -n 5 in | cmp - <(head -n 1 all)");
    assert_prints("", "faro shuf -n 0 in");
    assert_prints("1\n2\n", "seq 2 | faro shuf -n 9 | sort");
}

Test(shuf_command, keeps_records_whole_and_the_header_on_top)
{
    write_text("x.csv", "k,v\n\"a\nb\",1\n");
    assert_prints("k,v\n\"a\nb\",1\n", "faro shuf -o x.csv x.csv && cat x.csv");
    assert_prints("a\nb:c:", "printf 'c\\0a\\nb' | faro shuf -z | sort -z | tr '\\0' :");
    assert_shell(
        "seq 400 > r.fq; faro shuf r.fq | paste - - - - | sort -n | xargs -n1 | cmp - r.fq");
}

Test(shuf_command, shards_have_equal_counts_and_each_the_header)
{
    assert_shell("(echo id; seq 10) > x.csv; faro shuf --seed 1 --shards 4 -o out x.csv");
    assert_prints("4 4 3 3\n", "for f in out/part-0000?.csv; do wc -l < $f; done | xargs");
    assert_prints("id\n", "head -qn1 out/part-* | uniq");
    assert_shell("faro shuf --seed 1 x.csv > whole && faro cat out | cmp - whole");
    assert_shell(
        "faro shuf --seed 1 -n 150 --shards 200 --suffix .gz -o few <(seq 999) &&"
        "seq 999 | faro shuf --seed 1 > all && zcat few/part-* | cmp - <(head -n 150 all)");
    assert_prints("200\n", "ls few/part-*.gz | wc -l");
    assert_prints("0 0\n",
                  "faro shuf --shards 2 -o none /dev/null && stat -c %%s none/part-* | xargs");
}

Test(shuf_command, bad_input_publishes_nothing)
{
    write_text("x.csv", "k\n\"open\n");
    assert_refused("x.csv:2", "faro shuf --shards 2 -o out x.csv");
    assert_refused("x.csv:2", "faro shuf -o out x.csv");
    assert_prints("tmp\nx.csv\n", "ls -A");
    assert_refused("needs -o", "faro shuf --shards 2 x.csv");
    assert_refused("need --shards", "faro shuf --suffix .gz -o out x.csv");
    assert_refused("no key", "faro shuf --by k x.csv");
}
