/* faro join: formats, keys, its decisions, and bad input. */
#include "support/support.h"

SANDBOX_SUITE(join);

/* Asserts that every strategy prints `expected` for `arguments`. */
static void assert_joins(const char *expected, const char *arguments)
{
    static const char *const strategies[] = {"broadcast", "hash", "merge"};
    for (size_t i = 0; i < COUNT_OF(strategies); i++)
        assert_prints(expected, "faro join --sorted --strategy %s %s", strategies[i], arguments);
}

Test(join, names_that_clash_get_a_suffix)
{
    write_text("l.csv", "id,name,name_right\n1,a,b\n");
    write_text("r.csv", "name,ID,\"x,y\"\nc,1,d\n");
    assert_joins("id,name,name_right,name_right_right,\"x,y\"\n1,a,b,c,d\n", "--by id l.csv r.csv");
}

Test(join, quoting_line_ends_and_marks_do_not_change_a_key)
{
    write_text("l.csv", "\xef\xbb\xbfv,id\r\n\"a\nb\",\"1\"\r\n\r\nc,\"q\"\"\"\r\nd,2");
    write_text("r.csv", "\xef\xbb\xbfid,w\n1,\"x,y\"\nq\",z\n\"3,\",w\n");
    assert_joins(
        "\xef\xbb\xbfv,id,w\r\n\"a\nb\",\"1\",\"x,y\"\r\nd,2,\r\n,\"3,\",w\r\nc,\"q\"\"\",z\r\n",
        "--by id --how full l.csv r.csv");
    assert_joins("\xef\xbb\xbfv,id\r\n\"a\nb\",\"1\"\r\nc,\"q\"\"\"\r\n",
                 "--by id --how semi l.csv r.csv");
}

Test(join, lines_without_headers)
{
    write_text("l", "a\t1\nb\t2\n");
    write_text("r", "2\tx\ty\n3\tz\tw\n");
    assert_joins("a\t1\t\t\nb\t2\tx\ty\n\t3\tz\tw\n", "--by 2 --right-by 1 --how full l r");
    assert_prints("b\t2\tx\ty\n", "faro join --by 2 --right-by 1 - r < l");
}

Test(join, the_whole_record_is_the_default_key)
{
    write_text("l", "a\tb\nc\n\n");
    write_text("r", "\nd\te\na\tb\n");
    assert_joins("\na\tb\nc\nd\te\n", "--how full l r");
    assert_joins("c\n", "--how anti l r");
}

Test(join, short_rows_are_padded)
{
    write_text("l.csv", "id,a,b\n1,x\n");
    write_text("r.csv", "id,c,d\n1\n");
    assert_joins("id,a,b,c,d\n1,x,,,\n", "--by id l.csv r.csv");
}

Test(join, files_with_nothing_in_them)
{
    write_text("full.csv", "v,id\na,1\n");
    write_text("none.csv", "");
    assert_joins("v,id\na,1\n", "--by id --how left full.csv none.csv");
    assert_joins("id,v\n1,a\n", "--by id --how right none.csv full.csv");
    assert_joins("id,v\n1,a\n", "--by id,v --how right none.csv full.csv");
    assert_joins("", "--by id --how full none.csv none.csv");
}

Test(join, numbers_match_by_value_only_when_flagged)
{
    write_text("l.csv", "id,v\n01,a\n,b\n0,c\n-2.50,d\n");
    write_text("r.csv", "n,w\n1.0,x\n,y\n-2.5,z\n7.0,q\n");
    assert_joins("id,v,w\n,b,y\n", "--by id --right-by n l.csv r.csv");
    const char *expected = "id,v,w\n,b,y\n-2.50,d,z\n0,c,\n01,a,x\n7.0,,q\n";
    assert_joins(expected, "--by id:n --right-by n --how full l.csv r.csv");
    assert_joins(expected, "--by id --right-by n:n --how full l.csv r.csv");
}

