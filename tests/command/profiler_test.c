/* --trace, the end of --stats, and the probes. */
#include "support/support.h"

SANDBOX_SUITE(profiler);

#define TOOLS "PATH=$FARO_BUILD/perf:$PATH; "
/* Prints a Python expression over the statistics in the file "stats", which are `s`. */
#define FROM_STATS(expression)                                                                     \
    "python3 -c 'import json; s = json.load(open(\"stats\")); print(" expression ")'"
#define LAST_FIELD FROM_STATS("*list(s.values())[-1].values()")

Test(profiler, a_trace_has_every_worker_and_disk_and_counts_every_byte)
{
    assert_shell(TOOLS "generate records 20000 1 1 >in; mkdir 'a\"b'; sort in >expected");
    size_t count;
    for (const struct setting *setting = settings(&count); count--; setting++) {
        assert_shell("faro sort %s -T 'a\"b' --trace trace --stats stats -o out in && "
                     "cmp out expected && python3 $FARO_SOURCE/tests/command/check_trace.py "
                     "trace stats",
                     setting->flags);
        cr_assert(strstr(shell_out(), "disk 0: a\"b,faro,"), "%s", shell_out());
        cr_assert_eq(!strstr(shell_out(), "faro-1,"), stats_number("stats", "workers_started") < 2);
        assert_prints("True 1.0\n",
                      FROM_STATS("s[\"disks\"][0][\"bytes_written\"] == s[\"bytes_out\"] + "
                                 "s[\"spill_bytes\"], round(sum(s[\"time_shares\"].values()), 3)"));
    }
}

Test(profiler, a_trace_that_cannot_be_written_is_an_error_and_spares_the_input)
{
    write_text("in", "b\na\n");
    assert_refused("--trace: cannot write no/trace", "faro sort --trace no/trace in");
    assert_refused("No space left", "faro sort --trace /dev/full in");
    assert_refused("is an input", "faro sort --trace ./in in");
    assert_refused("is an input", "faro sort --trace in <in");
    assert_prints("b\na\n", "cat in");
    assert_refused("is an input", "mkdir d && cp in d && faro sort --trace d/in d");
    assert_prints("b\na\n", "cat d/in");
}

Test(profiler, the_statistics_never_replace_an_input)
{
    write_text("in", "b\na\n");
    assert_refused("is an input", "faro sort --stats ./in in");
    assert_refused("is an input", "faro shuf --stats in <in");
    assert_prints("b\na\n", "cat in");
}

/* Each stall is hundreds of times the job's own work, and begins only once the job has. */
Test(profiler, the_statistics_end_with_a_stalled_pipe)
{
    assert_prints("input\n", "{ until [ -e stats ]; do sleep 0.1; done; sleep 1.5; echo a; } | "
                             "faro sort --stats stats >out && " LAST_FIELD);
    assert_prints("output\n", TOOLS "generate sized 300 4000 1 >in; faro sort --stats stats in | "
                                    "{ head -c1; sleep 1.5; cat; } >out && " LAST_FIELD);
}

Test(profiler, the_statistics_name_the_slow_disk_or_the_cores)
{
    assert_shell(TOOLS "generate records 10000 1 1 >in; mkdir fast slow");
    assert_prints("disk slow\n",
                  TOOLS "FARO_SIMULATED_DISKS=fast=1000,slow=0.005 faro-simulated sort -S 256K "
                        "--local-dir fast,slow --codec none --stats stats -o out <(head -c 200000 "
                        "in) && " LAST_FIELD);
    assert_prints("cores\n",
                  "faro sort --parallel 1 --io sync --stats stats in >/dev/null && " LAST_FIELD);
}

#define INPUT_IS_SERIAL FROM_STATS("s[\"serial_work\"][\"input_seconds\"] > 0")

Test(profiler, a_lone_stream_is_serial_work_and_two_streams_are_not)
{
    assert_shell(TOOLS "generate records 100000 1 1 | gzip -1 >a.gz; cp a.gz b.gz");
    assert_prints("True\n", "faro sort --parallel 2 --stats stats -o out a.gz && " INPUT_IS_SERIAL);
    assert_prints("False\n",
                  "faro sort --parallel 2 --stats stats -o out a.gz b.gz && " INPUT_IS_SERIAL);
}

Test(profiler, the_command_has_its_probes_and_no_simulated_disks)
{
    assert_prints("phase_begin phase_end worker_begin worker_end\n",
                  "readelf -n $FARO_BUILD/faro | sed -n 's/^ *Name: //p' | sort -u | xargs");
    assert_shell("! grep -q FARO_SIMULATED_DISKS $FARO_BUILD/faro");
}

Test(profiler, the_flame_graph_adds_up_stacks_and_escapes_names)
{
    write_text("stacks", "faro-0 \n\t ffffffff81000000 copy\n\t 1a0 a<b\n\n"
                         "faro-1 \n\t 1a0 a<b\n\nfaro-1 \n\t 1b0 other\n\nfaro \n\t 10 main\n\n");
    assert_prints(
        "all: 100.0%|faro: 25.0%|main: 25.0%|faro-*: 75.0%|a<b: 50.0%|copy: 25.0%|other: 25.0%\n",
        "python3 $FARO_SOURCE/perf/flame.py '&' <stacks | python3 -c 'import sys, "
        "xml.etree.ElementTree as x; print(*(e.text for e in x.parse(sys.stdin).iter() "
        "if e.tag.endswith(\"title\")), sep=\"|\")'");
}
