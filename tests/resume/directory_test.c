/* What --resume makes of the directory that it is given: changed, damaged, shared or in use. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "codec/checksum.h"
#include "resume/killer.h"

#define JOURNAL "kept/faro-resume.journal"
#define SORT "faro sort -S 512K --parallel 1 --codec none --resume kept "

SANDBOX_SUITE(resume_dir);

/* A job whose output fails keeps all its runs. */
static void interrupt(const char *command)
{
    assert_refused("No space left", "%s >/dev/full", command);
}

static void interrupt_sort(void)
{
    assert_shell("seq 20000 >in && sort in >sorted");
    interrupt(SORT "in");
}

#define assert_sorts() assert_prints("", SORT "--stats stats in | cmp - sorted && ls -A kept")

Test(resume_dir, changed_options_are_refused_by_name)
{
    assert_shell("seq 20000 >in && head -c 16 /dev/zero >source");
    interrupt("faro sort -k1,1 --resume kept in");
    assert_shell("cksum kept/* >before");
    const char *const cases[][2] = {
        {"sort -k1,1n", "-k was '1,1', and is now '1,1n'"},
        {"sort -k1,1b", "-k was"},
        {"sort -k1", "-k was"},
        {"sort -k1,1 -k2", "-k was '1,1', and is now '1,1\\n2'"},
        {"sort -k1,1 -r", "--reverse was not given, and is now 'on'"},
        {"sort -k1,1 -u", "--unique was not given, and is now 'on'"},
        {"sort -k1,1 -s", "--stable was"},
        {"sort -k1,1 -t,", "-t was not given, and is now ','"},
        {"sort -k1,1 -z", "-z was"},
        {"sort -k1,1 --header", "--header was"},
        {"sort -k1,1 --format csv --no-header", "--format was"},
        {"sort -k1,1 --comment %", "--comment was"},
        {"sort -k1,1 in", "it had 1 input, not 2"},
        {"shuf",
         "the command was 'sort', and is now 'shuf'; to start over, remove kept/faro-resume.*"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][1], "faro %s --resume kept in", cases[i][0]);
    assert_shell("cksum kept/* | cmp - before");

    /* Spelling, resources and the output's name are free. */
    assert_shell(
        "faro sort --key=1,1 ./in -S 1M --io sync --resume=kept/ -o out --stats stats --fsync && "
        "sort in | cmp - out");
    cr_assert(stats_number("stats", "resumed_records") == 20000);

    interrupt("faro sort -R --random-source source --resume salted in");
    assert_refused("the seed was", "faro sort -R --random-source in --resume salted in");
    interrupt("faro shuf --seed 1 --resume mixed in");
    assert_refused("--seed was '1', and is now not given", "faro shuf --resume mixed in");
    assert_refused("--head-count was", "faro shuf --seed 1 -n 5 --resume mixed in");
    assert_refused("--shards was", "faro shuf --seed 1 --shards 2 -o shards --resume mixed in");

    cr_assert(run_killed(KILL_AT_OFFSET, 70000,
                         "faro partition -n 2 --io sync -S 256K -o parts --resume cut in")
                  .killed);
    const char *const others[][2] = {{"-n 3", "-n was '2', and is now '3'"},
                                     {"-n 2 --by 1", "--by was"},
                                     {"-n 2 --sort-by 1", "--sort-by was"},
                                     {"-n 2 --files", "--files was"},
                                     {"-n 2 --partitioner range", "--partitioner was"}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_refused(others[i][1], "faro partition %s -o parts --resume cut in", others[i][0]);
}

Test(resume_dir, changed_inputs_are_refused_with_the_cause)
{
    interrupt_sort();
    assert_shell("cp -p in copy");
    assert_refused("copy is not the file that it read", SORT "copy");
    assert_refused("from byte 0", "{ read -r; " SORT "; } <in");
    assert_refused("in has been modified since", "touch -d 2001-01-01 in && " SORT "in");
    assert_refused("in had 108894 bytes, and now has 108896",
                   "echo 1 >>in && touch -r copy in && " SORT "in");
    assert_shell("truncate -s -2 in && touch -r copy in");
    assert_sorts();
}

Test(resume_dir, what_cannot_be_resumed_is_refused_before_anything_is_made)
{
    assert_shell("seq 9 >in && faro partition -n 2 -o dataset in");
    assert_refused("standard input is a pipe", "faro shuf --resume kept < <(seq 9)");
    assert_refused("dataset is a dataset", SORT "in dataset");
    assert_refused("drop --resume", SORT "-m in");
    assert_refused("drop --resume", SORT "-c in");
    assert_refused("unknown option", "faro reduce --resume kept in");
    assert_refused("name is empty", "faro sort --resume '' in");
    assert_refused("cannot open in/faro-resume.journal", "faro sort --resume in in");
    assert_shell(SORT "--explain in | grep -x 'local dir: kept' && test ! -e kept");
    /* A mistake that shows before any work is done does not tie the directory to it. */
    assert_refused("cannot", SORT "-o missing/out in");
    assert_prints("9\n", SORT "--re in | sed -n 1p && ls -A kept");
    assert_prints("", "faro sort --resume new/and/deep /dev/stdin <$(touch none; echo none) && ls "
                      "-A new/and/deep");
}

Test(resume_dir, one_job_at_a_time_uses_it)
{
    interrupt_sort();
    assert_refused("another job is using kept", "flock " JOURNAL " " SORT "in");
    /* The output is more than a pipe holds, so the first job lasts until it is read on. */
    assert_shell("rm -r kept && seq -f %%0999.0f 2000 | tee sorted >in");
    assert_shell(SORT "in | { dd bs=1 count=1 status=none && ! " SORT
                      "in 2>said && cat; } | cmp - sorted && "
                      "grep 'another job' said");
}

Test(resume_dir, other_files_are_left_alone)
{
    assert_shell(
        "mkdir -p kept/sub && echo mine | tee kept/{notes,sub/a,faro-resume.0123456789abcdef.0} && "
        "find kept | sort >before");
    interrupt_sort();
    assert_shell(SORT "in | cmp - sorted && find kept | sort | cmp - before");

    assert_refused("is not faro's", "echo mine >" JOURNAL " && " SORT "in");
    assert_prints("mine\n", "cat " JOURNAL);
    assert_refused("cannot open " JOURNAL,
                   ": >target && ln -sf ../target " JOURNAL " && " SORT "in");
    assert_refused("another release's format",
                   "rm " JOURNAL " && printf 'FAROJRNL\\0\\0\\0\\0\\0\\0\\0\\3' >" JOURNAL
                   " && " SORT "in");
}

Test(resume_dir, what_cannot_be_cleared_does_not_fail_a_finished_job)
{
    /* The job is held in its output while a directory takes the name of a spill file. */
    assert_shell("seq -f %%0999.0f 2000 >in");
    assert_shell(SORT "in | { dd bs=1 count=1 status=none && spill=$(echo kept/*.0) && "
                      "mkdir ${spill%%0}7 && cat; } | cmp - in");
    cr_assert(strstr(shell_err(), "the job is done, but cannot remove"), "%s", shell_err());
}

Test(resume_dir, a_torn_or_damaged_journal_loses_only_its_tail)
{
    interrupt_sort();
    size_t size;
    uint8_t *journal = (uint8_t *)read_file(JOURNAL, &size);
    size_t first_end = 16 + 24 + load_be64(journal + 16);
    assert_shell("cp -r kept whole");
    const size_t cuts[] = {0,        5,       16, 30, first_end - 1, first_end, first_end + 9,
                           size / 2, size - 1};
    uint64_t kept = 0;
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        assert_shell("rm -r kept && cp -r whole kept && truncate -s %zu " JOURNAL, cuts[i]);
        /* No real kill leaves spills without a first entry to name them. */
        if (cuts[i] < first_end)
            assert_shell("rm kept/*.0");
        assert_sorts();
        cr_assert(stats_number("stats", "resumed_records") >= kept);
        kept = stats_number("stats", "resumed_records");
    }
    cr_assert(kept > 15000 && kept < 20000);

    uint64_t seed = 1;
    for (int i = 0; i < 6; i++) {
        size_t at = first_end + random_below(&seed, size - first_end);
        assert_shell("cp whole/* kept");
        journal[at] ^= 4;
        write_file(JOURNAL, journal, size);
        journal[at] ^= 4;
        assert_sorts();
        cr_assert(stats_number("stats", "resumed_records") < 20000);
    }
    journal[first_end - 20] ^= 4;
    write_file(JOURNAL, journal, size);
    assert_refused(JOURNAL " is damaged", SORT "in");
    free(journal);
}

