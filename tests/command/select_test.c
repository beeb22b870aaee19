#include <stdio.h>

#include "support/support.h"

SANDBOX_SUITE(select_option);

/* Tab-separated, so that awk can be the model: a group, a number, padding and a serial number. */
static void write_table(const char *path, uint64_t seed, size_t count)
{
    FILE *file = fopen(path, "w");
    cr_assert(file);
    for (size_t i = 0; i < count; i++) {
        unsigned group = random_below(&seed, 50), number = random_below(&seed, 3000);
        fprintf(file, "g%u\t%u\t%0*d\t%zu\n", group, number, (int)random_below(&seed, 70), 0, i);
    }
    cr_assert(fclose(file) == 0);
}

#define AWK_SELECT "awk -F'\\t' -v OFS='\\t' '{ print $4, $2 }'"

Test(select_option, equals_selecting_afterwards_in_every_job)
{
    static const char *const jobs[] = {
        "sort --by 1",
        "sort -u --by 2:n",
        "sort -k1,1",
        "sort -s -k1,1",
        "sort -k1,1 --limit 900",
        "sort -m --by 4:n in",
        "sort -mu --by 4:n in",
        "shuf --seed 3",
        "shuf --seed 3 -n 900",
        "join --sorted --by 4 in",
        "reduce --sorted --by 1,2 --count --max 4",
    };
    write_table("in", 1, 25000);
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_shell("faro %s in | " AWK_SELECT " > expected", jobs[i]);
        for (size_t n = i % 3; n < count; n += 3)
            assert_shell("faro %s %s --select 4,2 in | cmp - expected", jobs[i], all[n].flags);
    }
}

Test(select_option, equals_selecting_afterwards_in_every_kind_of_dataset)
{
    static const char *const jobs[] = {
        "partition -n 5 --by 1",
        "partition -n 700 --by 2 --files",
        "partition -n 5 --by 1 --files --suffix .gz",
        "partition -n 5 --by 1 --sort-by 2:nr",
        "partition -n 5 --by 1 --sort-by 1 --files",
        "partition -n 5 --by 1 --partitioner range",
        "partition --by 1 --partitioner value",
        "shuf --seed 3 --shards 4",
    };
    write_table("in", 2, 25000);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_shell(
            "faro %s --force -o whole in && faro cat whole | " AWK_SELECT " > expected &&"
            "for memory in 1M 64M; do cat in | faro %s -S $memory --select 4,2 --force -o out"
            "&& faro cat out | cmp - expected || exit; done",
            jobs[i], jobs[i]);
}

Test(select_option, only_what_is_selected_is_spilled)
{
    write_table("in", 3, 50000);
    static const char *const jobs[] = {"sort --by 2:n", "sort -s -k2,2n", "shuf"};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_shell("faro %s -S 256K --stats whole.json -o out in &&"
                     "faro %s -S 256K --stats part.json --select 1 -o out in",
                     jobs[i], jobs[i]);
        cr_assert_lt(2 * stats_number("part.json", "spill_bytes"),
                     stats_number("whole.json", "spill_bytes"));
    }
}

Test(select_option, csv_keeps_its_quotes_comments_and_line_ends)
{
    write_text("in.csv",
               "\xef\xbb\xbf# note\r\nid,\"a,b\",Note\r\n2,\"x\r\n\"\"y\",\"NA\"\r\n1,z,\r\n");
    assert_prints("\xef\xbb\xbf# note\r\nNote,\"a,b\"\r\n,z\r\n\"NA\",\"x\r\n\"\"y\"\r\n",
                  "faro sort --comment '#' --null NA --by id --select 'note,\"a,b\"' in.csv");
}

Test(select_option, no_row_of_csv_becomes_a_blank_line_or_loses_a_cr)
{
    write_text("in.csv", "a,b\n,1\n  ,2\nx\r,3\n");
    assert_prints("a\n\"\"\n\"  \"\n\"x\r\"\n", "faro sort --by b --select a in.csv");
}

Test(select_option, json_members_are_picked_by_path)
{
    write_text("in.jsonl", "{\"n\": 2, \"u\": {\"id\": \"a\\n\", \"x\": 1}, \"t\": [null, {}]}\n"
                           "{\"n\": 1, \"u\": null}\n");
    assert_prints("{\"n\":1}\n{\"t[1]\":{},\"u.id\":\"a\\n\",\"n\":2}\n",
                  "faro sort --by n --select 't[1],u.id,n' in.jsonl");
    assert_refused("no record has 'u.di'", "faro sort --by n --select n,u.di in.jsonl");
    cr_assert_str_empty(shell_out());
    assert_shell("faro join --by n --select left.n,rihgt.n in.jsonl in.jsonl");
    cr_assert(strstr(shell_err(), "no record has 'rihgt.n'"), "%s", shell_err());
}

