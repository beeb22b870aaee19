/* The benchmark's judges, against coreutils and SQLite. */
#include <stdio.h>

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

Test(bench_tools, the_digest_knows_folded_order_and_long_lines)
{
    assert_shell(TOOLS "set -e; generate mixed 1000 3 1 >a; "
                       "test \"$(digest <a | cut -d' ' -f1,2)\" = \"$(wc -lc <a | xargs)\"; "
                       "test $(cut -c 1000000 a | grep -c .) = 3");
    assert_prints("0\n0\n1\n1\n1\n",
                  TOOLS "{ sort -f a | digest folded-line; "
                        "for lines in 'A a aB' 'a A' 'B a' 'AB a'; do "
                        "printf '%%s\\n' $lines | digest folded-line; done; } | cut -d' ' -f5");
}

Test(bench_tools, a_fifth_of_the_documents_repeat_a_text)
{
    assert_prints("1000|1000|800\n", TOOLS
                  "generate documents 1000 5000 1 >d && sqlite3 :memory: "
                  "'CREATE TABLE d (j)' '.mode ascii' '.separator \"\\t\" \"\\n\"' '.import d d' "
                  "'.mode list' \"SELECT count(DISTINCT j->>'id'), "
                  "count(DISTINCT j->>'url'), count(DISTINCT j->>'text') FROM d\"");
}

Test(bench_tools, the_stream_is_the_same_through_a_pipe_as_in_a_file)
{
    /* Several times round the writer's ring of buffers. */
    assert_shell(TOOLS "set -e; stream write 9001 >a; stream write 9001 | cmp - a; "
                       "test $(sort -u a | wc -l) = 9001; sort a | stream check 9001");
}

static void assert_caught(const char *damage, const char *words)
{
    assert_shell(TOOLS "%s <sorted >damaged; ! cmp -s sorted damaged && "
                       "! stream check 600 <damaged 2>said && grep '%s' said",
                 damage, words);
}

Test(bench_tools, the_stream_checker_catches_swaps_losses_and_flipped_bits)
{
    assert_shell(TOOLS "stream write 600 | sort >sorted && stream check 600 <sorted");
    assert_caught("sed '7{h;d};8G'", "record 8 is out of order");
    /* Across two of the checker's reads. */
    assert_caught("sed '256{h;d};257G'", "record 257 is out of order");
    assert_caught("sed 300d", "599 records");
    assert_caught("sed '299p;300d'", "checksum");
    assert_caught("head -c -1", "record 600 is cut short");

    /* In the key, at both ends of the filler, in the key's copy and in the newline. */
    static const struct {
        unsigned offset;
        const char *words;
    } flips[] = {{7, "checksum"},   {9, "damaged"},    {10, "damaged"},
                 {1020, "damaged"}, {1021, "damaged"}, {1023, "damaged"}};
    for (size_t i = 0; i < COUNT_OF(flips); i++) {
        char flip[128];
        snprintf(flip, sizeof flip, "perl -pe 'substr($_, %u, 1) ^= chr 1 if $. == 300'",
                 flips[i].offset);
        assert_caught(flip, flips[i].words);
    }
}
