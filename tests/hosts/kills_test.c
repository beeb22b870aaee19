/* Signals at random moments, and what else can happen to a job's input and output while it runs. */
#include <signal.h>
#include <stdio.h>

#include "hosts/jobs.h"

TestSuite(kills, .init = sandbox_enter, .fini = sandbox_leave, .timeout = 3600);

#define ROWS 5000
/* Over all jobs, unless KILLS says how many. */
#define KILLS_USUAL (sanitized() ? 60 : 240)
/* The commit and its tidying are about so many of a job's last system calls. */
#define COMMIT_CALLS 50

/* All but a further directory's claim, which is part of its dataset. */
#define HIDDEN_NAMES "find w -name '.*' ! -path 'w/more/.faro-*-1'"

/* How a run is made, in turn. Each spills. */
static const struct way {
    const char *host, *flags;
} ways[] = {
    {"", "-S 256K --parallel 2 --io sync"},
    {"", "-S 384K --parallel 3"},
    {"-r tmpfile -r exchange", "-S 256K --parallel 2"},
};

/* These publish their outputs as `jobs` do, so only the test of kills runs them. */
static const struct host_job text_jobs[] = {
    {"sort --by text --limit 4000 -o w/out", RESULT_FILE},
    {"reduce --sorted --by kind --median id --count-distinct text -o w/out", RESULT_FILE},
    {"shuf --seed 1 --split a=2,b=1 --shards 2 --force -o w/out", RESULT_PLAIN_FILES},
    {"mapreduce -n 3 --skip-lines 1 --mapper cat --reducer cat --force -o w/out", RESULT_MAPS},
};

static const struct host_job parquet_jobs[] = {
    {"sort --by text --row-group-size 40K -o w/out", RESULT_FILE},
    {"shuf --seed 1 --shards 3 --force -o w/out", RESULT_MAPS},
    {"partition --partitioner value --by kind --force -o w/out", RESULT_MAPS},
};

struct trial {
    const struct host_job *job;
    const char *old_input, *new_input;
    char command[512];
    char old[64], new[64]; /* digests */
    unsigned long calls;
};

/* With signal 0, hard-host counts the calls and kills nothing. */
static void run_whole(const struct trial *trial, const char *input, char *digest)
{
    assert_shell("hard-host -o report -k 0:1:0 %s %s && %s", trial->command, input,
                 job_digest_command(trial->job));
    snprintf(digest, sizeof trial->old, "%s", shell_out());
}

static void prepare(struct trial *trial, const struct way *way)
{
    snprintf(trial->command, sizeof trial->command, "%s faro %s %s", way->host,
             trial->job->arguments, way->flags);
    assert_shell("rm -rf w && mkdir w");
    run_whole(trial, trial->new_input, trial->new);
    run_whole(trial, trial->old_input, trial->old);
    trial->calls = stats_number("report", "calls");
    cr_assert_str_neq(trial->old, trial->new);
}

/* Other programs go by the files. Beside a manifest they are all there, and are the dataset's. */
static const char *plain_files_check(const struct host_job *job)
{
    if (job->result != RESULT_PLAIN_FILES)
        return "true";
    return "[ ! -e w/out/_manifest.json ] ||"
           "[ $(cat $(find w -name '.*' -prune -o -name 'part-*' -print) | grep -v ^id | sort |"
           "    cksum | tr -d ' ') = $(tail -n +2 all | sort | cksum | tr -d ' ') ]";
}

