/* The flag t, --date-format, --order, --locale with columns, and --hash, through the command. */
#include <stdio.h>
#include <time.h>

#include "support/locales.h"

SANDBOX_SUITE(key_rules);

/* Rows of a time in some zone and spelling, and its seconds since 1970 by the C library. */
static void write_times(const char *path, const char *const *spellings, size_t count, size_t rows)
{
    FILE *file = fopen(path, "w");
    uint64_t seed = count;
    cr_assert(file);
    for (size_t i = 0; i < rows; i++) {
        int64_t span = i % 2 ? 200000 : INT64_C(25000000000);
        int64_t seconds = (int64_t)random_below(&seed, 2 * span) - span;
        long zone = ((long)random_below(&seed, 97) - 48) * 900;
        struct tm local;
        gmtime_r(&(time_t){seconds + zone}, &local);
        local.tm_gmtoff = zone;
        char text[128];
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        strftime(text, sizeof text, spellings[i % count], &local);
#pragma GCC diagnostic pop
        fprintf(file, "%s\t%ld\n", text, (long)seconds);
    }
    cr_assert(fclose(file) == 0);
}

Test(key_rules, times_order_and_hash_as_their_seconds)
{
    static const char *const iso[] = {"%FT%T%z", "%F %T.000 %z", "%Y%m%dT%H%M%S%z",
                                      "%G-W%V-%uT%T%z", "%Y-%jT%T,0%z"};
    write_times("in", iso, COUNT_OF(iso), 30000);
    assert_shell("sort -s -t $'\\t' -k2,2n in > expected");
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i += case_stride())
        assert_shell("TZ=EST5EDT faro sort %s --by 1:t in | cmp - expected", all[i].flags);
    assert_shell("faro partition -n 7 --files --by 1:t -o a in && "
                 "faro partition -n 7 --files --by 2:n -o b in && diff -x _manifest.json a b");
    assert_prints("0\n", "faro join --how anti --by 1:t,2 --right-by 1,2 in in | wc -l");
}

Test(key_rules, a_date_format_reads_what_strftime_writes)
{
    static const char *const formats[] = {"%d/%b/%Y:%T %z", "%A, %e %B %Y %r %z", "%c %z",
                                          "%-m/%-d/%Y %-I:%M:%S%p %z", "%Y.%j %R:%S %% %z"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        write_times("in", formats + i, 1, 1000);
        assert_shell("faro sort --by 1:tr --date-format '%s' in | "
                     "cmp - <(sort -s -t $'\\t' -k2,2nr in)",
                     formats[i]);
    }
    assert_prints("-3\n9.25\n9.5\n10\n",
                  "printf '%%s\\n' 10 9.5 -3 9.25 | faro sort --by 1:t --date-format %%s");
    assert_refused("cannot read '%Q'", "faro sort --by 1:t --date-format %%Q missing");
    assert_refused("the flag t", "faro sort --by 1 --date-format %%F in");
}

Test(key_rules, fractions_nulls_and_dates_that_do_not_exist)
{
    write_text("in.csv", "at,n\n1970-01-01,6\n1969-12-31T23:59:59.75Z,5\nNA,1\n"
                         "1969-12-31T23:59:59.7,4\n,2\n1969-12-31T24:00+01:00,3\n"
                         "1970-01-01T00:00:00.000000000001,7\n");
    assert_prints("n1234567", "faro sort --by at:t in.csv | cut -d, -f2 | tr -d '\\n'");
    assert_prints("at,count\n2024-01-01,2\n", "printf 'at\\n2024-01-01T01:00+01\\n2024-01-01\\n' | "
                                              "faro reduce --format csv --by at:t --count");
    static const char *const bad[] = {
        "2023-02-29", "1900-02-29",       "2024-04-31",           "2024-13-01", "2024-00-10",
        "2023-366",   "2024-W53-1",       "2024-01-01T24:00:01",  "29/02/2024", "1700000000",
        "2024-0101",  "2024-01-01T10:60", "2024-01-01 10:00 EST", "2024-01-01T"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_refused("in:2: ", "printf '2000-02-29\\n%s\\n' > in; faro sort --by 1:t in", bad[i]);
        cr_assert(strstr(shell_err(), "--date-format"));
    }
    assert_refused("incompatible", "faro sort --by 1:tn in");
}

