/* Local dirs that are missing, read-only or full: small tmpfs mounts, in a private namespace. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/scratch.h"
#include "support/support.h"

/* The rest of the command runs with MOUNTS in place, which is a series of DISK()s. */
#define WITH(mounts, command) "unshare -rm bash -o pipefail -ec '" mounts command "'"
#define DISK(name, options) "mkdir -p " name "; mount -t tmpfs -o " options " none " name "; "
#define IS_EMPTY(dir) "test -z \"$(ls -A " dir ")\""

/* 2 MB that hardly compress, and 2 MB that do. */
static void enter(void)
{
    sandbox_enter();
    uint64_t seed = 1;
    FILE *file = fopen("in", "w");
    for (unsigned line = 0; line < 20000; line++) {
        for (unsigned i = 0; i < 99; i++)
            fputc('!' + (int)random_below(&seed, 90), file);
        fputc('\n', file);
    }
    fclose(file);
    assert_shell("sort in >right && seq -f %%099g 20000 >plain");
}

static void need_mounts(void)
{
    if (shell(WITH(DISK("trial", "size=4k"), "true")) != 0)
        cr_skip_test("this host allows no private mounts: %s", shell_err());
}

TestSuite(disks, .init = enter, .fini = sandbox_leave, .timeout = 600);

static unsigned times_said(const char *words)
{
    unsigned count = 0;
    for (const char *at = shell_err(); (at = strstr(at, words)); at++)
        count++;
    return count;
}

#define assert_said(count, words) cr_assert_eq(times_said(words), count, "said: %s", shell_err())

Test(disks, lost_dirs_are_set_aside_with_one_warning_each)
{
    need_mounts();
    size_t count;
    const struct setting *all = settings(&count);
    for (const struct setting *setting = all; setting < all + count; setting++) {
        if (!setting->spills)
            continue;
        /* A file's size is known at the start, and a pipe's is not. */
        for (unsigned piped = 0; piped < 2; piped++) {
            assert_shell(WITH(DISK("locked", "ro") DISK("small", "size=64k"),
                              "%s faro sort %s %s --local-dir missing,locked,small,right,tmp "
                              "| cmp - right; " IS_EMPTY("small")),
                         piped ? "cat in |" : "", piped ? "" : "in", setting->flags);
            assert_said(1, "without the local dir missing: No such file");
            assert_said(1, "without the local dir locked: Read-only");
            assert_said(1, "without the local dir small: No space");
            assert_said(1, "without the local dir right: Not a directory");
            assert_said(4, "faro: ");
        }
    }
}

Test(disks, every_job_survives_a_full_dir)
{
    static const char *const jobs[] = {
        "shuf --seed 1 in",
        "reduce --sorted in",
        "join --format lines --by 1 --sorted --strategy hash in in",
        "partition -n 500 --force -o out in $FLAGS && faro cat out",
    };
    need_mounts();
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_shell(WITH(DISK("small", "size=64k"),
                          "(faro %s) >model; FLAGS=\"-S 256K -T small -T tmp\"; "
                          "(faro %s $FLAGS) | cmp - model"),
                     jobs[i], jobs[i]);
        assert_said(1, "without the local dir small: No space");
    }
}

Test(disks, with_none_left_the_error_says_how_much_and_where)
{
    need_mounts();
    assert_refused("cannot spill to a: No space left on device, nor to b: No space left on device; "
                   "more than ",
                   WITH(DISK("a", "size=256k") DISK("b", "size=256k"),
                        "cat in | faro sort -S 256K -T a -T b -o out || exit 2"));
    assert_said(1, "KiB of scratch space is needed: name a directory with -T");
    assert_refused("about 1.7 MiB of scratch space is needed",
                   WITH(DISK("a", "size=256k"), "faro sort in -S 256K -T a -o out"));
    cr_assert(access("out", F_OK) != 0);
}

Test(disks, a_job_that_cannot_fit_is_refused_before_it_reads)
{
    static const char *const jobs[] = {"sort", "shuf", "partition -n 500 -o out"};
    need_mounts();
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        /* Two dirs on one disk have its space only once. */
        assert_refused("spills would need about 1.7 MiB, and 1 MiB is free at a/1 and 1 more",
                       WITH(DISK("a", "size=1m"), "mkdir a/1 a/2; faro %s in -S 256K --codec none "
                                                  "-T a/1 -T a/2 --stats stats"),
                       jobs[i]);
        cr_assert_eq(stats_number("stats", "records_in"), 0);
        assert_refused("cannot spill to missing: No such file",
                       "faro %s in -S 256K -T missing --stats stats", jobs[i]);
        cr_assert_eq(stats_number("stats", "records_in"), 0);
        assert_refused("the output would need about 1.9 MiB, and 1 MiB is free at a/out",
                       WITH(DISK("a", "size=1m"), "faro %s in -o a/out"),
                       i < 2 ? jobs[i] : "partition -n 2");
    }
}