/* Returns whether the signal ended the job. */
static bool kill_once(const struct trial *trial, int signal, bool replaces, uint64_t *seed)
{
    unsigned long span = random_below(seed, 2) ? trial->calls : MIN(trial->calls, COMMIT_CALLS);
    unsigned long call = trial->calls - random_below(seed, span);
    unsigned long delay = random_below(seed, 2) ? 0 : random_below(seed, 500);
    int status = shell("%s hard-host -o report -k %d:%lu:%lu %s %s", replaces ? "" : "rm -rf w/*;",
                       signal, call, delay, trial->command, trial->new_input);
    cr_assert(status == 0 || status == 128 + signal, "%s: %d %s", shell_command(), status,
              shell_err());
    char story[1024];
    snprintf(story, sizeof story, "%s", shell_command());

    int checked = shell("%s; %s", job_digest_command(trial->job), plain_files_check(trial->job));
    bool is_old = status && !strcmp(shell_out(), replaces ? trial->old : "none\n");
    cr_assert(!checked && (is_old || !strcmp(shell_out(), trial->new)), "%s\nleft %s%s", story,
              shell_out(), shell_err());

    /* Without nameless files, a spill has a name for a moment, while it is still empty. */
    bool named = strstr(trial->command, "-r tmpfile");
    cr_assert(shell("%s ls -A tmp", named ? "find tmp -type f -empty -delete;" : "") == 0 &&
                  !*shell_out(),
              "%s\nleft %s", story, shell_out());
    if (signal != SIGKILL)
        cr_assert(shell(HIDDEN_NAMES) == 0 && !*shell_out(), "%s\nleft %s", story, shell_out());

    cr_assert(shell("hard-host -o report %s %s && " HIDDEN_NAMES " && %s", trial->command,
                    trial->old_input, job_digest_command(trial->job)) == 0 &&
                  !strcmp(shell_out(), trial->old),
              "%s\nthen the next run left %s%s", story, shell_out(), shell_err());
    return status;
}

static uint64_t number_from(const char *variable, uint64_t usual)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : usual;
}

static void kill_job(struct trial trial, size_t number)
{
    static const int signals[] = {SIGKILL, SIGINT, SIGKILL, SIGTERM};
    size_t all_jobs = job_count + COUNT_OF(text_jobs) + COUNT_OF(parquet_jobs);
    uint64_t wanted = (number_from("KILLS", KILLS_USUAL) + all_jobs - 1) / all_jobs;
    uint64_t seed = number + number_from("KILL_SEED", 0) * all_jobs;
    /* A run may make fewer calls than the last did, and escape. It is checked, but not counted. */
    for (uint64_t kills = 0, runs = 0, way = UINT64_MAX; kills < wanted; runs++) {
        cr_assert_lt(runs, 20 * wanted, "%s escapes", trial.command);
        if (way != kills * COUNT_OF(ways) / wanted)
            prepare(&trial, &ways[way = kills * COUNT_OF(ways) / wanted]);
        kills += kill_once(&trial, signals[(kills + number) % COUNT_OF(signals)],
                           random_below(&seed, 4), &seed);
    }
}

static void kill_jobs(enum result result)
{
    need_launcher();
    jobs_write_inputs(ROWS);
    for (size_t i = 0; i < job_count; i++)
        if (jobs[i].result == result)
            kill_job((struct trial){&jobs[i], "old.csv", .new_input = "new.csv"}, i);
}

Test(kills, leave_the_old_file_or_the_new)
{
    kill_jobs(RESULT_FILE);
}

Test(kills, leave_the_old_maps_or_the_new)
{
    kill_jobs(RESULT_MAPS);
}

Test(kills, leave_the_old_plain_files_or_the_new)
{
    kill_jobs(RESULT_PLAIN_FILES);
}

Test(kills, leave_the_old_or_the_new_of_other_jobs)
{
    need_launcher();
    jobs_write_inputs(ROWS);
    for (size_t i = 0; i < COUNT_OF(text_jobs); i++)
        kill_job((struct trial){&text_jobs[i], "old.csv", .new_input = "new.csv"}, job_count + i);
}

Test(kills, leave_the_old_parquet_or_the_new)
{
    need_launcher();
    require_python_packages();
    jobs_write_inputs(ROWS);
    assert_shell("$FARO_PYTHON -c \"from pyarrow import csv, parquet\n"
                 "for name in 'old', 'new': parquet.write_table(csv.read_csv(name + '.csv'), "
                 "name + '.parquet', row_group_size=1000)\"");
    for (size_t i = 0; i < COUNT_OF(parquet_jobs); i++)
        kill_job((struct trial){&parquet_jobs[i], "old.parquet", .new_input = "new.parquet"},
                 job_count + COUNT_OF(text_jobs) + i);
}

Test(kills, every_output_file_keeps_its_mode_and_links_and_a_fifo_or_device_its_place)
{
    jobs_write_inputs(ROWS);
    for (const struct host_job *job = jobs; job < jobs + job_count; job++) {
        if (job->result != RESULT_FILE)
            continue;
        assert_prints(
            "640\n",
            "run() { faro %s new.csv; }; set -e; rm -rf w; mkdir w; run; mv w/out expected;"
            "echo old > real; chmod 640 real; ln -s ../real w/out; run;"
            "test -L w/out; cmp real expected; stat -c %%a real;"
            "rm w/out; mkfifo w/out; cmp w/out expected & run; wait $!; test -p w/out;"
            "rm w/out; ln -s /dev/null w/out; run; test -L w/out -a -c w/out",
            job->arguments);
    }
}