Test(key_rules, a_list_orders_a_column)
{
    write_text("g.fai", "\xef\xbb\xbf"
                        "chrM\t16\r\n\r\nchr2\t9\r\nchr10\t5\r\nchrM\t1\r\nchr1");
    assert_shell(
        "awk 'BEGIN { n = split(\"chrM chr2 chr10 chr1 alt chr chr11\", names);"
        "  for (i = 0; i < 90000; i++) {"
        "    k = 1 + i * i %% 101 %% n; print names[k] \"\\t\" i %% 997 \"\\t\" k } }' > in;"
        "sort -s -k3,3n -k2,2n in > expected");
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i += case_stride())
        assert_shell("faro sort %s --by 1,2:n --order 1=g.fai in | cmp - expected", all[i].flags);
    assert_shell("faro sort -s -k1,1 -k2,2n --order 1=<(cat g.fai) in | cmp - expected");
    assert_shell("faro sort --by 1:r --order 1=g.fai in | cmp - <(sort -s -k3,3nr in)");
    assert_prints(
        "chrM chr2 chr10 chr1 alt chr chr11 ",
        "faro reduce --by 1 --count --sorted --order 1=g.fai in | cut -f1 | tr '\\n' ' '");

    /* The dataset is read without the list. */
    assert_shell("faro partition -S 1 -n 1 --sort-by 1,2:n --order 1=g.fai -o ds in && "
                 "mv g.fai moved && faro cat ds | cmp - expected");
}

Test(key_rules, a_list_that_has_none_of_the_values_gets_a_warning)
{
    write_text("g.fai", "chr2\t9\nchr1\t5\n");
    assert_prints("faro: no value of column '1' is in the list of --order, so they are in byte "
                  "order; the list has values like 'chr2'\n",
                  "seq 2 | faro sort --by 1 --order 1=g.fai -o out 2>&1");
    assert_prints("", "printf '1\\nchr1\\n' | faro sort --by 1 --order 1=g.fai -o out 2>&1");
    assert_prints("", "faro sort --by 1 --order 1=g.fai /dev/null 2>&1");
}

Test(key_rules, lists_go_by_name_and_hold_for_both_sides_of_a_join)
{
    write_text("sizes.csv", "\"small, very\",0\nmedium,1\nlarge,2\n");
    write_text("l.csv", "id,Size\n1,large\n2,\"small, very\"\n3,medium\n");
    write_text("r.jsonl", "{\"s\":\"large\"}\n{\"s\":7}\n{\"s\":null}\n{\"s\":\"medium\"}\n");
    assert_prints("i231", "faro sort --by 2 --order size=sizes.csv l.csv | cut -c1 | tr -d '\\n'");
    assert_prints("{\"s\":null}\n{\"s\":\"medium\"}\n{\"s\":\"large\"}\n{\"s\":7}\n",
                  "faro sort --by s --order s=sizes.csv r.jsonl");
    assert_prints("i31", "faro join --how semi --sorted --by size --right-by s "
                         "--order s=<(tail -2 sizes.csv | cut -d, -f1) l.csv r.jsonl | "
                         "cut -c1 | tr -d '\\n'");
    assert_refused("no column of the key", "faro sort --by id --order size=sizes.csv l.csv");
    assert_refused("twice", "faro sort --by 2 --order size=sizes.csv --order 2=l.csv l.csv");
    assert_refused("no flag but", "faro sort --by 1:n --order 1=sizes.csv l.csv");
    assert_refused("COL=FILE", "faro sort --by 1 --order sizes.csv missing");
    assert_refused("cannot open none", "faro sort --by 1 --order 1=none missing");
    assert_refused("lists no value", "faro sort --by 1 --order 1=/dev/null l.csv");
    assert_refused("--memory", "seq 3000000 | faro sort -S 64M --by 1 --order 1=/dev/stdin l.csv");
}

