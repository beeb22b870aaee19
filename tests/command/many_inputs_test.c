/* Jobs over thousands of small files, which are read many to a batch and listed in scratch. */
#include <stdio.h>

#include "resume/killer.h"
#include "source/operand_list.h"

SANDBOX_SUITE(many_inputs);

/* Writes in/0000.csv and so on, with up to 40 rows each, and `all.csv` with all of their rows. */
static void write_tables(unsigned count)
{
    uint64_t seed = count;
    assert_shell("mkdir in");
    FILE *all = fopen("all.csv", "w");
    cr_assert(all && fputs("key,n\n", all) >= 0);
    for (unsigned i = 0, n = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "in/%04u.csv", i);
        FILE *file = fopen(path, "w");
        cr_assert(file && fputs("key,n", file) >= 0);
        for (unsigned rows = random_below(&seed, 41); rows; rows--, n++) {
            unsigned key = random_below(&seed, 500);
            fprintf(file, "\nk%u,%u", key, n);
            fprintf(all, "k%u,%u\n", key, n);
        }
        cr_assert(fputs(i % 3 ? "\n" : "", file) >= 0 && fclose(file) == 0);
    }
    cr_assert(fclose(all) == 0);
}

Test(many_inputs, give_what_one_file_gives_in_as_few_maps)
{
    write_tables(400);
    assert_shell("gzip in/0007.csv in/0399.csv && "
                 "(echo key,n; tail -n +2 all.csv | sort -s -t, -k1,1) > sorted && "
                 "faro partition -n 20 --by key -o one all.csv && faro cat one > hashed && "
                 "faro partition -n 7 --partitioner round-robin -o dealt all.csv");
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        const char *flags = setting->flags;
        assert_shell("faro sort %s -s --by key in | cmp - sorted", flags);
        assert_shell("faro partition %s -n 20 --by key --force -o out in && "
                     "faro cat out | cmp - hashed",
                     flags);
        if (!setting->spills)
            assert_shell("[ $(ls out | wc -l) -lt 30 ]");
        assert_shell("faro partition %s -n 7 --partitioner round-robin --force -o out in && "
                     "faro cat out | cmp - <(faro cat dealt)",
                     flags);
    }
}

Test(many_inputs, range_bounds_do_not_depend_on_the_batches)
{
    write_tables(3000);
    assert_shell("faro partition -n 3 --partitioner range --by n:n --files -o a in && "
                 "faro partition -n 3 --partitioner range --by n:n --files -o b in -S 300K && "
                 "wc -l a/part-* | tr a b | cmp - <(wc -l b/part-* | tr a b)");
}

Test(many_inputs, the_earliest_fault_is_named_by_file_and_line)
{
    static const char *const jobs[] = {"sort --by n:n", "partition -n 3 --by n:n -o out",
                                       "reduce --by key --sum n", "sort -m --by n:n"};
    write_tables(3000);
    assert_shell("echo other,columns > in/0702.csv && echo key,n,x > in/2900.csv");
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        write_text("in/0700.csv", "key,n\n\n\"a\nb\",99999\nc,x\n");
        assert_refused("in/0700.csv:5: ", "faro %s --parallel 2 in", jobs[i]);
        /* A quote must not take in the next file's rows. */
        write_text("in/0700.csv", "key,n\na,99999\n\"b,2\n");
        write_text("in/0701.csv", "key,n\nc\",3\n");
        assert_refused("in/0700.csv:3: ", "faro %s --parallel 2 in", jobs[i]);
        write_text("in/0700.csv", "");
        assert_refused("in/0702.csv:1: the header", "faro %s --parallel 2 in", jobs[i]);
    }
}

Test(many_inputs, warnings_and_rejects_stay_with_their_file)
{
    write_tables(100);
    write_text("in/0050.csv", "key,n\na,1\nb,2,extra\n");
    assert_shell("faro sort --by key in 2>&1 >/dev/null | grep -q 'in/0050.csv:3: '");

    write_text("in/0050.csv", "key,n\na,-1\nb,x\nc,-2\n");
    write_text("in/0060.csv", "key,n\nd,y\ne,-3\n");
    assert_prints("key,n e,-3 c,-2 a,-1\n",
                  "faro sort --by n:n --rejects bad in > out && head -n 4 out | xargs");
    assert_prints("b,x d,y\n", "grep -v key bad | xargs");

    assert_shell("mkdir j && for i in 1 2 3; do echo '{\"k\":1}' > j/$i.jsonl; done && "
                 "echo '{}' >> j/2.jsonl");
    assert_shell("faro partition -n 2 --by k -o parts j 2>&1 | grep -q 'j/2.jsonl: '");
}