Test(join, json_nulls_match_nothing)
{
    write_text("l.jsonl", "{\"k\":null}\n{}\n{\"k\":\"\"}\n{\"k\":\"\\u0061\"}\n");
    write_text("r.jsonl",
               "{\"u\":{\"k\":null}}\n{\"u\":{\"k\":\"a\"}}\r\n{\"u\":{\"k\":\"\"}}\n{}\n");
    assert_joins("{\"left\":{\"k\":\"\"},\"right\":{\"u\":{\"k\":\"\"}}}\n"
                 "{\"left\":{\"k\":\"\\u0061\"},\"right\":{\"u\":{\"k\":\"a\"}}}\n",
                 "--by k --right-by u.k l.jsonl r.jsonl");
    assert_prints("{\"left\":null,\"right\":{\"u\":{\"k\":null}}}\n{\"left\":null,\"right\":{}}\n"
                  "{\"left\":{\"k\":null},\"right\":null}\n{\"left\":{},\"right\":null}\n",
                  "faro join --by k --right-by u.k --how full l.jsonl r.jsonl | grep null | sort");
}

Test(join, formats_mix)
{
    write_text("a.csv", "id,v\n1,\"say \"\"a\"\"\"\n,e\n");
    write_text("b.tsv", "w\tid\nx,y\t1\n");
    write_text("c.jsonl", "{\"id\":1}\n{\"id\":null}\n{\"id\":\"2\"}\n");
    write_text("d.csv", "id;z\n1;p,q\n");
    assert_joins("id,v,w\n1,\"say \"\"a\"\"\",\"x,y\"\n", "--by id a.csv b.tsv");
    assert_joins("w\tid\tv\nx,y\t1\tsay \"a\"\n", "--by id b.tsv a.csv");
    assert_joins("w\tid\tz\nx,y\t1\tp,q\n", "--by id --right-separator ';' b.tsv d.csv");
    assert_shell("tr ';' '\\0' <d.csv >e.txt");
    assert_joins("w\tid\tz\nx,y\t1\tp,q\n", "--by id --right-separator '\\0' b.tsv e.txt");
    assert_joins("{\"left\":{\"id\":1},\"right\":{\"id\":\"1\",\"v\":\"say \\\"a\\\"\"}}\n",
                 "--by id --header c.jsonl a.csv");
    assert_joins("{\"left\":{\"id\":1},\"right\":[\"x,y\",\"1\"]}\n",
                 "--by id --right-by 2 c.jsonl b.tsv");
    assert_joins("id,v,right\n,,\"{\"\"id\"\":null}\"\n1,\"say \"\"a\"\"\",\"{\"\"id\"\":1}\"\n"
                 "2,,\"{\"\"id\"\":\"\"2\"\"}\"\n",
                 "--by id --how right a.csv c.jsonl");
}

Test(join, records_without_columns_can_be_filtered)
{
    write_text("l", "aa1bb2cc3");
    write_text("r", "ccaa");
    assert_joins("aa1cc3", "--how semi --format fixed:3 --right-format fixed:2 --by 0+2 l r");
    assert_refused("--how semi", "faro join --format fixed:3 --right-format fixed:2 --by 0+2 l r");
}