Test(disks, a_job_that_fits_is_never_refused)
{
    static const char *const jobs[] = {
        "faro sort in -T missing | cmp - right",
        "faro sort plain -S 256K -T a | cmp - plain",
        "faro sort plain -S 256K -T a --codec zstd | cmp - plain",
        "faro sort plain -o a/out.zst; zstd -dc a/out.zst | cmp - plain",
        "faro partition -n 2 --codec lz4 -o a/out plain",
        "faro partition -n 2 --files --suffix .gz -o a/out plain",
        "faro shuf --shards 2 --suffix .zst -o a/out plain",
        "faro partition -n 2 -S 512K -T missing -o a/out -o out in; rm -r out",
        "faro shuf -n 10 in -S 256K --codec none -T a -o a/out",
        "faro sort -m right right -S 256K --codec none -T a >/dev/null",
        "faro sort -u -k1.1,1.1 in -S 256K --codec none -T a -o a/out",
        "faro sort in -o /dev/null; ln -s ../linked a/out; faro sort in -o a/out",
        ("(echo k; tr -c x \"\\n\" <plain) >blank.csv; "
         "faro sort --by k blank.csv -S 256K --codec none -T a -o a/out"),
    };
    need_mounts();
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_shell(WITH(DISK("a", "size=1400k"), "%s"), jobs[i]);
    assert_shell(WITH(DISK("a", "size=2000000"), "faro sort in -o a/out; cmp a/out right"));
    assert_said(0, "faro: ");
}

Test(disks, a_doubtful_job_is_warned_and_compresses_its_spills)
{
    need_mounts();
    assert_shell(WITH(DISK("a", "size=512k"), "faro sort plain -S 256K -T a | cmp - plain"));
    assert_said(1, "spills may need about 1.7 MiB, and 512 KiB is free at a");
    assert_said(1, "faro: ");
}

Test(disks, large_spills_to_tmpfs_get_one_warning)
{
    need_mounts();
    assert_shell(WITH(DISK("a", "size=100m"), "faro sort in -S 256K -T a | cmp - right"));
    assert_said(0, "faro: ");
    assert_shell("head -c 70M <(yes $(seq -s , 2000)) >large");
    assert_shell(WITH(DISK("a", "size=100m"), "cat large | faro shuf -S 2M -T a >/dev/null"));
    assert_said(1, "a is a tmpfs");
    /* Of a file it is known at the start: this job fails long before its spills are large. */
    assert_refused("a is a tmpfs",
                   WITH(DISK("a", "size=64k"), "faro shuf large -S 2M -T a --codec none"));
}

Test(disks, a_dir_is_tried_again_only_when_there_is_hope)
{
    struct scratch *scratch;
    struct scratch_user user = {0};
    struct extent first, second, next;
    cr_assert(mkdir("a", 0700) == 0);
    assert_ok(scratch_open(&(struct scratch_options){(const char *[]){"a", "tmp"}, 2,
                                                     .extent_bytes_max = IO_ALIGN,
                                                     .cached_bytes = UINT64_MAX},
                           &scratch));
    assert_ok(scratch_allocate(scratch, &user, 0, IO_ALIGN, &first));
    assert_ok(scratch_allocate(scratch, &user, 0, IO_ALIGN, &second));
    assert_ok(scratch_allocate(scratch, &user, 0, IO_ALIGN, &next));
    cr_assert(next.file == first.file && second.file != first.file);
    scratch_wrote(scratch, next, IO_ALIGN, ENOSPC);
    for (unsigned i = 0; i < 3; i++) {
        assert_ok(scratch_allocate(scratch, &user, 0, IO_ALIGN, &next));
        cr_assert(next.file == second.file);
    }

    /* A full dir is the last resort once a merge has made room there, but a broken one is not. */
    scratch_wrote(scratch, next, IO_ALIGN, EIO);
    scratch_release(scratch, first);
    scratch_release(scratch, second);
    assert_ok(scratch_allocate(scratch, &user, 0, IO_ALIGN, &next));
    cr_assert(next.file == first.file);
    scratch_wrote(scratch, next, IO_ALIGN, ENOSPC);
    assert_fails(scratch_allocate(scratch, &user, 0, IO_ALIGN, &next), FARO_E_NO_SPACE,
                 "Input/output");

    /* That job has failed. The engine's next one starts afresh. */
    assert_ok(scratch_allocate(scratch, &user, 0, IO_ALIGN, &next));
    scratch_release_user(scratch, &user);
    scratch_close(scratch);
}
