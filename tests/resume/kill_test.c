/* Kills resumable jobs, runs them again, and compares with jobs that ran without --resume. */
#include <inttypes.h>
#include <stdio.h>

#include "resume/killer.h"

#define ROWS 6000
#define KILLS_IN_A_ROW 3

SANDBOX_SUITE(resume_kills);

/* Every partition's bytes and the manifest's counts, however the maps fell. */
#define DIGEST                                                                                     \
    "if [ -d out ]; then faro inspect --verify --no-keys out >/dev/null && "                       \
    "faro cat out && faro cat out -p 1 && find out -name 'part-*' | sort | xargs -r wc -l; "       \
    "else cat out; fi | cksum"

/* Few keys, so that ties show; and quotes, line breaks and blank lines, so that a bad cut does. */
static void write_table(const char *path, uint64_t seed, unsigned rows)
{
    FILE *file = fopen(path, "w");
    cr_assert(file);
    fputs("\xef\xbb\xbf# made up\nkey,note,n\r\n", file);
    for (unsigned row = 0; row < rows; row++) {
        unsigned kind = random_below(&seed, 16);
        fprintf(file, "k%" PRIu64 ",", random_below(&seed, 23));
        if (row == rows / 3)
            fprintf(file, "\"%040000d\n%040000d\"", 1, 2);
        else
            fputs(kind < 8 ? "\"one,\n\"\"two\"\"\nk1,three,4\n\"" : "five\"six", file);
        fprintf(file, ",%u%s", row, row + 1 == rows ? "" : kind == 0 ? "\r\n\n" : "\n");
    }
    cr_assert(fclose(file) == 0);
}

static void write_inputs(void)
{
    write_table("a.csv", 1, ROWS);
    write_table("b.csv", 2, ROWS / 2);
    write_table("c.csv", 3, 20);
    assert_shell("gzip -1k a.csv && faro sort -s --comment '#' --by n:n -o b.csv.zst b.csv && "
                 ": >empty.csv && seq 1000000 1029999 >numbers");
}

static const char *flags_at(size_t index)
{
    size_t count;
    const struct setting *all = settings(&count);
    return all[index % count].flags;
}

static void kill_and_resume(const char *job, uint64_t seed)
{
    static size_t turn;
    assert_shell("rm -rf out && faro %s -o out --stats stats && " DIGEST, job);
    char *expected = strdup(shell_out());
    uint64_t records = stats_number("stats", "records_in");

    /* One job has small blocks and the other large ones, and each is resumed with any others. */
    const char *first[] = {"--io sync -S 512K --parallel 3 --codec lz4",
                           "-S 768K --parallel 2 --direct on"};
    for (size_t i = sanitized() ? seed % 2 : 0; i < COUNT_OF(first); i += 1 + sanitized()) {
        assert_shell("rm -rf out");
        uint64_t calls =
            run_killed(KILL_AT_TRANSFER, NEVER, "faro %s %s -o out --resume kept", job, first[i])
                .calls;
        assert_prints(expected, DIGEST " && rm -r out");

        bool killed = true;
        for (unsigned kills = 0; kills < KILLS_IN_A_ROW && killed; kills++)
            killed = run_killed(KILL_AT_TRANSFER, random_below(&seed, kills ? calls / 3 : calls),
                                "faro %s %s -o out --resume kept --stats stats", job,
                                kills == 1 ? flags_at(turn++) : first[i])
                         .killed;
        if (killed)
            assert_shell("faro %s %s -o out --resume kept --stats stats", job, flags_at(turn++));
        cr_assert(shell(DIGEST " && find kept tmp -mindepth 1") == 0 &&
                      !strcmp(shell_out(), expected),
                  "%s %s: %s%s", job, first[i], shell_out(), shell_err());
        uint64_t seen =
            stats_number("stats", "records_in") + stats_number("stats", "resumed_records");
        /* None, if the last kill came after the output was published. */
        cr_assert(seen == records || !seen, "%s: %" PRIu64 " records", job, seen);
    }
    free(expected);
}

#define TABLES " --comment '#' "
#define MANY TABLES "empty.csv c.csv a.csv.gz b.csv.zst empty.csv a.csv c.csv"

