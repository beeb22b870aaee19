#include "support/support.h"

SANDBOX_SUITE(uniq_command);

#define FIRSTS "awk '!seen[$0]++'"
#define ORDERS "customer,total\nann,5\nbob,20\nann,12\nbob,3\ncy,7\nann,9\n"

Test(uniq_command, keeps_the_first_the_last_or_the_best)
{
    write_text("o.csv", ORDERS);
    assert_prints("customer,total\nann,5\nbob,20\ncy,7\n", "faro uniq --by customer o.csv");
    assert_prints("customer,total\nbob,3\ncy,7\nann,9\n", "faro uniq --by customer --last o.csv");
    assert_prints("customer,total\nbob,20\nann,12\ncy,7\n",
                  "faro uniq --by customer --sort-by total:nr o.csv");
    assert_prints("customer,total\nann,12\nbob,3\nann,9\n",
                  "faro uniq --by customer --repeated o.csv");
    assert_prints("customer,total\n", "faro uniq --repeated o.csv");
    assert_prints(ORDERS, "faro uniq --keep 18446744073709551615 --by 1 -o o.csv o.csv; cat o.csv");
}

Test(uniq_command, compares_values_and_prints_records_as_they_were)
{
    assert_prints("", "faro uniq < /dev/null");
    assert_prints("b\n\na\r\n", "printf 'b\\n\\na\\r\\n\\na\\nb' | faro uniq");
    assert_prints("Ab\n", "printf 'Ab\\naB\\n' | faro uniq -i");
    assert_prints("1.0\n2\n", "printf '1.0\\n2\\n01\\n' | faro uniq --by 1:n");
    assert_prints("k,v\n\"a\",1\n",
                  "printf 'k,v\\n\"a\",1\\na,2\\n' | faro uniq --format csv --by k");
    assert_prints("a1b2", "printf a1b2a3 | faro uniq --format fixed:2 --by 0+1");
    assert_prints("{\"k\":\"a\"}\n{\"k\":1}\n{\"k\":\"1\"}\n",
                  "printf '{\"k\":%%s}\\n' '\"a\"' 1 '\"\\u0061\"' '\"1\"' 1.0 | "
                  "faro uniq --format jsonl --by k");
}

Test(uniq_command, records_with_a_missing_or_null_key_are_kept)
{
    write_text("a.jsonl", "{\"a\":1}\n{\"a\":1}\n{\"a\":1,\"b\":null}\n{\"a\":1,\"b\":null}\n"
                          "{\"a\":1,\"b\":\"\"}\n{\"a\":1,\"b\":\"\"}\n");
    assert_shell("for by in b b:r a,b b,a; do faro uniq --by $by a.jsonl | "
                 "cmp - <(head -n 5 a.jsonl) || exit; done");
    assert_prints("{\"a\":1,\"b\":\"\"}\n", "faro uniq --by b --repeated a.jsonl");
    cr_assert(strstr(shell_err(), "no member 'b', and all such are kept"), "%s", shell_err());
    write_text("b.csv", "k,v\nNA,1\n,2\nNA,3\n,4\n");
    assert_prints("k,v\nNA,1\n,2\n", "faro uniq --by k b.csv");
    assert_prints("k,v\nNA,1\n,2\nNA,3\n", "faro uniq --by k:n b.csv");
    assert_prints("k,v\nNA,1\n,2\n,4\n", "faro uniq --by k --null '' b.csv");
}

Test(uniq_command, bad_columns_and_records_are_named)
{
    write_text("o.csv", ORDERS "ann,many\n");
    write_text("a.jsonl", "{\"id\":1,\"time\":2}\n");
    assert_refused("o.csv:8", "faro uniq --by customer --sort-by total:n o.csv");
    assert_refused("totl", "faro uniq --by customer --sort-by totl o.csv");
    assert_refused("did you mean 'id'", "faro uniq --by Id a.jsonl");
    assert_refused("did you mean 'time'", "faro uniq --by id --sort-by Time a.jsonl");
    assert_refused("--keep", "faro uniq --keep 0 o.csv");
    assert_prints("customer,total\nann,5\nbob,3\ncy,7\nann,many\n",
                  "faro uniq --by customer --sort-by total:n --rejects bad o.csv && tail -n 1 bad");
}