Test(select_option, join_and_reduce_take_the_names_of_their_results)
{
    write_text("orders.csv", "#made today\nid,total\n1,5\n2,7\n1,6\n");
    write_text("names.csv", "id,name\n1,Ada\n2,Bo\n");
    assert_prints(
        "#made today\nname,total\nAda,5\nAda,6\nBo,7\n",
        "faro join --comment '#' --sorted --by id --select name,total orders.csv names.csv");
    assert_prints(
        "#made today\ncount,id\n2,1\n1,2\n",
        "faro reduce --comment '#' --sorted --by id --count --select count,id orders.csv");
    /* A name must not make a header of the input's first line. */
    assert_refused("--select", "seq 3 | faro reduce --by 1 --count --select count");
}

Test(select_option, cat_takes_columns_of_some_partitions)
{
    write_table("in", 4, 25000);
    assert_shell(
        "faro partition -n 5 --by 1 --sort-by 2:n -o out in && faro cat -p 1-3 out |" AWK_SELECT
        " | cmp - <(faro cat -p 1-3 --select 4,2 out)");
}

Test(select_option, a_row_that_lacks_a_column_is_named_or_rejected)
{
    write_text("in", "b\t1\tx\na\t2\nc\t3\ty\n");
    assert_refused("in:2: no column '3'", "faro sort --by 1 --select 3 in");
    assert_refused("in:2: no column '3'", "faro sort -k1,1 --select 3 in");
    assert_refused("in:2: no column '3'", "faro partition -n 2 --by 1 --select 3 -o out in");
    assert_prints("x\ny\na\t2\n",
                  "faro sort --quiet --by 1 --select 3 --rejects bad in && cat bad");
}

Test(select_option, bad_lists_and_formats_are_refused)
{
    write_text("in.csv", "id,name\n1,a\n");
    assert_refused("--select: no column 'nmae'", "faro shuf --select nmae -o out in.csv");
    assert_refused("comes twice", "faro shuf --select name,2 in.csv");
    assert_refused("takes no flags", "faro shuf --select id:n in.csv");
    assert_refused("--select id,name", "faro shuf --select id --select name in.csv");
    assert_refused("kept whole", "faro shuf --format fixed:4 --select 0+1 in.csv");
    assert_refused("drop --select", "faro sort -c --select id in.csv");
    assert_refused("only Parquet's rows", "faro shuf --output-format jsonl in.csv");
    assert_refused("'xml' is unknown", "faro shuf --output-format xml in.csv");
    assert_prints("id,name\n1,a\n", "test ! -e out && faro shuf --output-format csv in.csv");
    assert_prints("", ": > empty.csv && faro shuf --select a,b empty.csv");
}

/* Whether reduce trusts the manifest to have all records of a key in one partition. */
static bool reduces_in_place(const char *by)
{
    assert_shell("faro reduce --explain --by '%s' --count out", by);
    return strstr(shell_out(), "in place");
}

Test(select_option, a_manifest_follows_its_keys_or_forgets_them)
{
    write_text("in.csv", "k,v,w\na,2,x\nb,1,x\na,1,y\n");
    assert_shell("faro partition -n 1 --by k --sort-by v:n --select v,w,k -o out in.csv");
    cr_assert(reduces_in_place("k") && !reduces_in_place("v"));
    assert_prints("v,w,k\n1,x,b\n1,y,a\n2,x,a\n", "faro cat out");

    assert_shell("faro partition -n 3 --by k --select w,v --force -o out in.csv");
    cr_assert(!reduces_in_place("w") && !reduces_in_place("v"));
    assert_refused("add --files",
                   "faro partition -n 3 --by k --sort-by v --select k -o new in.csv");

    write_text("in.jsonl", "{\"u\": {\"id\": 1}, \"n\": 2}\n");
    assert_shell("faro partition -n 3 --by u.id --select u.id --force -o out in.jsonl");
    cr_assert(reduces_in_place("\"u.id\"") && !reduces_in_place("u.id"));
}