Test(key_rules, datasets_under_different_rules_are_not_alike)
{
    require_locales();
    static const char *const rules[] = {
        "--by 1",
        "--by 1 --order 1=up",
        "--by 1 --order 1=down",
        "--by 1 --locale en_US.UTF-8",
        "--by 1 --hash kafka",
        "--by 1 --hash spark",
        "--by 1 --hash spark --hash-types date",
        "--by 1:t",
        "--by 1:t --date-format %Y-%d-%m",
    };
    assert_shell("printf '2024-0%%s\\n' {1..9}-0{1..9} > up; tac up > down");
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        assert_shell("faro partition -n 5 %s -o ds%zu up", rules[i], i);
    assert_prints("9\n", "grep -h partitioning ds*/_manifest.json | sort -u | wc -l");
    for (size_t i = 1; i < COUNT_OF(rules); i++)
        assert_prints("81\n", "faro join --strategy hash --by 1%s ds%zu ds%zu | wc -l",
                      i > 7 ? ":t" : "", i - 1, i);
    assert_shell("faro join --explain --by 1 ds5 ds6 | grep 'not partitioned alike'");
    assert_shell("faro join --explain --by 1 ds5 ds5 > plan && ! grep 'not partitioned' plan");
    assert_shell("faro inspect ds6 | grep spark:date");
}

Test(key_rules, resuming_notices_a_changed_list)
{
    /* The bad record stops the first attempt. */
    assert_shell("(seq 300000; echo x) | sed 's/^/a\\t/' > in; echo a > list");
    static const char job[] = "faro sort -S 1 --by 1,2:n --order 1=list --resume state -o out in";
    assert_refused("not a number", "%s", job);
    assert_refused("--order", "echo b >> list; %s", job);
}

Test(key_rules, a_locale_orders_columns_and_keeps_their_values_apart)
{
    require_locales();
    write_text("in.csv", "name\nZoe\n\xff\nemil\n\xfe\nÉmile\nzoe\n\xff\n");
    assert_prints("name,count\n\xfe,1\n\xff,2\nemil,1\nÉmile,1\nzoe,1\nZoe,1\n",
                  "faro reduce --by name --count --sorted --locale en_US.UTF-8 in.csv");
    assert_shell(
        "faro partition --partitioner range -n 3 --by 1 --sort-by 1 --locale de_DE.UTF-8 "
        "-o ds in.csv && faro cat ds | cmp - <(faro sort --by 1 --locale de_DE.UTF-8 in.csv)");
    assert_refused("locale -a", "faro sort --locale xx_YY missing");
}

Test(key_rules, a_long_key_beyond_ascii_is_sorted_or_refused_with_the_cause)
{
    require_locales();
    const char *sort = "faro sort -S 64M --parallel 4 --locale en_US.UTF-8";
    assert_shell("(echo a; seq 500000 | sed 's/.*/é/' | tr -d '\\n'; echo; echo f) > sorted &&"
                 "tac sorted | %s | cmp - sorted",
                 sort);
    assert_refused("takes up to 20 times",
                   "for i in {1..8}; do sed -n 2p sorted; done | tr -d '\\n' > long; %s long",
                   sort);
}

Test(key_rules, under_the_name_sort_it_follows_the_environment)
{
    require_locales();
    assert_shell("ln -s \"$(command -v faro)\" sort; printf 'B\\na\\n' > in");
    assert_prints("a\nB\n", "LC_ALL= LC_COLLATE=en_US.UTF-8 ./sort in");
    assert_prints("B\na\n", "env LC_ALL=xx_YY ./sort < in");
    assert_prints("B\na\n", "LC_ALL=en_US.UTF-8 faro sort in");
}

/* Spark takes the remainder of a signed hash. The others drop its sign bit. */
static void assert_partition(const char *options, const char *key, int32_t hash, bool is_signed)
{
    enum {
        PARTITIONS = 9973
    };
    int partition =
        is_signed ? (hash % PARTITIONS + PARTITIONS) % PARTITIONS : (hash & INT32_MAX) % PARTITIONS;
    assert_shell("echo '%s' > in; faro partition --force -n %d -t , %s -o ds in && "
                 "faro cat -p %d ds | cmp - in",
                 key, PARTITIONS, options, partition);
}

