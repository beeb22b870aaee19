/* The benchmark's judges, against coreutils and SQLite. */
#include "support/support.h"

SANDBOX_SUITE(bench_tools);

#define TOOLS "PATH=$FARO_BUILD/perf:$PATH; "

Test(bench_tools, the_digest_tells_lines_and_orders_apart)
{
    assert_shell(TOOLS "set -e; generate intervals 40000 1 1 >a; sort -k1,1 -k2,2n a >sorted; "
                       "sed '30000s/chr/chx/' a >changed");
    assert_shell(TOOLS "test \"$(digest <a | cut -d' ' -f1,2)\" = \"$(wc -lc <a | xargs)\"");
    assert_prints("2\n3\n", TOOLS "for f in a sorted changed; do digest <$f; done >digests; "
                                  "for n in 3 4; do cut -d' ' -f$n digests | uniq | wc -l; done");
    assert_prints("0\n1\n0\n1\n",
                  TOOLS "{ digest interval-line <sorted; cat sorted sorted | digest interval; "
                        "sort a | digest line; printf 'b\\na\\n' | digest line; } | cut -d' ' -f5");
}

Test(bench_tools, the_generator_knows_its_answers)
{
    assert_shell(TOOLS "generate words 50000 30000 1 answer | sort >answer && test -s answer && "
                       "generate words 50000 30000 1 | sort | uniq -c | "
                       "awk '{ print $2 \"\\t\" $1 }' | cmp - answer");
    assert_shell(TOOLS "set -e; generate orders 3000 500 1 >o; generate customers 500 1 1 >c; "
                       "generate orders 3000 500 1 answer >answer; test -s answer; "
                       "sqlite3 -csv -header :memory: '.import o o' '.import c c' "
                       "'SELECT * FROM o JOIN c USING (customer_id) ORDER BY order_id' | "
                       "cmp - answer");
}