static void try_jobs(const char *const *jobs, size_t count)
{
    write_inputs();
    for (size_t i = 0; i < count; i++)
        kill_and_resume(jobs[i], i);
}

Test(resume_kills, sort_gives_the_same_bytes)
{
    const char *jobs[] = {"sort -t, -k1,1 -s a.csv b.csv", "sort --by key" MANY,
                          "sort -u --by n:nr" TABLES "--format csv - <a.csv",
                          "sort --format fixed:24 --by 6+1 numbers"};
    try_jobs(jobs, COUNT_OF(jobs));
}

Test(resume_kills, a_limited_sort_gives_the_same_bytes)
{
    const char *jobs[] = {"sort --by key --limit 4000" TABLES "a.csv b.csv"};
    try_jobs(jobs, COUNT_OF(jobs));
}

Test(resume_kills, shuf_gives_the_same_bytes)
{
    const char *jobs[] = {
        "shuf --seed 1" MANY, "shuf --seed 2 -n 500 --format lines:3 numbers",
        "shuf --seed 3 --shards 7" TABLES "a.csv b.csv",
        "shuf --seed 4 --weight a.csv=1.5 --split x=2,y=1 --by key --shards 2" TABLES "a.csv b.csv",
        "shuf --seed 5 --weight b.csv=0.3 -n 40% --split x=2,y=1 --shard-size 30K" TABLES
        "a.csv b.csv"};
    try_jobs(jobs, COUNT_OF(jobs));
}

Test(resume_kills, uniq_gives_the_same_bytes)
{
    const char *jobs[] = {"uniq --by n --sort-by key --last" TABLES "a.csv b.csv.zst",
                          "uniq --by note,key --keep 40" MANY};
    try_jobs(jobs, COUNT_OF(jobs));
}

Test(resume_kills, partition_gives_the_same_bytes)
{
    const char *jobs[] = {
        "partition -n 5 --by key" TABLES "a.csv",
        "partition -n 7 --partitioner round-robin --files" MANY,
        "partition -n 4 --partitioner range --by n:n --sort-by key" TABLES "a.csv b.csv.zst",
        "partition --partitioner value --by key" TABLES "b.csv a.csv",
        "partition -n 3 --by key --files --shard-records 700" TABLES "a.csv",
    };
    try_jobs(jobs, COUNT_OF(jobs));
}

/* These calls publish the output and clear the directory, so this covers all that lies between. */
static void kill_at_each_naming(const char *prepare, const char *job)
{
    assert_shell("%s && faro %s && " DIGEST " && ls -A out | wc -l", prepare, job);
    char *expected = strdup(shell_out());
    unsigned nth = 0;
    for (;; nth += sanitized() ? 5 : 1) {
        assert_shell("%s", prepare);
        if (!run_killed(KILL_AT_NAMING, nth, "faro %s --resume kept", job).killed)
            break;
        assert_prints(expected,
                      "faro %s --resume kept && " DIGEST " && ls -A out | wc -l && ls -A kept",
                      job);
    }
    cr_assert(nth >= 10);
    free(expected);
}

Test(resume_kills, an_input_that_the_output_replaced_is_not_shuffled_twice)
{
    kill_at_each_naming("seq 1000 >out", "shuf --seed 1 -o out out");
}

Test(resume_kills, a_published_dataset_is_not_taken_for_an_old_one)
{
    assert_shell("seq 1000 >in");
    kill_at_each_naming("rm -rf out", "partition -n 2 -o out in");
}

Test(resume_kills, a_replaced_dataset_is_tidied_away)
{
    assert_shell("seq 1000 >in");
    kill_at_each_naming("seq 9 | faro partition -n 3 -o out --force",
                        "shuf --seed 1 --shards 2 -o out --force in");
}

Test(resume_kills, replaced_splits_are_tidied_away)
{
    assert_shell("seq 1000 >in");
    kill_at_each_naming("seq 9 | faro shuf --split a=1,c=1 -o out --force",
                        "shuf --seed 1 --split a=1,b=1 -o out --force in");
}

Test(resume_kills, a_stream_is_written_again_if_the_clearing_was_cut_short)
{
    assert_shell("seq 1000 >in");
    cr_assert(run_killed(KILL_AT_NAMING, 4, "faro sort --resume kept in >out").killed);
    assert_prints("",
                  "sort in | cmp - out && faro sort --resume kept in | cmp - out && ls -A kept");
}

