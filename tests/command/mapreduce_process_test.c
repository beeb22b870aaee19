/* How commands are started and ended, and what happens when they misbehave. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "faro.h"
#include "support/support.h"

SANDBOX_SUITE(mapreduce_process);

/* Leaves a grandchild, and lists it and the shell in the file `ids`. */
#define STRAY "sleep 600 > /dev/null 2>&1 & echo $! $$ >> ids"

/* A zombie is dead, though nothing may reap it in a container. */
static void assert_no_strays(void)
{
    assert_shell("[ -s ids ] && for id in $(cat ids); do for try in $(seq 3000) last; do "
                 "grep -qs '^State:.[^Z]' /proc/$id/status || break; "
                 "[ $try != last ] || exit 1; sleep 0.01; done; done && rm ids");
}

Test(mapreduce_process, a_failure_names_the_command_and_leaves_nothing)
{
    const char *const cases[][2] = {
        {"--mapper", "on in exited"},
        {"--combiner", "exited"},
        {"--reducer", "on partition 0 exited"},
    };
    assert_shell("seq 1000 > in");
    write_text("bad.sh", STRAY "; cat; seq 1000 >&2; echo oops >&2; exit 3");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(cases[i][1], "faro mapreduce --quiet %s 'sh bad.sh' -o out in", cases[i][0]);
        cr_assert(strstr(shell_err(), cases[i][0] + 2) && strstr(shell_err(), "'sh bad.sh'"));
        cr_assert(strstr(shell_err(), "status 3") && strstr(shell_err(), "\n999\n1000\noops\n"));
        assert_prints("bad.sh ids in tmp\n", "ls -A . tmp | grep -v '[:]\\|^\\.\\|^$' | xargs");
        assert_no_strays();
    }
    assert_refused("killed by signal 9", "faro mapreduce --reducer 'cat; kill -9 $$' -o out in");
    assert_refused("not found", "faro mapreduce --quiet --mapper ./missing -o out in");
    assert_refused("status 1", "faro mapreduce --mapper 'sleep 600 <&0 & false' -o out in");
    assert_refused("longer than the limit",
                   "faro mapreduce -S 64M --mapper 'cat /dev/zero' -o out in");
}

Test(mapreduce_process, a_command_must_read_all_its_input)
{
    assert_refused("stopped reading", "echo a | faro mapreduce --mapper true -o out");
    assert_refused("stopped reading", "seq 500000 | faro mapreduce --reducer 'head -n 1' -o out");
    assert_refused("stopped reading",
                   "echo a | faro mapreduce --mapper '" STRAY "; exec <&-; wait' -o out");
    assert_no_strays();
}

Test(mapreduce_process, one_failure_ends_the_other_commands)
{
    assert_refused("status 4", "seq 99 | faro mapreduce --parallel 2 -n 2 -o out --reducer '"
                               "if [ $FARO_PARTITION = 0 ]; then " STRAY "; wait; fi; "
                               "until [ -s ids ]; do sleep 0.01; done; exit 4'");
    assert_no_strays();
}

Test(mapreduce_process, no_child_outlives_a_success_or_a_signal)
{
    assert_shell("echo a > in && faro mapreduce --mapper '" STRAY "; cat' -o done in");
    assert_no_strays();
    signal(SIGINT, SIG_DFL); /* it is ignored if the tests run in a shell's background */
    const int signals[] = {SIGINT, SIGTERM, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        assert_shell("set -m; faro mapreduce --mapper 'cat; " STRAY "; wait' -o out in & "
                     "until [ -s ids ]; do sleep 0.01; done; kill -%d $!; wait $!; [ $? = %d ] &&"
                     "! faro cat out",
                     signals[i], 128 + signals[i]);
        assert_no_strays();
    }
}

Test(mapreduce_process, writing_before_reading_cannot_deadlock)
{
    write_text("talk.sh", "seq 400000; yes reporter:status:$PWD | head -n 9000 >&2; cat");
    assert_prints("1600000\n",
                  "seq 400000 | faro mapreduce --parallel 1 -S 1G --mapper 'sh talk.sh' "
                  "--combiner 'sh talk.sh' --reducer 'sh talk.sh' -o out &&"
                  "faro cat out | wc -l");
}

Test(mapreduce_process, output_that_outlasts_the_shell_is_kept)
{
    assert_prints("a\nlate\n", "echo a | faro mapreduce --mapper 'cat; (sleep 0.1; echo late) &' "
                               "-o out && faro cat out");
}

Test(mapreduce_process, commands_inherit_no_descriptor_signal_or_core)
{
    write_text("look.sh", "cat > /dev/null; ls /proc/self/fd\n"
                          "exec grep '^Sig[BI]\\|^Cpus_allowed:' /proc/self/status");
    assert_shell("(seq 0 3; printf 'Sig%%s:\\t%%016d\\n' Blk 0 Ign 0; "
                 "grep ^Cpus_allowed: /proc/self/status) > expected && trap '' HUP CHLD &&"
                 "seq 99 | faro mapreduce -n 2 --reducer '. ./look.sh' -o out 7< look.sh &&"
                 "cmp expected out/part-00000 && cmp expected out/part-00001");
}

static faro_job *job_with_reducer(const char *reducer)
{
    faro_job *job;
    assert_ok(faro_job_create(NULL, "mapreduce", &job));
    assert_ok(faro_job_set(job, "reducer", reducer));
    assert_ok(faro_job_set(job, "output", "out"));
    assert_ok(faro_job_add_input(job, "in"));
    return job;
}

static void *cancel_once_started(void *job)
{
    while (access("started", F_OK) != 0)
        usleep(1000);
    faro_job_cancel(job);
    return NULL;
}

Test(mapreduce_process, the_library_runs_fails_and_cancels)
{
    assert_shell("seq 500000 > in");
    signal(SIGPIPE, SIG_DFL);
    faro_job *job = job_with_reducer("head -n 1");
    assert_fails(faro_job_run(job), FARO_E_IO, "stopped reading");
    faro_job_destroy(job);

    pthread_t thread;
    job = job_with_reducer(STRAY "; : > started; wait");
    cr_assert(pthread_create(&thread, NULL, cancel_once_started, job) == 0);
    cr_assert_eq(faro_job_run(job), FARO_E_CANCELLED);
    pthread_join(thread, NULL);
    faro_job_destroy(job);
    assert_no_strays();

    signal(SIGCHLD, SIG_IGN);
    job = job_with_reducer("false");
    assert_fails(faro_job_run(job), FARO_E_ARGUMENT, "SIGCHLD");
    faro_job_destroy(job);
    signal(SIGCHLD, SIG_DFL);

    job = job_with_reducer("wc -l");
    assert_ok(faro_job_run(job));
    faro_job_destroy(job);
    assert_prints("500000\n", "faro cat out");
}