Test(join, bad_input_is_named_and_publishes_nothing)
{
    static const char *const cases[][2] = {
        {"--by nope good.csv good.csv", "nope"},
        {"--by v good.csv short.csv", "short.csv:3"},
        {"--by id long.csv good.csv", "long.csv:3: the row has 3 fields"},
        {"--by id good.csv long.csv", "long.csv:3: the row has 3 fields"},
        {"--by v:n good.csv good.csv", "good.csv:2"},
        {"--by id good.tsv tab.csv", "tab.csv:2"},
        {"--by id good.csv bad.jsonl", "bad.jsonl:2"},
        {"bad.jsonl good.jsonl", "bad.jsonl:2"},
        {"good.jsonl bad.jsonl", "bad.jsonl:2"},
        {"good.csv wide.csv", "name the key with --by"},
        {"--by id,v --right-by id good.csv good.csv", "as many of each"},
        {"--by id:n --right-by id:f good.csv good.csv", "different flags"},
        {"--by id good.csv", "two inputs"},
        {"- -", "standard input"},
    };

    write_text("good.csv", "id,v\n1,a\n");
    write_text("good.tsv", "id\tv\n1\ta\n");
    write_text("short.csv", "id,v\n1,a\n2\n");
    write_text("long.csv", "id,v\n1,a\n2,b,c\n");
    write_text("tab.csv", "id,w\n1,a\tb\n");
    write_text("wide.csv", "id,v,w\n1,a,b\n");
    write_text("good.jsonl", "{\"id\":1}\n");
    write_text("bad.jsonl", "{\"id\":1}\n{\"id\":\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(cases[i][1], "faro join -o out %s", cases[i][0]);
        assert_shell("test ! -e out");
    }
}

Test(join, a_json_member_that_no_record_has_is_refused)
{
    static const char *const ways[] = {
        "l.jsonl r.jsonl", "r.jsonl l.jsonl", "l r", "r l", "--strategy hash l.jsonl r.jsonl",
        "--sorted l r"};

    write_text("l.jsonl", "{}\n{\"id\":null}\n");
    write_text("r.jsonl", "{\"ID\":1}\n");
    assert_shell(
        "faro partition -n 3 --by id -o l l.jsonl && faro partition -n 3 --by ID -o r r.jsonl");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        assert_refused("no record has a member 'id'", "faro join --by id %s", ways[i]);
        cr_assert_eq(shell_err()[strlen("faro: ")], 'r', "%s", shell_err());
    }
    assert_joins("", "--by id --right-by ID l.jsonl r.jsonl");
    assert_joins("", "--by id --format jsonl l.jsonl /dev/null");
}

Test(join, datasets_read_in_another_format_are_shuffled)
{
    assert_shell("for f in l r; do seq -f \"%%g;$f,x\" 30000 |"
                 "faro partition -n 16 -t , --by 1 -o $f || exit; done");
    assert_prints("30000\n", "faro join -S 256K -t ';' --by 1 l r | wc -l");
    assert_shell("faro join -t ';' --by 1 --explain l r | grep 'another format'");
}

Test(join, a_forced_broadcast_that_cannot_fit_is_refused)
{
    assert_shell("(echo id; seq 200000) > big.csv; printf 'id\\n7\\n' > small.csv");
    assert_refused("--strategy auto",
                   "faro join -S 1M --strategy broadcast --by id big.csv big.csv");
    cr_assert(strstr(shell_err(), "big.csv:"));
    cr_assert_str_empty(shell_out());
    assert_refused("--strategy auto", "faro join -S 1M --strategy broadcast <(yes) <(yes)");
    assert_prints("id\n7\n", "faro join -S 1M --strategy broadcast --by id small.csv big.csv");
}

Test(join, auto_goes_by_the_sizes_that_it_meets)
{
    static const char *const cases[][3] = {
        {"<(cat big) <(cat small)", "broadcast", "right"},
        {"<(cat small) <(cat big)", "broadcast", "left"},
        {"small.gz big", "broadcast", "left"},
        {"big.gz small", "broadcast", "right"},
        {"bigger.gz <(cat big)", "hash", "right"},
    };

    assert_shell("seq 100 > small; seq 100000 > big; seq 300000 > bigger; gzip -1k small big*");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_prints(strcmp(cases[i][1], "hash") == 0 ? "100000\n" : "100\n",
                      "faro join -S 1M --stats stats.json %s | wc -l", cases[i][0]);
        assert_shell("grep '\"strategy\": \"%s\"' stats.json", cases[i][1]);
        assert_shell("grep '\"build_side\": \"%s\"' stats.json", cases[i][2]);
    }
    assert_shell("faro join -S 1M --explain big small | grep 'strategy.*broadcast'");
    assert_shell("faro join -S 1M --explain big bigger | grep 'shuffle.*yes'");
    assert_shell("faro join -S 1M --explain big.gz <(cat big) | grep 'shuffle.*maybe'");
}