Test(resume_dir, missing_spills_are_made_again)
{
    const char *harms[] = {"rm kept/*.0", "truncate -s 100000 kept/*.0"};
    for (size_t i = 0; i < COUNT_OF(harms); i++) {
        interrupt_sort();
        assert_shell("%s", harms[i]);
        assert_sorts();
        cr_assert(strstr(shell_err(), "will be done again"));
        cr_assert((stats_number("stats", "resumed_records") > 0) == (i > 0));
    }
}

Test(resume_dir, damaged_spills_fail_once_and_are_then_made_again)
{
    interrupt_sort();
    assert_shell("printf '\\377' | dd of=$(echo kept/*.0) bs=1 seek=30 conv=notrunc");
    assert_refused("run the same command again", SORT "-o out in");
    assert_shell("test ! -e out");
    assert_sorts();

    /* Sound blocks of the same sizes and in the same places, but of other records. */
    assert_shell("tr 12 21 <in >other");
    interrupt("faro sort -S 512K --parallel 1 --codec none --resume stray other");
    interrupt(SORT "in");
    assert_refused("came back damaged", "cat stray/*.0 >$(echo kept/*.0) && " SORT "in");
    assert_sorts();
}

Test(resume_dir, a_full_disk_costs_only_the_last_round)
{
    assert_shell("seq 20000 >in && sort in >sorted");
    assert_refused("run the same command again", "ulimit -f 120 && " SORT "in");
    assert_sorts();
    cr_assert(stats_number("stats", "resumed_records"));
}

