/* What all commands share: options, help, statistics, progress and exit statuses. */
#include <jansson.h>
#include <signal.h>

#include "support/support.h"

SANDBOX_SUITE(frame);

Test(frame, every_command_has_help_with_examples_that_fits_a_terminal)
{
    assert_prints("faro " FARO_VERSION "\n", "faro --version");
    assert_shell("faro --help | sed -n '/^Commands/,/^$/s/^  \\([a-z]*\\) .*/\\1/p' | tee names | "
                 "xargs | grep '^partition cat inspect plan sort shuf uniq reduce join mapreduce'");
    assert_prints(
        "",
        "set -e; for name in $(cat names); do faro $name --help > help;"
        "faro help $name | cmp - help; grep -q \"^  .*faro $name \" help;"
        "grep -q -- '-S, --memory SIZE' help; sed '/^Examples/q' help | awk 'length > 80'; done");
    assert_shell("faro cat --help > help && test -s help && faro cat -h | cmp - help");
    assert_prints("2K\n1M\n", "printf '1M\\n2K\\n' | faro sort -h");
    assert_refused("Usage", "faro");
    assert_refused("'srot' is not a command", "faro srot");
}

Test(frame, options_cluster_abbreviate_and_mix_with_operands)
{
    assert_shell("printf '1,9\\n2,10\\n' | tee in > ./-r");
    assert_prints("2,10\n1,9\n", "faro sort -nrt, in -k 2");
    assert_prints("2,10\n1,9\n", "faro sort --field-sep , --key=2 --num --rev --mem 1G in");
    assert_prints("1,9\n2,10\n", "faro sort -- -r");
    assert_refused("unknown option '--nope'", "faro sort --nope");
    assert_refused("unknown option '-x'", "faro sort -nx");
    assert_refused("could be --format or --fsync", "faro shuf --f 1");
    assert_refused("--seed: needs an argument", "faro shuf --seed");
    assert_refused("--fsync: takes no argument", "faro shuf --fsync=1");
    assert_refused("not one of auto|uring|sync", "faro shuf --io fast");
    assert_refused("not a whole number", "faro shuf -n -1");
    assert_refused("not a whole number", "faro shuf --seed 18446744073709551616");
    assert_refused("--by a,b", "faro sort --by a --by b");
    assert_refused("$'\\t'", "faro sort -t '\\t'");
}

Test(frame, new_options_leave_abbreviations_their_meaning)
{
    write_text("in", "2\n1\n");
    assert_prints("1\n2\n", "faro sort --l tmp --outp out in && cat out");
    assert_prints("2\n", "faro shuf --se 1 --outp out in && wc -l <out");
    assert_prints("2\t1.5\n", "faro reduce --cou --mea 1 --mem 64M in");
    assert_prints("1\n", "faro sort --lim 1 in");
}

Test(frame, gnu_names_win_abbreviations_in_sort)
{
    assert_prints("b 1\na 1\n", "printf 'b 1\\na 1\\n' | faro sort --st -k2 --p 1 --co gzip --di");
    assert_prints("b\na\n", "printf 'b\\na\\n' | faro sort --me");
    assert_shell("faro sort --he | grep Usage");
    assert_refused("ambiguous", "faro sort --h");
}

Test(frame, memory_is_spelled_as_for_gnu_sort)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"100000", 100000 * KIB}, {"70000000b", 70000000}, {"65m", 65 * MIB}, {"G", GIB}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_shell("faro sort -S %s --stats s.json", sizes[i].text);
        cr_assert_eq(stats_number("s.json", "memory_bytes"), sizes[i].bytes);
    }
    assert_shell("faro sort -S 10%% --stats s.json");
    cr_assert_eq(stats_number("s.json", "memory_bytes"), machine_probe("").memory_bytes / 100 * 10);
    assert_prints("a\n", "echo a | faro sort -S 0");
    assert_prints("a\n", "echo a | faro sort -S 1E --parallel 99999999999");
    assert_refused("not a size", "faro sort -S 1.5G");
}