Test(many_inputs, merge_as_gnu_sort_does_even_out_of_order)
{
    static const char *const flags[] = {"",           "-u", "-r", "-s -t, -k1,1", "-u -t, -k1,1",
                                        "-t, -k2,2nr"};
    write_tables(1500);
    assert_shell("printf 'k2%%0300000d\\nk1\\nk3\\n' 0 > in/0100.csv && seq 50000 > in/0200.csv");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        assert_shell("sort -m --batch-size 100 %s in/* > expected", flags[i]);
        assert_shell("faro sort -m %s in/* --stats s.json | cmp - expected", flags[i]);
        assert_shell("[ $(wc -l < expected) = %d ]", (int)stats_number("s.json", "records_out"));
        assert_shell("faro sort -m %s -S 512K --parallel 2 in/* | cmp - expected", flags[i]);
    }
    assert_refused("in/0000.csv:", "faro sort -m --by n:nr in");
}

Test(many_inputs, a_directory_beyond_the_memory_is_read_in_name_order)
{
    assert_shell("mkdir -p d/a d/a.b d/a-b/c && for sub in . a a.b a-b a-b/c; do "
                 "seq -f \"$sub %%g\" 700 | split -a 2 -d -l 7 - d/$sub/x && "
                 "seq -f \"$sub %%g\" 700 | split -a 3 -d -l 1 - d/$sub/; done");
    assert_shell("find d -type f | tr / '\\1' | sort | tr '\\1' / | xargs cat > expected");
    for (int i = 0; i < 2; i++)
        assert_shell("faro partition -n 1 --partitioner round-robin %s --force -o out d && "
                     "faro cat out | cmp - expected",
                     i ? "-S 128K" : "");
}

Test(many_inputs, stay_within_the_budget)
{
    static const char *const jobs[] = {"sort", "sort -m", "shuf", "partition -n 200 --by 1 -o out"};
    if (sanitized())
        cr_skip_test("a sanitizer's memory would be counted");
    /* The names alone would fill the budget. */
    assert_shell("echo line > in && name=.$(printf %%1800s | tr ' ' /)in && "
                 "seq 40000 | sed \"s|.*|$name|\" | tr '\\n' '\\0' > list");
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_shell("faro %s -S 64M --files0-from list --stats s.json > lines", jobs[i]);
        cr_assert_eq(stats_number("s.json", "records_out"), 40000, "%s", jobs[i]);
        cr_assert_leq(stats_number("s.json", "peak_rss_bytes"), 32 * MIB, "%s", jobs[i]);
    }
}

Test(many_inputs, a_long_command_line_goes_to_scratch_in_order)
{
    assert_shell("seq 300 | split -a 3 -l 1 - x && names=(x*) && "
                 "faro partition -n 1 --partitioner round-robin -S 64M -o out "
                 "${names[@]/#/.$(printf %%1500s | tr ' ' /)} - <<< 301 && "
                 "faro cat out | cmp - <(seq 301)");
}

Test(many_inputs, need_no_local_dir_while_their_list_fits_in_memory)
{
    assert_shell("seq 10 | split -a 1 -d -l 1 - x && for i in {1..800}; do echo x?; done > names");
    assert_shell("faro sort -S 64M -T missing $(< names) | cmp - <(sort $(< names))");
    assert_shell("names=(x?) && names=(\"${names[@]/#/.$(printf %%3000s | tr ' ' /)}\") && "
                 "for i in {1..20}; do printf '%%s\\n' \"${names[@]}\"; done > long && "
                 "faro sort -S 64M -T missing $(< long) | cmp - <(sort $(< long))");
    assert_refused("name another directory with -T",
                   "for i in {1..20}; do cat long; done | tr '\\n' '\\0' > list && "
                   "faro sort -S 64M -T missing --files0-from list");
}

Test(many_inputs, too_many_are_refused_before_any_is_opened)
{
    assert_refused("at most 8000000 inputs",
                   "(yes x | head -n %d | tr '\\n' '\\0'; true) | faro sort --files0-from -",
                   OPERANDS_MAX + 1);
}

#define RESUMABLE "faro shuf --seed 1 --parallel 2 --files0-from list -o out --resume kept"

Test(many_inputs, resume_and_notice_a_change_in_the_last)
{
    write_tables(100);
    assert_shell("cp all.csv last.csv && (for i in $(seq 180); do printf '%%s\\0' in/*; done; "
                 "printf 'last.csv\\0') > list");
    uint64_t calls = run_killed(KILL_AT_TRANSFER, NEVER, RESUMABLE).calls;
    assert_shell("mv out expected");
    cr_assert(run_killed(KILL_AT_TRANSFER, calls * 3 / 4, RESUMABLE).killed);

    assert_shell("touch -r last.csv then && touch -d 2001-01-01 last.csv");
    assert_refused("inputs from in/0008.csv on has changed", RESUMABLE);
    assert_shell("touch -r then last.csv && " RESUMABLE " --stats s.json && cmp out expected");
    cr_assert_gt(stats_number("s.json", "resumed_bytes"), 0);
}