Test(resume_kills, a_random_order_keeps_its_seed)
{
    assert_shell("seq 50000 >in && cat in in >twice");
    cr_assert(
        run_killed(KILL_AT_OFFSET, 150000, "faro shuf --io sync -S 512K --resume kept in").killed);
    assert_shell(
        "faro shuf --resume kept --stats stats in >out && "
        "faro shuf --seed $(sed -n 's/.*\"seed\": \"\\(.*\\)\".*/\\1/p' stats) in | cmp - out");
    cr_assert(stats_number("stats", "resumed_records") && stats_number("stats", "records_in"));

    /* Equal lines hash alike, and so stay together, only if both runs have the same salt. */
    cr_assert(
        run_killed(KILL_AT_OFFSET, 300000, "faro sort -R --io sync -S 512K --resume kept twice")
            .killed);
    assert_prints("50000\n", "faro sort -R --resume kept --stats stats twice | uniq | wc -l");
    cr_assert(stats_number("stats", "resumed_records") && stats_number("stats", "records_in"));
}

Test(resume_kills, a_bad_record_is_blamed_on_its_own_line)
{
    write_table("a.csv", 1, ROWS);
    assert_shell("printf '\\nk1,\"unclosed\\n' >>a.csv && gzip -1k a.csv");
    const struct {
        const char *name;
        uint64_t at;
    } cases[] = {{"a.csv", 200000}, {"a.csv.gz", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *name = cases[i].name;
        assert_refused("quote", "faro sort --by key" TABLES "%s", name);
        char *expected = strdup(shell_err());
        /* A job that fails keeps its checkpoints too. */
        if (cases[i].at)
            cr_assert(run_killed(KILL_AT_OFFSET, cases[i].at,
                                 "faro sort --by key --io sync -S 512K --resume kept" TABLES "%s",
                                 name)
                          .killed);
        else
            assert_refused(expected, "faro sort --by key -S 512K --resume kept" TABLES "%s", name);
        assert_refused(expected, "faro sort --by key --resume kept --stats stats" TABLES "%s",
                       name);
        cr_assert(stats_number("stats", "resumed_records"));
        assert_shell("rm kept/faro-resume.*");
        free(expected);
    }
}

/* Every byte that passes: the input, the spills on their way out and back, and the output. */
static uint64_t bytes_moved(uint64_t merged_bytes)
{
    return stats_number("stats", "bytes_in") + stats_number("stats", "spill_bytes") + merged_bytes +
           stats_number("stats", "bytes_out");
}

static uint64_t records_moved(void)
{
    return stats_number("stats", "records_in") + stats_number("stats", "records_out");
}

Test(resume_kills, a_job_killed_at_80_percent_has_under_70_percent_left_to_do)
{
    const char *jobs[] = {"sort", "shuf --seed 1", "partition -n 16"};
    const char *flags =
        "--io sync --codec none -S 8M --parallel 1 --resume kept --stats stats -o out in";
    const uint64_t rows = 100000, row_bytes = 40;
    assert_shell("seq -f %%039.0f %" PRIu64 " | faro shuf --seed 1 >in", rows);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_shell("rm -rf out && faro %s %s && " DIGEST " && rm -r out", jobs[i], flags);
        char *expected = strdup(shell_out());
        uint64_t spilled = stats_number("stats", "spill_bytes");
        uint64_t fresh_bytes = bytes_moved(spilled), fresh_records = records_moved();

        cr_assert(
            run_killed(KILL_AT_OFFSET, rows * row_bytes / 100 * 80, "faro %s %s", jobs[i], flags)
                .killed);
        assert_prints(expected, "faro %s %s && " DIGEST, jobs[i], flags);
        cr_assert(stats_number("stats", "resumed_records") <= rows / 100 * 81);
        cr_assert(stats_number("stats", "resumed_bytes") + stats_number("stats", "bytes_in") <=
                  rows * row_bytes + row_bytes);
        cr_assert(bytes_moved(spilled) < fresh_bytes / 100 * 70, "%s", jobs[i]);
        cr_assert(records_moved() < fresh_records / 100 * 70, "%s", jobs[i]);
        free(expected);
    }
}
