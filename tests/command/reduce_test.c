/* faro reduce: the shape of its rows, its plans, its refusals and its memory. */
#include "support/support.h"

SANDBOX_SUITE(reduce);

Test(reduce, prints_aggregates_in_the_order_given)
{
    write_text("o.csv", "status,amount,note\nopen,1.50,b\npaid,,\nopen, 2 ,\"a,\"\"\n\"\n");
    assert_prints("status,mean_amount,count,min_note,sum_amount,max_amount,count_2\n"
                  "open,1.75,2,\"a,\"\"\n\",3.50,2,2\n"
                  "paid,,1,,,,1\n",
                  "faro reduce --by status --mean amount --count --min note:s --sum 2 "
                  "--max amount --count --sorted o.csv");
}

Test(reduce, gives_a_total_even_of_nothing)
{
    assert_prints("0\t\n", "faro reduce --count --sum 1 < /dev/null");
    assert_prints("0,\n", ": > e.csv; faro reduce --count --sum amount e.csv");
    assert_prints("", "faro reduce --by status --sum amount e.csv");
    assert_prints("count,max_a\n0,\n", "echo a > h.csv; faro reduce --count --max a h.csv");
    assert_prints("a,count\n", "faro reduce --by a --count h.csv");
    assert_prints("{\"count\":0,\"sum_a\":null}\n",
                  "faro reduce --format jsonl --count --sum a < /dev/null");
    assert_prints("100000\t5000050000\n", "seq 100000 | faro reduce --count --sum 1");
}

Test(reduce, reads_a_file_as_it_was_saved)
{
    write_text("s.CSV", "\xef\xbb\xbf# export\r\n Status ;Amount\r\nopen;1\r\n\r\n\"open\";2");
    assert_prints("# export\r\n Status ;sum_Amount\nopen;3\n",
                  "faro reduce -t ';' --comment '#' --by status --sum amount s.CSV");
    assert_prints("a\nb\n", "printf 'b\\r\\na\\nb' | faro reduce --sorted");
    assert_prints("a\nb\t2|", "printf 'a\\nb\\0a\\nb\\0' | faro reduce -z --by 1 --count |"
                              " tr '\\0' '|'");
}

Test(reduce, keeps_its_rows_valid)
{
    assert_prints("k\n\"\"\n", "printf 'k,v\\n,1\\n,2\\n' | faro reduce --format csv --by k");
    assert_prints("mean_v\n\"1.5\"\n",
                  "printf 'v\\n1\\n2\\n' | faro reduce --format csv -t . --mean v");
    assert_prints("a@b\t2\na@c\t1\n", "printf 'a\\0b\\na\\0c\\na\\0b\\n' |"
                                      " faro reduce --by 1 --count --sorted | tr '\\0' @");
}

Test(reduce, groups_json_by_value)
{
    write_text("e.jsonl", "{\"u\":{\"id\":\"\\u0061\"},\"ms\":\"+07\",\"t\":\"x\\n\"}\n"
                          "{\"u\":{\"id\":\"a\"},\"ms\":1e1,\"t\":\"y\"}\n"
                          "{\"u\":{\"id\":1},\"ms\":null}\n");
    assert_prints("{\"u.id\":1,\"min_ms\":null,\"sum_ms\":null,\"min_t\":null}\n"
                  "{\"u.id\":\"\\u0061\",\"min_ms\":7,\"sum_ms\":17,\"min_t\":\"x\\n\"}\n",
                  "faro reduce --by u.id --min ms --sum ms --min t:s --sorted e.jsonl");
    assert_shell("cat e.jsonl e.jsonl | faro reduce --format jsonl --sorted |"
                 " cmp - <(sort e.jsonl)");
    assert_prints("{\"count\":1}\n{\"k\":null,\"count\":1}\n",
                  "printf '{\"k\":null}\\n{}\\n' |"
                  " faro reduce --format jsonl --by k --count --sorted");
}

Test(reduce, takes_binary_and_multi_line_records)
{
    assert_shell("printf 'a\\t12b\\\\03a\\t30' > f; printf '\\0\\0\\0\\2xy%%.0s' 1 2 > p");
    assert_prints("a\\x09\t42\nb\\x5c\t3\n",
                  "faro reduce --format fixed:4 --by 0+2 --sum 2+2 --sorted f");
    assert_prints("ab", "faro reduce --format fixed:4 --by 0+1 --sorted f");
    assert_prints("...!xy", "faro reduce --format length-prefixed p | tr '\\0\\2' '.!'");
    write_text("r.fastq", "@1\nACGT\n+\nIIII\n@2\nACGT\n+\nIIII\n@1\nACGT\n+\nIIII\n");
    assert_prints("ACGT\t3\n", "faro reduce --by 2 --count r.fastq");
    assert_shell("faro reduce --sorted r.fastq | cmp - <(head -n 8 r.fastq)");
}