/* tests/spark/Hashes.java compares every type with Spark and Hadoop themselves. */
Test(key_rules, other_systems_give_the_same_partitions)
{
    assert_partition("--hash spark", "1", 1625004744, true);
    assert_partition("--hash spark", "é", 2119106806, true);
    assert_partition("--hash spark --hash-types int --by 1", "1", -559580957, true);
    assert_partition("--hash spark --hash-types long --by 1:n", "1.0", -1712319331, true);
    assert_partition("--hash spark --hash-types long --by 1", ",null", 42, true);
    /* The example in Spark's manual. */
    assert_partition("--hash spark --hash-types string,int,int --by 1,2,3", "Spark,123,2",
                     -1321691492, true);
    /* Kafka's published values of murmur2. */
    assert_partition("--hash kafka", "21", -973932308, false);
    assert_partition("--hash kafka", "foobar", -790332482, false);
    assert_partition("--hash kafka", "a-little-bit-long-string", -985981536, false);
    assert_partition("--hash kafka --by 2", "x,abc", 479470107, false);
    assert_partition("--hash hadoop", "Spark", 108714844, false);
    assert_partition("--hash hadoop", "é", -1017, false);

    write_text("in", "3000000000\t1\n");
    assert_shell("faro partition -n 2 --hash spark --hash-types int --by 1 --rejects bad -o set in "
                 "&& cmp in bad");
    static const char *const refusals[][2] = {
        {"--hash spark --hash-types int --by 1", "in:1: '3000000000'"},
        {"--hash spark --hash-types int --by 1,2", "one type for each"},
        {"--hash spark --hash-types 'decimal(3)'", "no type at"},
        {"--hash spark --by 1:n", "--hash-types"},
        {"--hash-types int", "--hash spark"},
        {"--hash kafka --by 1,2", "one column"},
        {"--hash kafka --partitioner range", "--partitioner hash"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        assert_refused(refusals[i][1], "faro partition -n 2 -o out %s in", refusals[i][0]);
}

Test(key_rules, parquet_meets_text)
{
    require_python_packages();
    require_locales();
    write_text("in.csv", "id,day,at,name,price\n"
                         "3,2024-02-29,2024-02-29 10:00:00.25,Zoe,-1.50\n"
                         "1,1969-07-20,1969-07-20 20:17:40.5,émile,12.25\n"
                         "2,2001-01-01,2001-01-01 00:00:00,adam,0.00\n,,,,\n");
    assert_shell(
        "\"$FARO_PYTHON\" -c \"import duckdb; duckdb.sql('''COPY (SELECT id::INT id, day, "
        "\\\"at\\\", name, price::DECIMAL(9,2) price FROM 'in.csv') TO 'in.parquet' ''')\"");
    static const char *const keys[][2] = {
        {"--by day,at", "--by day:t,at:t"},
        {"--by at:t", "--by at:t"},
        {"--by id,day,at,name,price --hash spark",
         "--by id,day,at,name,price --hash spark --hash-types "
         "'int,date,timestamp,string,decimal(9,2)'"},
        {"--by name --hash kafka", "--by name --hash kafka"},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_shell("faro partition --force -n 13 %s -o a in.parquet && "
                     "faro partition --force -n 13 %s -o b in.csv && for p in {0..12}; do "
                     "cmp <(faro cat -p $p a | grep -o '^[0-9]*,') "
                     "<(faro cat -p $p b | grep -o '^[0-9]*,') "
                     "|| exit; done",
                     keys[i][0], keys[i][1]);
    assert_prints(
        "id  2 1 3 ",
        "faro sort --by name --locale en_US.UTF-8 in.parquet | cut -d, -f1 | tr '\\n' ' '");
    assert_prints("id  2 3 1 ",
                  "faro sort --by id --order id=<(seq 2 3) in.parquet | cut -d, -f1 | "
                  "tr '\\n' ' '");
}
