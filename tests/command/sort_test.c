/* faro sort, apart from the random comparison with GNU sort in sort_gnu_test.c. */
#include "support/support.h"

SANDBOX_SUITE(sort_command);

/* About 1.5 MB of "name<TAB>number<TAB>serial", with many ties. */
static void write_table(void)
{
    assert_shell("awk 'BEGIN { srand(1); for (i = 0; i < 80000; i++) "
                 "printf \"chr%%d\\t%%d\\t%%d\\n\", rand() * 22, rand() * 3000, i }' > in");
}

Test(sort_command, equals_gnu_under_every_setting)
{
    write_table();
    assert_shell("sort -k1,1V -k2,2n in > keyed; sort -u -k2,2nr in > unique; sort in > whole");
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        assert_shell("faro sort %s --stats s.json -k1,1V -k2,2n in | cmp - keyed", setting->flags);
        cr_assert_eq(stats_number("s.json", "spills") > 0, setting->spills, "%s", setting->flags);
        cr_assert_eq(stats_number("s.json", "records_in"), 80000);
        cr_assert_eq(stats_number("s.json", "records_out"), 80000);
        assert_shell("cat in | faro sort %s -u -k2,2nr | cmp - unique", setting->flags);
        assert_shell("faro sort %s -o out in && cmp out whole", setting->flags);
    }
    assert_prints("", "ls -A tmp");
}

Test(sort_command, nans_of_one_sign_are_equal)
{
    assert_prints("x\nnan b\n-nan\n-inf\n",
                  "printf -- '-inf\\nnan b\\n-nan\\nNAN a\\nx' | faro sort -gu");
}

Test(sort_command, output_may_replace_an_input)
{
    assert_prints("a\nb\n", "printf 'b\\na' > f; faro sort -o f f && cat f");
    assert_prints("a\na\nb\nb\n", "faro sort -m -o f f f && cat f");
    assert_prints("", "faro sort -o f /dev/null && cat f");
}

Test(sort_command, without_record_options_a_csv_file_is_just_lines)
{
    write_text("x.csv", "\xef\xbb\xbfname\r\n\"b\nz\"\r\n\r\na\r\n");
    assert_shell("faro sort x.csv | cmp - <(sort x.csv)");
    cr_assert_str_empty(shell_err());
}

Test(sort_command, by_is_stable_and_keeps_the_header_and_quotes)
{
    write_text("x.csv", "name,amount\r\n\"b,\n1\",10\r\nc,9\r\na,10\r\nd,\r\n");
    assert_prints("name,amount\r\nd,\r\nc,9\r\n\"b,\n1\",10\r\na,10\r\n",
                  "faro sort --by amount:n x.csv");
    assert_prints("name,amount\r\n\"b,\n1\",10\r\nc,9\r\nd,\r\n", "faro sort -nru --by 2 x.csv");
    assert_prints("name,amount\r\na,10\r\n\"b,\n1\",10\r\nc,9\r\nd,\r\n",
                  "faro sort --by name < x.csv --format csv");
}

Test(sort_command, by_reads_json_and_fixed_records)
{
    write_text("x.jsonl", "{\"u\":{\"id\":10}}\n{\"u\":{\"id\":9}}\n{}\n");
    assert_prints("{}\n{\"u\":{\"id\":9}}\n{\"u\":{\"id\":10}}\n", "faro sort --by u.id x.jsonl");
    assert_prints("c1b2a3", "printf a3b2c1 | faro sort --format fixed:2 --by 1+1");
    assert_refused("--by OFFSET+LENGTH", "printf a3b2c1 | faro sort --format fixed:2 -k1");
}

Test(sort_command, gnu_keys_work_under_comments_and_a_header)
{
    write_text("x", "# z\n# a\nname n\nb 10\na 9\n");
    assert_prints("# z\n# a\nname n\na 9\nb 10\n", "faro sort --comment '#' --header -k2n x");
    assert_prints("count\n9 b\n10 a\n", "printf 'count\\n10 a\\n9 b\\n' | faro sort --header -n");
    assert_prints("k,v\nb,1\na,2\n",
                  "printf 'k,v\\na,2\\nb,1\\n' > y.csv; faro sort --header -k2 y.csv");
}

Test(sort_command, reads_and_writes_compressed_files)
{
    write_table();
    assert_shell("head -n 30000 in | gzip -1 > a.gz; tail -n +30001 in | zstd -q1 > b.zst;"
                 "sort -s -k2,2n in > expected");
    assert_shell(
        "faro sort -S 512K -s -k2,2n -o out.gz a.gz b.zst && gunzip < out.gz | cmp - expected");
    assert_shell("faro sort --by 2:n -o out.zst a.gz b.zst && zstd -dc out.zst | cmp - expected");
    assert_shell("faro sort -mu -k2,2n out.gz out.zst | cmp - <(sort -u -k2,2n in)");
}