Test(frame, stats_count_what_each_local_dir_took)
{
    assert_shell(
        "mkdir a b 'c\"\xff'; seq 300000 > in; seq 9999 > s.json; faro sort -S 256K --io sync "
        "--local-dir a,b -T 'c\"\xff' --stats s.json -o out in");
    json_t *stats = json_load_file("s.json", 0, NULL), *dirs, *dir;
    const char *backend, *phase;
    double seconds;
    cr_assert(json_unpack(stats, "{ss so s[{ss sf}]}", "io_backend", &backend, "local_dirs", &dirs,
                          "phases", "name", &phase, "seconds", &seconds) == 0);
    cr_assert(strcmp(backend, "sync") == 0 && strcmp(phase, "read") == 0 && seconds > 0);
    cr_assert_eq(json_array_size(dirs), 3);
    size_t index;
    json_array_foreach(dirs, index, dir)
    {
        const char *path = json_string_value(json_object_get(dir, "path"));
        cr_assert_str_eq(path, ((const char *[]){"a", "b", "c\"?"})[index]);
        cr_assert_gt(json_integer_value(json_object_get(dir, "bytes_written")), 0);
    }
    json_decref(stats);
    cr_assert_gt(stats_number("s.json", "spill_bytes"), MIB);
    cr_assert_gt(stats_number("s.json", "merge_passes"), 0);
    cr_assert_gt(stats_number("s.json", "peak_rss_bytes"), MIB);

    assert_refused("--stats", "faro sort --stats no/s.json -o new in");
    assert_shell("test ! -e new");
}

Test(frame, help_lists_explain_only_where_it_works)
{
    assert_shell("for c in partition sort shuf uniq reduce join mapreduce; do "
                 "faro $c --help | grep -e '^ *--explain' || exit 1; done");
    assert_shell("for c in cat inspect plan serve doctor; do "
                 "faro $c --help > help && ! grep -e --explain help || exit 1; done");
    assert_refused("unknown option '--explain'", "faro cat --explain out");
}

Test(frame, explain_prints_the_plan_and_stops)
{
    assert_shell("seq 300000 > in; faro sort --explain -o out in | grep 'spills: none'");
    assert_shell("faro shuf --explain -S 256K -T disk -o out in | grep 'local dir: disk'");
    assert_shell("faro sort -m --explain -S 256K in | grep 'spills: none'");
    assert_shell("faro sort -m --explain -S 256K --rejects bad in | grep 'spills: about'");
    assert_shell("test ! -e out");
}

/* Feeds the command until `words` show in the file "log", or for half a minute. */
#define FEED_UNTIL(words)                                                                          \
    "for i in $(seq 300); do seq 50000; grep -qs '" words "' log && break; sleep 0.1; done"

Test(frame, progress_is_plain_lines_in_a_log_and_only_on_request)
{
    assert_shell(FEED_UNTIL("read") " | faro sort -S 4M --progress -o out 2> log");
    assert_shell("grep -E '^faro: read: .*iB, .*B/s$' log && ! grep -q $'\\r' log");
    assert_prints("", "(echo a; sleep 1.5) | faro sort -o out 2>&1");
}

Test(frame, progress_redraws_and_erases_its_line_on_a_terminal)
{
    write_text("job", FEED_UNTIL("read") " | faro sort -S 4M -o out");
    assert_shell("TERM=xterm script -qefc 'bash job' /dev/null > log");
    assert_shell("grep -q $'\\rfaro: read: ' log && tail -c 4 log | cmp - <(printf '\\r\\033[K')");
}

Test(frame, hints_go_only_to_a_terminal_and_quiet_stops_them)
{
    assert_shell(
        "echo a > x.csv; script -qec 'faro sort x.csv' /dev/null | grep -- '--format csv'");
    assert_prints("a\r\n", "script -qec 'faro sort --quiet x.csv' /dev/null");
}

Test(frame, a_closed_pipe_ends_it_quietly_and_other_failures_do_not)
{
    assert_shell("seq 900000 > in");
    cr_assert_eq(shell("trap '' PIPE; faro sort in | head -n 1"), 128 + SIGPIPE);
    cr_assert_str_empty(shell_err());
    assert_refused("No space", "faro sort in > /dev/full");
    assert_refused("No space", "faro sort --help > /dev/full");
    assert_refused("Bad file descriptor", "faro sort -S 256K in >&-");
    assert_refused("Bad file descriptor", "faro sort --stats s.json <&-");
}