Test(resume_dir, the_least_memory_merges_what_a_large_one_spilled)
{
    assert_shell("seq 300000 >in && sort in >sorted");
    interrupt("faro sort -S 1G --direct on --codec zstd --resume kept in");
    assert_shell("faro sort -S 256K --resume kept --stats stats in | cmp - sorted");
    cr_assert(stats_number("stats", "resumed_records") == 300000);
}

Test(resume_dir, another_release_s_journal_is_refused_and_left_alone)
{
    assert_shell(
        "seq -f %%059.0f 1500 >in && cp -r \"$FARO_SOURCE/tests/data/resume-v1/shuf\" kept");
    assert_refused("release", "faro shuf --resume kept in");
    assert_shell("diff -r kept \"$FARO_SOURCE/tests/data/resume-v1/shuf\"");
}

static void put_number(FILE *file, uint64_t number)
{
    uint8_t bytes[8];
    store_be64(bytes, number);
    fwrite(bytes, 1, sizeof bytes, file);
}

/*
 * Makes a golden journal's first entry name this release and this file, going by docs/formats.md
 * alone. Returns the job's seed.
 */
static uint64_t adopt_golden(const char *name)
{
    assert_shell("rm -rf kept && cp -r \"$FARO_SOURCE/tests/data/resume-v2/%s\" kept", name);
    size_t size, entry_size;
    uint8_t *old = (uint8_t *)read_file(JOURNAL, &size), *content = old + 32,
            *settings = content + 24;
    uint8_t *end = content + load_be64(old + 16), *stamp = end - 48;
    uint8_t *release = settings + 8 + load_be64(settings), *rest = release + 8 + load_be64(release);
    size_t growth = strlen(FARO_VERSION) - load_be64(release);
    struct stat input;
    cr_assert(stat("in", &input) == 0 && load_be64(stamp + 8) == (uint64_t)input.st_size);
    store_be64(stamp, input.st_ino);
    store_be64(stamp + 16, input.st_mtim.tv_sec);
    store_be64(stamp + 24, input.st_mtim.tv_nsec);
    store_be64(old + 16, end - content + growth);
    store_be64(settings - 8, load_be64(settings - 8) + growth);

    char *entry;
    FILE *file = open_memstream(&entry, &entry_size);
    fwrite(old, 1, release - old, file);
    put_number(file, strlen(FARO_VERSION));
    fputs(FARO_VERSION, file);
    fwrite(rest, 1, end - rest, file);
    fflush(file);
    put_number(file, checksum_xxh3(entry + 16, entry_size - 16));
    fwrite(end + 8, 1, old + size - end - 8, file);
    fclose(file);
    write_file(JOURNAL, entry, entry_size);
    uint64_t seed = load_be64(content + 8);
    free(entry);
    free(old);
    return seed;
}

Test(resume_dir, the_golden_samples_are_resumed)
{
    assert_shell("seq -f %%059.0f 1500 >in");
    uint64_t seed = adopt_golden("shuf");
    assert_shell("faro shuf --resume kept --stats stats in | cmp - <(faro shuf --seed %" PRIu64
                 " in)",
                 seed);
    cr_assert(stats_number("stats", "resumed_records") && stats_number("stats", "records_in"));

    adopt_golden("partition");
    const char *job = "faro partition -n 3 --partitioner range --files in";
    assert_shell("%s --resume kept --stats stats -o out && %s -o fresh && diff -r -x "
                 "_manifest.json out fresh && "
                 "faro inspect --verify out",
                 job, job);
    cr_assert(stats_number("stats", "resumed_records") && stats_number("stats", "records_in"));
}