Test(sort_command, bad_input_leaves_the_old_output)
{
    write_table();
    write_text("out", "old\n");
    write_text("x.csv", "k,v\na,1\nb,many\n");
    write_text("y.csv", "k,w\na,1\n");
    write_text("x.jsonl", "{\"k\":1}\n{\"k\":\n");
    assert_refused("x.csv:3", "faro sort --by v:n -o out x.csv");
    assert_refused("y.csv", "faro sort --by k -o out x.csv y.csv");
    assert_refused("x.jsonl:2", "faro sort --by k -o out x.jsonl");
    assert_refused("cut.gz",
                   "gzip -1 < in | head -c 200000 > cut.gz; faro sort -S 256K -o out cut.gz");
    assert_refused("missing", "faro sort -o out in missing");
    assert_refused("missing", "faro sort -m -o out in missing");
    assert_refused("nowhere", "faro sort -S 256K -T nowhere -o out in");
    assert_refused("File too large", "ulimit -f 100; faro sort -o out in");
    assert_prints("old\n", "cat out; ls -A tmp");
}

Test(sort_command, refuses_the_combinations_that_gnu_does)
{
    static const char *const options[] = {
        "-c -C a",
        "-c a a",
        "-c -o x a",
        "-o x -o y a",

        "-t, -t. a",
        "-t '' a",
        "-S 1x a",
        "-S 99999999999E a",
        "-n -g a",
        "-Rn a",
        ".",
        "--files0-from a a",
        "--files0-from /dev/null",
        "-R --random-source a a",
        "--batch-size 99999999999 a",
    };
    write_text("a", "a\n");
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        assert_refused("sort: ", "sort %s", options[i]);
        assert_refused("faro: ", "faro sort %s", options[i]);
    }
    assert_prints("1 1 1 1\n", "for sort in sort 'faro sort'; do for option in --check=x --sort=; "
                               "do $sort $option a; echo $?; done; done | xargs");
    assert_refused("-k and --by", "faro sort -k1 --by 1 a");
}

Test(sort_command, takes_names_from_a_list)
{
    assert_prints("1\n2\n",
                  "echo 2 > 'a\nb'; echo 1 > +1; printf 'a\\nb\\0+1' | faro sort --files0-from -");
    assert_prints("1\n", "faro sort -- +1");
    assert_refused("-:2", "printf '+1\\0\\0' | faro sort --files0-from -");
}

Test(sort_command, random_order_groups_equal_keys_and_follows_its_source)
{
    assert_shell("(seq 300; seq 300) > in; seq 20 > one; seq 2 30 > two;"
                 "faro sort -R --random-source one in > out");
    assert_shell("uniq out | sort -n | cmp - <(seq 300) && sort out | cmp - <(sort in)");
    assert_shell("faro sort -R --random-source one in | cmp - out");
    assert_shell("faro sort -R --random-source two in > other && ! cmp other out");
    assert_shell("faro sort -R in > first && faro sort -R in > second && ! cmp first second");
}

Test(sort_command, check_names_the_first_disorder)
{
    assert_shell("seq 200000 > in; sed -e '90000s/.*/7/' -e '190000s/.*/8/' in > bad");
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        assert_prints("", "faro sort %s -cnu in", setting->flags);
        cr_assert_eq(shell("faro sort %s -cn bad", setting->flags), 1);
        cr_assert_str_eq(shell_err(), "faro: bad:90000: disorder: 7\n");
    }
    cr_assert_eq(shell("faro sort -Cn bad"), 1);
    cr_assert_str_empty(shell_err());
    assert_refused("x.csv:3", "printf 'v\\n1\\nx\\n' > x.csv; faro sort -c --by v:n x.csv");
}