Test(reduce, prints_the_least_spelling_whatever_the_order)
{
    size_t count;
    const struct setting *all = settings(&count);
    assert_shell("awk 'BEGIN { for (i = 0; i < 30000; i++) print i \".0\\tkey\\t5\\n\" i"
                 " \"\\tKey\\t5.0\\n\" i \".00\\tkEY\\t+5\" }' | sort -R > in;"
                 "seq -f '%%g\tKey\t5.0\t5.0\t3' 0 29999 > expected");
    for (size_t i = 0; i < count; i++)
        assert_shell("faro reduce %s --by 1:n,2:f --min 3 --max 3 --count --sorted in |"
                     " cmp - expected",
                     all[i].flags);
}

Test(reduce, reads_and_writes_compressed_files)
{
    assert_prints("k,count\na,2\n", "printf 'k\\na\\n' | gzip > a.csv.gz &&"
                                    " faro reduce --by k --count -o b.csv.gz a.csv.gz a.csv.gz &&"
                                    " gunzip < b.csv.gz");
}

Test(reduce, refuses_bad_cells_with_no_output)
{
    size_t count;
    const struct setting *all = settings(&count);
    assert_shell("{ echo k,amount; seq -f %%g,1 50000; echo 'x,\"1,5\"'; yes y,n/a | head -n 50000;"
                 " } > o.csv; echo old > out");
    for (size_t i = 0; i < count; i++) {
        assert_refused("'1,5' in column 'amount' is not a number",
                       "faro reduce %s --by k --sum amount o.csv", all[i].flags);
        cr_assert(strstr(shell_err(), "o.csv") && strstr(shell_err(), "50002"), "%s", shell_err());
        cr_assert_str_empty(shell_out());
    }
    assert_refused(":s", "faro reduce --max amount -o out o.csv");
    assert_prints("old\n", "cat out; ls -A tmp");
    assert_refused("--header", "printf 'amount\\n1\\n' | faro reduce --sum 1");
    assert_refused("does not fit", "echo 1e38 | faro reduce --sum 1");
    assert_refused("38 significant", "seq -s '' 30 | faro reduce --min 1");
    assert_refused("not a number", "echo '{\"a\":true}' | faro reduce --format jsonl --sum a");
}

Test(reduce, refuses_missing_columns_and_bad_requests)
{
    write_text("o.csv", "k,amount\na,1\nb\n");
    write_text("e.jsonl", "{\"k\":1,\"amount\":2}\n");
    assert_refused("price", "faro reduce --by k --sum price o.csv");
    assert_refused("o.csv", "faro reduce --by k --sum amount o.csv");
    cr_assert_str_empty(shell_out());
    assert_refused("no record has a member 'Amount'", "faro reduce --by k --sum Amount e.jsonl");
    assert_refused("no record has a member 'key'", "faro reduce --by key --count e.jsonl");
    assert_refused("':s' has no meaning", "faro reduce --sum amount:s o.csv");
    assert_refused("64", "faro reduce $(printf -- '--count %%.0s' {1..65}) o.csv");
    assert_refused("64", "faro reduce --by k $(printf -- '--count %%.0s' {1..64}) o.csv");
}

Test(reduce, says_whether_it_shuffles)
{
    static const char *const cases[][2] = {
        {"--by k --count o.csv", "yes: the input is not"},
        {"--by k --count set", "no: the dataset is already partitioned"},
        {"--by 1 set", "no: the dataset is already partitioned"},
        {"--by v --count set", "yes: the dataset is not partitioned"},
        {"--by k:f --count set", "yes: the dataset is not partitioned"},
        {"--by k --count set set", "yes: the input is not"},
        {"--by k --count --sorted set", "yes: --sorted"},
        {"--count set", "no: a total"},
        {"dealt", "yes: the dataset is not partitioned"},
    };
    write_text("o.csv", "k,v\na,1\nA,1\n");
    assert_shell("faro partition -n 4 --by k -o set o.csv &&"
                 " faro partition -n 4 --partitioner round-robin -o dealt o.csv");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_shell("faro reduce --explain -o out %s && test ! -e out", cases[i][0]);
        cr_assert(strstr(shell_out(), cases[i][1]), "%s: %s", cases[i][0], shell_out());
        assert_shell("faro reduce --stats stats.json %s && grep -q '%s' stats.json", cases[i][0],
                     cases[i][1]);
    }
}