Test(kills, a_dataset_keeps_the_mode_of_its_directory_and_a_link_to_it)
{
    jobs_write_inputs(ROWS);
    for (const struct host_job *job = jobs; job < jobs + job_count; job++) {
        if (job->result == RESULT_FILE)
            continue;
        assert_prints(
            "750\n",
            "set -e; rm -rf w real; mkdir -m 750 w real; ln -s ../real w/out;"
            "for in in old new; do faro %s $in.csv; done; test -L w/out; stat -c %%a real;"
            "faro cat real | sort | cmp - <(sort new.csv)",
            job->arguments);
    }
}

Test(kills, two_jobs_aimed_at_one_output_do_not_mix)
{
    jobs_write_inputs(ROWS);
    for (size_t i = 0; i < job_count; i += sanitized() ? 3 : 1) {
        const struct host_job *job = &jobs[i];
        /* The first has read more than a pipe holds, and is waiting, when the second starts. */
        assert_shell("run() { faro %s -S 256K \"$@\"; }; digest() { %s; }; set -e;"
                     "rm -rf w slow.csv; mkdir w; mkfifo slow.csv; (head -1 new.csv; tail -qn +2 "
                     "new.csv{,,,} | sort) > big.csv;"
                     "run big.csv; first=$(digest); run old.csv; second=$(digest); rm -r w/*;"
                     "run slow.csv & exec 3> slow.csv; cat big.csv >&3;"
                     "if run old.csv 3>&- 2> said; then [ \"$(digest)\" = \"$second\" ];"
                     "else grep -q 'another job is writing' said; fi;"
                     "exec 3>&-; wait $!; [ \"$(digest)\" = \"$first\" ]; [ -z \"$(" HIDDEN_NAMES
                     ")\" ]",
                     job->arguments, job_digest_command(job));
    }
}

Test(kills, an_input_that_shrinks_is_an_error_and_the_old_output_stands)
{
    need_launcher();
    jobs_write_inputs(ROWS);
    for (size_t i = 0; i < job_count; i += sanitized() ? 3 : 1) {
        const struct host_job *job = &jobs[i];
        assert_shell("rm -rf w; mkdir w; faro %s old.csv && %s", job->arguments,
                     job_digest_command(job));
        char *old = strdup(shell_out());
        assert_refused(
            "cut.csv shrank",
            "cp new.csv cut.csv; hard-host -o report -t cut.csv faro %s --io sync -S 256K cut.csv",
            job->arguments);
        assert_prints(old, HIDDEN_NAMES "; ls -A tmp; %s", job_digest_command(job));
        free(old);
    }
}

Test(kills, a_mount_point_holds_the_old_files_or_the_new_at_every_step)
{
    need_launcher();
    write_text(
        "steps.sh",
        "split() { \"${@:2}\" faro partition -n 3 --files --force -o disk $1; }\n"
        "mount -t tmpfs -o size=1m small disk; seq 9 > old; seq 11 19 > new\n"
        "split old; split old hard-host -o report -k 0:1:0\n"
        "calls=$(grep -o '[0-9][0-9]*' report | head -1) unlisted=0\n"
        "for call in $(seq $((calls - 40)) $1 $calls); do\n"
        "    split new hard-host -o report -k 9:$call:0 || true\n"
        "    faro cat disk | sort > got; cmp -s got old || cmp got new\n"
        "    if [ ! -e disk/_manifest.json ]; then\n"
        "        unlisted=$((unlisted + 1)); cmp got old\n"
        "        faro partition -n 1 -o disk new 2> said && exit 1; grep -q -e --force said\n"
        "    fi\n"
        "    split old; [ $(ls -A disk | wc -l) = 4 ]\n"
        "done\n"
        "[ $unlisted -gt 0 ]\n");
    if (shell("mkdir disk; unshare --map-root-user --mount mount -t tmpfs small disk") != 0)
        cr_skip_test("no mount namespace can be had here: %s", shell_err());
    assert_shell("unshare --map-root-user --mount bash -e -o pipefail steps.sh %d",
                 sanitized() ? 3 : 1);
}
