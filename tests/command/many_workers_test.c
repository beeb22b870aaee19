/* Each job as a large host would run it, against the same job on one worker. */
#include "support/support.h"

SANDBOX_SUITE(many_workers);

#define TOOLS "PATH=$FARO_BUILD/perf:$PATH; "

/* `job` writes "out", which `print` prints in an order that workers may not change. */
static void assert_same_on_64(const char *job, const char *print)
{
    assert_shell("faro %s --parallel 1 && test -s out && %s >expected && rm -r out", job, print);
    /* The second budget is the least that has room for them all. */
    static const unsigned budgets_gib[] = {4, 1};
    for (size_t i = 0; i < (sanitized() ? 1 : COUNT_OF(budgets_gib)); i++) {
        assert_shell(
            "mkdir -p a b && faro %s --parallel 64 -S %uG --local-dir a,b --stats stats && "
            "%s | cmp - expected && rm -r out",
            job, budgets_gib[i], print);
        cr_assert_eq(stats_number("stats", "workers_started"), 64, "%s", job);
        if (!sanitized())
            cr_assert_leq(stats_number("stats", "peak_rss_bytes"), budgets_gib[i] * GIB);
    }
}

static void generate_intervals(void)
{
    assert_shell(TOOLS "generate intervals 450000 1 1 >in");
}

Test(many_workers, partition)
{
    generate_intervals();
    assert_same_on_64("partition -n 200 --by 4 -o out in", "faro cat out");
}

Test(many_workers, sort)
{
    generate_intervals();
    assert_same_on_64("sort -k1,1 -k2,2n -o out in", "cat out");
    assert_shell("sort -c -k1,1 -k2,2n expected");
}

Test(many_workers, shuf)
{
    generate_intervals();
    assert_same_on_64("shuf --seed 7 -o out in", "cat out");
}

Test(many_workers, reduce)
{
    generate_intervals();
    assert_same_on_64("reduce --by 4 --count --sum 5 -o out in",
                      "$FARO_BUILD/perf/digest <out | cut -d' ' -f-3");
}

Test(many_workers, join)
{
    assert_shell(TOOLS
                 "generate orders 650000 20000 1 >o.csv; generate customers 20000 1 1 >c.csv");
    const char *print = "$FARO_BUILD/perf/digest <out | cut -d' ' -f-3";
    assert_same_on_64("join --by customer_id -o out o.csv c.csv", print);
    assert_shell("grep '\"strategy\": \"broadcast' stats");
    assert_same_on_64("join --strategy hash --by customer_id -o out o.csv c.csv", print);
    assert_shell("grep '\"shuffle\": \"yes' stats");
    assert_same_on_64("join --strategy merge --by customer_id -o out o.csv c.csv", print);
    assert_shell("grep '\"shuffle\": \"yes' stats");
}

Test(many_workers, a_hash_join_calls_no_partition_of_uniform_keys_skewed)
{
    const char *join = "faro join --by 1 --strategy hash -S 256M --parallel 16 --stats stats";
    unsigned keys = sanitized() ? 200000 : 2000000;
    assert_shell("seq %u > keys; test $(%s keys keys | wc -l) = %u", keys, join, keys);
    assert_shell("grep '\"shuffle\": \"yes' stats && ! grep '\"skew\"' stats");
    /* The note does appear when one key has most of the rows. */
    assert_shell("(seq 1000; seq %u | sed 's/.*/0\\t&/') > hot; %s hot keys > /dev/null", keys,
                 join);
    assert_shell("grep '\"skew\"' stats");
}