Test(sort_command, merges_thousands_of_inputs_with_few_descriptors)
{
    assert_shell("mkdir parts; seq 30000 | awk '{ print int($1 / 7), $1 }' > in;"
                 "split -a 4 -l 10 in parts/; ls -r parts/* | tr '\\n' '\\0' > names");
    static const char *const options[] = {"-n", "-ns -S 256K", "-nu --parallel 4"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_shell("sort -m %s --files0-from names > expected; ulimit -n 32;"
                     "faro sort -m %s --files0-from names | cmp - expected",
                     options[i], options[i]);
}

Test(sort_command, merges_unsorted_input_as_gnu_does)
{
    write_table();
    /* Each of the lines after the long one lags behind it. */
    assert_shell("split -n l/2 in; (printf 'chr5%%0500000d\\n' 0; cat xaa) > long");
    static const char *const options[] = {"", "-r", "-u -k1,1", "-k2,2n"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_shell("faro sort -m -S 256K --stats s.json %s xaa long xab | cmp - <(sort -m %s xaa "
                     "long xab)",
                     options[i], options[i]);
    assert_shell("test $(cat xaa long xab | wc -l) = %d",
                 (int)stats_number("s.json", "records_out"));
}

Test(sort_command, merging_by_columns_refuses_unsorted_input)
{
    write_text("a.csv", "k,v\n1,a\n3,a\n");
    write_text("b.csv", "k,v\n1,b\n2,b\n");
    write_text("c.csv", "k,v\n2,c\n1,c\n");
    assert_prints("k,v\n1,a\n1,b\n2,b\n3,a\n", "faro sort -m --by k a.csv b.csv");
    assert_prints("k,v\n1,b\n2,b\n3,a\n", "faro sort -mu --by k b.csv a.csv");
    assert_refused("c.csv:3: out of order", "faro sort -m --by k a.csv c.csv");
}

Test(sort_command, short_lines_after_a_huge_one_still_make_real_batches)
{
    assert_shell("(printf '%%08000000d\\n' 5; seq 1500000) > in &&"
                 "faro sort -S 64M --stats s.json in | cmp - <(sort in)");
    cr_assert_leq(stats_number("s.json", "merge_passes"), 1);
}

Test(sort_command, stays_within_the_least_promised_budget)
{
    if (sanitized())
        cr_skip_test("a sanitizer's memory counts as resident");
    assert_shell("(seq 200000 | sed 's,$,-a-line-of-some-sixty-bytes-whose-number-comes-first,'; "
                 "printf '%%07000000d\\n' 5) > part;"
                 "cat part part part part part > in");
    static const char *const commands[] = {
        "faro sort -k1.3 -o out in",
        "cat in | faro sort > out",
        "faro sort -m in in > /dev/null",
        "faro shuf -o out in",
        "cat in | faro shuf -n 900000 --shards 9 -o shards",
        "faro sort -k1.3 --limit 900000 -o out in",
        "faro shuf --weight in=1.1 --split a=9,b=1 --shard-size 20M -o splits in",
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_shell("%s -S 64M --parallel 4 --stats s.json", commands[i]);
        cr_assert_leq(stats_number("s.json", "peak_rss_bytes"), 64 * MIB, "%s", commands[i]);
        cr_assert_geq(stats_number("s.json", "records_out"), 900000);
    }
    assert_refused("--memory", "printf '%%09000000d\\n' 5 | faro sort -S 64M");
}

Test(sort_command, merges_inputs_that_all_stand_at_a_longest_line)
{
    assert_shell("(seq -w 5000; printf '7%%08388606d\\n' 5; seq 80000 85000) > in");
    assert_shell("faro sort -S 64M --parallel 8 -m in in in | cmp - <(sort -m in in in)");
    assert_shell("faro sort -S 64M --parallel 8 -mu in in | cmp - in");
}

Test(sort_command, merges_stragglers_behind_a_long_line)
{
    assert_shell("printf '1\\n5%%02000000d\\n3\\n2\\n7\\n' 0 > a; seq 8 > b");
    assert_shell("faro sort -m a b | cmp - <(sort -m a b)");
    assert_refused("a:3: out of order", "faro sort -m --by 1 a b");
}

Test(sort_command, merge_does_not_read_back_its_own_output)
{
    assert_shell("seq -w 200000 > in; sort -m in in > merged; ulimit -f 8000;"
                 "cp in a; faro sort -S 1M -m a in >> a && cat in merged | cmp - a &&"
                 "cp in a && faro sort -S 1M -m a in 1<> a && cmp merged a");
}

Test(sort_command, warns_of_a_json_path_that_some_records_lack_and_refuses_one_that_all_do)
{
    write_text("a.jsonl", "{\"b\":1}\n\n{\"id\":null}\n");
    assert_shell("faro sort --by id a.jsonl");
    cr_assert(strstr(shell_err(), "a.jsonl: 1 record has no member 'id'"), "%s", shell_err());
    assert_refused("no record has a member 'ID'; did you mean 'id'?",
                   "faro sort --by b,ID a.jsonl");
}
