/* The benchmark of shuffle services, without its peer. */
#include "support/support.h"

SANDBOX_SUITE(bench_serve);

/* It works in the build's directory, so it gets one of its own, where `load` may be a wrapper. */
#define BENCH                                                                                      \
    "python3 -B \"$FARO_SOURCE\"/perf/serve.py --build . --only faro --rounds 1 --seconds 0.05 "   \
    "--scale 0.01 "

static void link_programs(void)
{
    assert_shell(
        "mkdir perf && ln -s \"$FARO_BUILD\"/faro . && ln -s \"$FARO_BUILD\"/perf/load perf");
}

Test(bench_serve, a_thousand_connections_are_served_though_a_hundred_stall)
{
    if (sanitized())
        cr_skip_test("too slow under a sanitizer");
    if (shell("test $(ulimit -H -n) -ge 4096") != 0)
        cr_skip_test("too few descriptors are allowed");
    link_programs();
    assert_shell(BENCH "crowd | grep 'failed runs  *0 .* met'");
}

Test(bench_serve, it_authenticates_encrypts_and_pushes)
{
    link_programs();
    assert_prints("3\n", BENCH "sasl aes push | grep -c '^4 KiB blocks.* [1-9][0-9,]*  *- '");
}

Test(bench_serve, wrong_bytes_fail_it)
{
    link_programs();
    assert_shell(BENCH "medium");
    assert_shell("rm perf/load");
    write_text("perf/load", "#!/bin/sh\n\"$FARO_BUILD\"/perf/load \"$@\" || exit\n"
                            "[ $1 != write ] || printf XY | dd of=$(echo $2/*/shuffle_1_7_0.data) "
                            "bs=1 seek=40000 conv=notrunc\n");
    cr_assert(shell("chmod +x perf/load; " BENCH "medium") == 1);
    cr_assert(strstr(shell_out(), "a block has the wrong bytes"), "%s", shell_out());
}
