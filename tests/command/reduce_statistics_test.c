/* faro reduce's distinct counts, quantiles, deviations, and first and last values. */
#include "support/support.h"

SANDBOX_SUITE(reduce_statistics);

#define AGGREGATES                                                                                 \
    "--median amount --count-distinct note --quantile amount=0,.333,1 --first note "               \
    "--stddev amount --count --quantile wide=0.9999999999999999 --median wide --stddev wide "      \
    "--last note --count-distinct amount:n"

static void make_table(unsigned seed, unsigned rows, unsigned groups)
{
    assert_shell("python3 \"$FARO_SOURCE/tests/command/reduce_statistics.py\" %u %u %u", seed, rows,
                 groups);
}

Test(reduce_statistics, agree_with_exact_arithmetic_on_every_setting)
{
    size_t count;
    const struct setting *all = settings(&count);
    make_table(1, 12000, 2000);
    for (size_t i = 0; i < count; i++) {
        assert_shell("set -e; kind=%s; reduce() { faro reduce %s --format $kind \"$@\"; };"
                     "reduce --by name " AGGREGATES " --stats stats.json in.$kind %s;"
                     "cat in.$kind | reduce " AGGREGATES " | cmp - total.$kind",
                     i % 2 ? "jsonl" : "csv", all[i].flags,
                     i % 3 ? "--sorted | cmp - expected.$kind"
                           : "| sort | cmp - <(sort expected.$kind)");
        cr_assert((stats_number("stats.json", "spills") > 0) == all[i].spills, "%s", all[i].flags);
        /* With no other aggregate, a group has no partial. */
        assert_shell("faro reduce %s --by name --median amount --count-distinct note --sorted"
                     " in.csv | cmp - <(cut -d , -f 1-3 expected.csv)",
                     all[i].flags);
    }
}

Test(reduce_statistics, agree_in_place_and_over_several_files)
{
    make_table(2, 6000, 300);
    assert_shell("sort expected.csv > any; faro partition -n 5 --by name -o set in.csv;"
                 "split -n l/7 --additional-suffix .jsonl in.jsonl part");
    for (int i = 0; i < 2; i++) {
        const char *flags = i ? "-S 256K --parallel 2" : "";
        assert_shell("faro reduce %s --by name " AGGREGATES " --stats stats.json set | sort |"
                     " cmp - any && grep -q 'already partitioned' stats.json",
                     flags);
        assert_shell("faro reduce %s --by name --sorted " AGGREGATES " part* |"
                     " cmp - expected.jsonl",
                     flags);
    }
}

Test(reduce_statistics, give_a_row_to_a_group_without_values)
{
    write_text("o.csv", "k,v\na,\nb,NA\nb,7.50\n");
    assert_prints("k,median_v\na,\nb,7.5\n", "faro reduce --by k --median v --sorted o.csv");
    assert_prints("k,count_distinct_v,count_distinct_v_2,stddev_v,first_v\na,0,0,,\nb,2,1,,NA\n",
                  "faro reduce --by k --count-distinct v,v:n --stddev v --first v --sorted o.csv");
    assert_prints("first_v,count_distinct_v\n7.50,1\n",
                  "faro reduce --null NA --first v --count-distinct v o.csv");
    assert_prints("\t0\t0\n", "faro reduce --median 1 --count-distinct 1 --count < /dev/null");
    assert_prints("0\n", "faro reduce --count-distinct 1 < /dev/null");
    assert_prints("", "faro reduce --by 1 --median 2 < /dev/null");
}

Test(reduce_statistics, keep_the_digits_of_numbers_that_are_close_together)
{
    assert_prints("1\t1000000000000000000000000000002\n",
                  "printf '100000000000000000000000000000%%d\\n' 1 2 3 |"
                  " faro reduce --stddev 1 --median 1");
    assert_prints("0\t-0.1\n",
                  "printf '%%s\\n' -.1 -0.10 -1e-1 | faro reduce --stddev 1 --median 1");
}