Test(reduce, goes_around_the_table_only_while_keys_do_not_repeat)
{
    const char *bypassed = "faro reduce -S 4M --parallel 1 --by 1 --count --stats stats.json in"
                           " > out && grep -o '[0-9]* of them around' stats.json | cut -d ' ' -f 1";
    assert_prints("0\n", "seq 400000 | cut -c 1-3 > in; %s", bypassed);
    assert_shell("seq 400000 > in; test $(%s) -gt 300000", bypassed);
    assert_shell("seq 3000000 | cut -c 1 >> in; test $(%s) -lt 1700000", bypassed);
}

Test(reduce, joins_the_tables_of_workers_without_runs_if_all_groups_fit)
{
    const char *reduce = "faro reduce --by 1 --count --sum 2 --min 2 --max 2 --min 3:s --max 3:s";
    assert_shell("awk 'BEGIN { for (i = 0; i < 900000; i++) { k = i * 7919 %% 20011;"
                 " printf \"%%s%%d\\t%%d.5\\t%%s\\n\", k %% 3 ? \"\" : \"a key that is long \", k,"
                 " i %% 1013 - 500, i %% 5 ? i * 31 %% 9973 : \"\" } }' > in");
    assert_shell("%s --sorted in > expected && test $(wc -l < expected) = 20011", reduce);
    assert_shell("%s -S 256M --parallel 4 --stats stats.json in | sort | cmp - <(sort expected) &&"
                 " grep -q 'passed on 0 ' stats.json",
                 reduce);
    cr_assert_gt(stats_number("stats.json", "workers_started"), 1);
    /* Only the workers that read the end have to give up their tables. */
    assert_shell("(cut -f 1 in; printf '%%02000000d\\n' 1) > keys &&"
                 " faro reduce -S 256M --parallel 4 keys | sort | cmp - <(sort -u keys)");
}

Test(reduce, keys_that_never_repeat_are_read_in_rounds_and_merged_once)
{
    const char *check =
        "awk '{ sum += $1; bad += $2 != 1 } END { printf \"%d %.0f %d\", NR, sum, bad }'";
    assert_prints(
        "6000000 18000003000000 0",
        "seq 6000000 | faro reduce -S 6M --parallel 2 --by 1 --count --stats stats.json | %s",
        check);
    cr_assert_eq(stats_number("stats.json", "merge_passes"), 1);
    /* These make far more runs than one pass takes. */
    assert_shell("seq 500000 > in && faro partition -n 1 --by 1 -o set in");
    assert_prints("500000 125000250000 0", "faro reduce -S 256K --by 1 --count in | %s", check);
    assert_prints("500000 125000250000 0",
                  "faro reduce -S 256K --parallel 1 --by 1 --count set | %s", check);
}

static void assert_within_64m(const char *flags, const char *input, uint64_t rows)
{
    assert_shell("%s | faro reduce -S 64M --parallel 4 --stats stats.json %s > /dev/null", input,
                 flags);
    cr_assert(stats_number("stats.json", "records_out") == rows, "%s", flags);
    uint64_t peak_bytes = stats_number("stats.json", "peak_rss_bytes");
    cr_assert(peak_bytes <= 64 * MIB, "%s: %zu bytes", flags, (size_t)peak_bytes);
}

Test(reduce, stays_within_its_memory)
{
    if (sanitized())
        cr_skip_test("a sanitizer's own memory would be counted");
    assert_within_64m("--by 1 --count", "seq 2000000 | sed p", 2000000);
    assert_within_64m("--by 1:n --sum 1 --mean 1 --max 1:s --sorted", "seq 600000", 600000);
    assert_within_64m("--sorted", "seq -f %0300g 200000 | sed p", 200000);
    assert_shell("for i in {1..6} 1; do printf '%%08000000d\\n' $i; done > huge");
    assert_within_64m("--by 1 --count", "cat huge", 6);
    assert_within_64m("--by 1:f --count", "cat huge", 6);
    assert_within_64m("--by 1 --count set", "faro partition -n 16 --by 1 -o set huge && :", 6);
}

Test(reduce, long_text_beyond_ascii_needs_no_more_memory)
{
    assert_shell("(echo k; head -c 8300000 /dev/zero | tr '\\0' '\\351'; echo) > long.csv");
    assert_shell("faro reduce -S 64M --by k long.csv | cmp - long.csv");
}