Test(join, stays_within_its_memory)
{
    static const char *const ways[] = {"", "--strategy hash", "--sorted",
                                       "--strategy hash --sorted"};

    if (sanitized())
        cr_skip_test("a sanitizer's own memory hides ours");
    assert_shell("seq 700000 | sed 's/$/\\t%080d/' > rows", 0);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        assert_prints("700000\n", "faro join -S 64M --by 1 --stats stats.json %s rows rows | wc -l",
                      ways[i]);
        cr_assert_gt(stats_number("stats.json", "spill_bytes"), 0);
        cr_assert_leq(stats_number("stats.json", "peak_rss_bytes"), 64 * MIB, "%s", ways[i]);
    }
}

Test(join, more_runs_than_a_merge_takes_are_merged_on_the_way)
{
    static const char *const ways[] = {"merge", "hash"};

    assert_shell(
        "seq 120000 | awk '{ print $1 * 7919 %% 30011 \"\\t\" $1 }' > l;"
        "seq 50000 | awk '{ print $1 * 31 %% 25013 \"\\tr\" $1 }' > r;"
        "export LC_ALL=C; tab=$'\\t';"
        "join -t \"$tab\" <(sort -st \"$tab\" -k1,1 l) <(sort -st \"$tab\" -k1,1 r) > expected;"
        "mkdir parts; split -l 20000 l parts/");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        assert_shell("faro join -S 256K --by 1 --sorted --strategy %s --stats stats.json l r | cmp "
                     "- expected",
                     ways[i]);
        cr_assert_gt(stats_number("stats.json", "merge_passes"), 2, "%s", ways[i]);
        assert_shell(
            "faro join -S 256K --by 1 --sorted --strategy %s parts <(cat r) | cmp - expected",
            ways[i]);
    }
}

Test(join, records_near_the_limit_fit_in_its_memory)
{
    static const char *const ways[] = {"--how full", "--strategy hash", "--sorted"};

    assert_shell(
        "for i in 1 2 3 4; do printf '%%s\\t' $i; head -c 7900000 /dev/zero; echo; done > r");
    for (size_t i = 0; i < COUNT_OF(ways); i += case_stride()) {
        assert_prints("63200016\n", "faro join -S 64M --by 1 --stats stats.json %s r r | wc -c",
                      ways[i]);
        cr_assert(sanitized() || stats_number("stats.json", "peak_rss_bytes") <= 64 * MIB);
    }
}

Test(join, long_records_among_short_ones_fit_with_many_workers)
{
    static const char *const ways[] = {"--by 1 --strategy merge r r",
                                       "--by '[1]' --how semi r.jsonl r.jsonl",
                                       "--by '[0]' --right-by 1 r.jsonl r"};
    static const char *const counts[] = {"25007\n", "25005\n", "25007\n"};

    assert_shell(
        "for i in 0 1 2 3 0; do printf '%%s\\t' $i; head -c 8300000 /dev/zero | tr '\\0' x;"
        "echo; seq -f \"$((++n))%%05g\"$'\\tv' 5000; done > r");
    assert_shell("sed 's/^/[\"/; s/\\t/\",\"/; s/$/\"]/' r > r.jsonl");
    for (size_t i = 0; i < COUNT_OF(ways); i += case_stride()) {
        assert_prints(counts[i], "faro join -S 64M --parallel 16 --stats stats.json %s | wc -l",
                      ways[i]);
        cr_assert(sanitized() || stats_number("stats.json", "peak_rss_bytes") <= 64 * MIB);
    }
}