Test(reduce_statistics, take_json_by_its_types)
{
    write_text("e.jsonl",
               "{\"v\":1,\"n\":Infinity}\n{\"v\":\"1\",\"n\":1}\n{\"v\":1.0,\"n\":2}\n"
               "{\"v\":false,\"n\":-Infinity}\n{\"v\":[1, 2],\"n\":NaN}\n{\"v\":null}\n");
    assert_prints("{\"count_distinct_v\":4,\"first_v\":1,\"last_v\":[1, 2],\"p0_n\":-Infinity,"
                  "\"p50_n\":2,\"p60_n\":Infinity,\"p100_n\":NaN,\"stddev_n\":NaN}\n",
                  "faro reduce --count-distinct v --first v --last v --quantile n=0,.5,.6,1"
                  " --stddev n e.jsonl");
}

Test(reduce_statistics, compare_times_across_zones)
{
    write_text("o.csv", "k,at\na,2024-03-01T01:00:00+02:00\na,2024-02-29T23:30:00Z\na,\nb,NA\n"
                        "a,2024-02-29T23:00:00Z\n");
    assert_prints("k,min_at,max_at,count_distinct_at\n"
                  "a,2024-02-29T23:00:00Z,2024-02-29T23:30:00Z,2\nb,,,0\n",
                  "faro reduce --by k --min at:t --max at:t --count-distinct at:t --sorted o.csv");
    assert_prints("01/02/2024\n", "printf '31/01/2024\\n01/02/2024\\n' |"
                                  " faro reduce --max 1:t --date-format %%d/%%m/%%Y");
    assert_refused("--min", "echo soon | faro reduce --min 1:t");
}

Test(reduce_statistics, refuse_bad_requests_and_bad_cells)
{
    write_text("o.csv", "k,a=b\nx,1\nx,one\nx,3\n");
    assert_refused("--quantile amount=0.9", "faro reduce --quantile k o.csv");
    assert_refused("'90' is not a fraction", "faro reduce --quantile k=90 o.csv");
    assert_refused("'' is not a fraction", "faro reduce --quantile k=0.5, o.csv");
    assert_refused("not a fraction", "faro reduce --quantile k=-0.1 o.csv");
    assert_refused("18 decimals", "faro reduce --quantile k=1e-19 o.csv");
    assert_refused("':n' has no meaning", "faro reduce --first k:n o.csv");
    assert_refused("--median: 'one' in column 'a=b' is not", "faro reduce --median 2 o.csv");
    assert_refused("--count-distinct", "faro reduce --count-distinct 2:n o.csv");
    assert_refused("does not fit", "echo 1e-39 | faro reduce --median 1");
    assert_prints("p25_a=b,count\n1.5,2\nx,one\n",
                  "faro reduce --quantile a=b=0.25 --count --rejects bad o.csv && tail -n 1 bad");
}

static void assert_within_64m(const char *expected, const char *input, const char *flags)
{
    assert_prints(expected, "%s | faro reduce -S 64M --parallel 4 --stats stats.json %s", input,
                  flags);
    uint64_t peak_bytes = stats_number("stats.json", "peak_rss_bytes");
    cr_assert(peak_bytes <= 64 * MIB, "%s: %zu bytes", flags, (size_t)peak_bytes);
}

Test(reduce_statistics, take_a_group_that_is_larger_than_memory)
{
    if (sanitized())
        cr_skip_test("a sanitizer's own memory would be counted");
    assert_within_64m("1500000.5\t2700000.1\t3000000\t3000000\n", "seq 3000000",
                      "--median 1 --quantile 1=0.9 --count-distinct 1 --last 1");
    cr_assert_gt(stats_number("stats.json", "spill_bytes"), 64 * MIB);
    assert_shell("for i in {1..6} 1; do printf '%%08000000d\\t%%d\\n' $i $i; done > huge");
    assert_within_64m("6\n", "cat huge", "--count-distinct 1");
    assert_within_64m("1 2 3 4 5 6\n", "cat huge", "--by 1 --median 2 --sorted | cut -f 2 | xargs");
    assert_within_64m("8000001\n", "cat huge", "--last 1 | wc -c");
}