Test(uniq_command, gnu_options_with_another_meaning_get_advice)
{
    assert_refused("faro reduce --by COL --count", "echo a | faro uniq -c");
    assert_refused("--repeated", "echo a | faro uniq -d");
    assert_refused("--repeated", "echo a | faro uniq -D");
    assert_refused("once", "echo a | faro uniq -u");
    assert_refused("--by", "echo a | faro uniq -f1");
    assert_refused("--by", "echo a | faro uniq -w 3");
}

Test(uniq_command, many_small_inputs_keep_their_order)
{
    assert_shell("mkdir in && seq 3000 | awk '{print $1 * $1 %% 1009}' > all && "
                 "split -a 3 -l 7 all in/ && : > in/aab0");
    assert_shell("faro uniq in | cmp - <(" FIRSTS " all)");
    assert_shell("faro uniq -S 256K --last in | cmp - <(tac all | " FIRSTS " | tac)");
}

/* The tables fill, are emptied, and are given up, as keys repeat and then cease to. */
Test(uniq_command, more_keys_than_the_tables_hold)
{
    assert_shell("(seq 50000 | sed 'p;p'; seq 25000 150000; seq 9 | sed p) > in");
    assert_shell("faro uniq -S 2M --parallel 2 in | cmp - <(seq 150000)");
}

Test(uniq_command, one_key_may_have_every_record)
{
    assert_shell(
        "seq 60000 | sed 's/^/k\\t/' > short && sed \"s/k/$(printf %%050d 0)/\" short > long");
    assert_shell("for in in short long; do faro uniq -S 1M --by 1 --keep 50000 --last $in | "
                 "cmp - <(tail -n 50000 $in) || exit; done");
}

Test(uniq_command, a_long_key_is_not_spilled_beside_its_record)
{
    assert_shell("seq 2000 | awk '{printf \"%%02000d\\n\", $1}' > once && cat once once > in");
    assert_shell("cat in | faro uniq -S 4M --codec none --stats s.json | cmp - once");
    uint64_t spilled = stats_number("s.json", "spill_bytes"), input = 4000 * 2001;
    cr_assert(spilled > input / 2 && spilled < input / 10 * 11, "%zu", (size_t)spilled);
}

Test(uniq_command, the_largest_records_stay_within_the_memory)
{
    assert_shell("for n in 1 2 1 3 2 3; do seq 1000; head -c 8000000 /dev/zero | tr '\\0' x; "
                 "echo $n; done > in");
    assert_prints("1003\n", "faro uniq -S 64M --parallel 3 --stats s.json in | wc -l");
    cr_assert(sanitized() || stats_number("s.json", "peak_rss_bytes") <= 64 * MIB);
}

Test(uniq_command, parquet_rows_agree_with_duckdb)
{
    require_python_packages();
    write_text(
        "check.py",
        "import duckdb, subprocess\n"
        "duckdb.sql(\"\"\"COPY (SELECT i, nullif(i * i % 997, 4) AS k, i * 7 % 50 AS r,\n"
        "    repeat('x', 40) || nullif(i % 300, 7) AS text, [i, NULL] AS list\n"
        "    FROM range(5000) t(i)) TO 'in.parquet'\"\"\")\n"
        "for by in 'k', 'text':\n"
        "    subprocess.run(f'faro uniq --by {by} --sort-by r:r --keep 2 -o out.parquet '\n"
        "                   'in.parquet', shell=True, check=True)\n"
        "    assert duckdb.sql('FROM out.parquet').fetchall() == duckdb.sql(f'''\n"
        "        FROM 'in.parquet' QUALIFY {by} IS NULL OR row_number()\n"
        "        OVER (PARTITION BY {by} ORDER BY r DESC, i) <= 2 ORDER BY i''').fetchall()\n");
    assert_shell("$FARO_PYTHON check.py");
}
