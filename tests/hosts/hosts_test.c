/* Every job gives the same result on a host that lacks features or has tight limits. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hosts/jobs.h"

SANDBOX_SUITE(hard_hosts);

#define ROWS 7000
#define SPILLING "-S 512K --parallel 3"

/*
 * Runs each job over an old result, then reads the result back, all after `host`: words that go
 * before a command. Returns how many calls hard-host refused, if that is among them.
 */
static uint64_t compare_jobs(const char *host, const char *flags)
{
    uint64_t refused = 0;
    jobs_write_inputs(ROWS);
    for (size_t i = 0; i < job_count; i += sanitized() ? 3 : 1) {
        const struct host_job *job = &jobs[i];
        assert_shell("rm -rf w; mkdir w; faro %s new.csv && %s", job->arguments,
                     job_digest_command(job));
        char *expected = strdup(shell_out());
        assert_shell("rm -rf w; mkdir -m 777 w; echo '{\"refused\": 0}' > report;"
                     "for in in old new; do (%s faro %s %s --stats w/stats $in.csv) || exit; done",
                     host, job->arguments, flags);
        cr_assert_str_empty(shell_err(), "%s\nsaid: %s", shell_command(), shell_err());
        refused += stats_number("report", "refused");
        if (job->result == RESULT_FILE)
            assert_prints(expected, "cksum < w/out");
        else
            assert_prints(expected, "(%s faro cat w/out) | cksum", host);
        assert_prints("", "ls -A tmp; find w -name '.*' ! -path 'w/more/.faro-*-1'");
        free(expected);
    }
    return refused;
}

static void compare_without(const char *features, const char *flags)
{
    char host[256];
    need_launcher();
    snprintf(host, sizeof host, "hard-host -o report %s", features);
    cr_assert_gt(compare_jobs(host, flags), 0, "nothing was refused");
}

static void need_rings(void)
{
    const struct io_backend *backend;
    if (io_backend_choose(FARO_IO_URING, &backend) != FARO_OK)
        cr_skip_test("%s", message_get());
}

static void assert_backend(const char *name)
{
    assert_shell("grep -q '\"io_backend\": \"%s\"' w/stats", name);
}

Test(hard_hosts, io_uring_refused)
{
    compare_without("-r ring", SPILLING);
    assert_backend("sync");
    assert_refused("use --io sync", "hard-host -o report -r ring faro sort --io uring new.csv");
}

Test(hard_hosts, a_ring_that_may_be_made_but_not_entered)
{
    need_rings();
    compare_without("-r ring-enter", SPILLING);
    assert_backend("sync");
}

Test(hard_hosts, a_kernel_without_the_newer_ring_flags_or_registration)
{
    need_rings();
    compare_without("-r ring-flags -r ring-register", SPILLING " --direct on");
    assert_backend("uring");
}

Test(hard_hosts, no_direct_io)
{
    compare_without("-r direct", SPILLING " --direct on");
}

Test(hard_hosts, direct_transfers_rejected_as_with_larger_blocks)
{
    if (shell("dd if=/dev/zero of=probe bs=4K count=1 oflag=direct") != 0)
        cr_skip_test("this file system has no direct I/O");
    compare_without("-r direct-reads -r direct-writes", SPILLING " --direct on --io sync");
}

/* Nothing spills, so a direct write that the host refuses can only be one of the files'. */
Test(hard_hosts, plain_files_and_shards_heed_direct)
{
    static const char *const writers[] = {
        "partition -n 3 --files", "partition -n 3 --files --sort-by 1 --suffix .gz",
        "partition --partitioner value --by 2", "shuf --seed 1 --shards 3"};
    need_launcher();
    if (shell("dd if=/dev/zero of=probe bs=4K count=1 oflag=direct") != 0)
        cr_skip_test("this file system has no direct I/O");
    assert_shell("seq 100000 | awk -v OFS='\\t' '{ print $1, $1 %% 3 }' > in; sort in > sorted");
    for (size_t i = 0; i < 2 * COUNT_OF(writers); i++) {
        assert_shell("job='%s --direct %s -S 256M in'; rm -rf out refused;"
                     "faro $job -o out && faro cat out | sort | cmp - sorted &&"
                     "hard-host -o report -r direct-writes faro $job --io sync -o refused",
                     writers[i / 2], i % 2 ? "on" : "off");
        cr_assert_eq(stats_number("report", "refused") > 0, i % 2, "%s", shell_command());
    }
}

Test(hard_hosts, no_nameless_files)
{
    compare_without("-r tmpfile", SPILLING);
}

Test(hard_hosts, a_file_system_with_only_the_oldest_calls)
{
    compare_without("-r tmpfile -r fallocate -r links -r exchange -r locks -r zero-copy",
                    SPILLING " --direct on");
}

/* Root is exempt from the limit unless it gives up the capability. */
static void compare_with_locked_memory(unsigned kib)
{
    char host[128];
    snprintf(host, sizeof host, "ulimit -l %u; %s", kib,
             geteuid() ? "" : "setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock");
    if (shell("(%s awk '/^CapEff/ { print \"0x\" $2 }' /proc/self/status)", host) != 0 ||
        strtoull(shell_out(), NULL, 16) >> 14 & 1)
        cr_skip_test("CAP_IPC_LOCK cannot be dropped here");
    compare_jobs(host, SPILLING " --direct on");
}

Test(hard_hosts, no_locked_memory)
{
    compare_with_locked_memory(0);
}

Test(hard_hosts, locked_memory_for_a_ring_but_not_for_buffers)
{
    compare_with_locked_memory(64);
}

Test(hard_hosts, thirty_two_descriptors)
{
    compare_jobs("ulimit -n 32;", SPILLING);
    compare_jobs("ulimit -n 32;", "-S 1G --parallel 32");
}

Test(hard_hosts, thirty_two_descriptors_for_many_workers_disks_and_files)
{
    static const char *const commands[] = {
        "sort -o out in && cat out",
        "reduce -o out in && cat out",
        "join -o out in in && cat out",
        "partition -n 300 --force -o a -o b -o c in && faro cat a",
        "partition -n 300 --files --force -o a -o b -o c in && faro cat a",
        "shuf --shards 300 --force -o a -o b -o c in && faro cat a",
    };
    assert_shell("mkdir 1 2 3 4; seq -f %%0100.0f %d > in", sanitized() ? 30000 : 100000);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_shell("(ulimit -n 32; faro %.*s -S 1G --parallel 48 --local-dir 1,2,3,4 %s) | sort "
                     "| cmp - in",
                     (int)strcspn(commands[i], " "), commands[i], strchr(commands[i], ' '));
}

Test(hard_hosts, a_small_address_space)
{
    if (sanitized())
        cr_skip_test("a sanitizer maps terabytes");
    compare_jobs("ulimit -v 131072;", "");
    cr_assert_eq(stats_number("w/stats", "memory_bytes"), 32 * MIB);

    /* More than the limit, with the default budget and with one that cannot be had. */
    assert_shell("seq -f %%0200.0f 700000 > in");
    static const char *const flags[] = {"", "-S 1G --parallel 16"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        assert_shell("ulimit -v 131072; faro shuf %s in | faro sort %s | cmp - in", flags[i],
                     flags[i]);
}

Test(hard_hosts, a_user_other_than_root)
{
    /* Anybody else is one already. The build may be where others cannot look. */
    const char *host =
        geteuid() ? "" : "PATH=$PWD:$PATH setpriv --reuid 65534 --regid 65534 --clear-groups";
    assert_shell("chmod 755 .. . && chmod 777 tmp && cp \"$FARO_BUILD/faro\" .");
    if (shell("%s faro --version", host) != 0)
        cr_skip_test("no other user can run here: %s", shell_err());
    compare_jobs(host, SPILLING " --direct on");
    assert_shell("test $(stat -c %%u w/out) != 0");
}

#define CGROUP_BYTES (96 * MIB)

/* Dirty or being written, by cachestat(2) of Linux 6.5. */
static uint64_t unwritten_bytes(const char *pattern)
{
    enum {
        CACHESTAT = 451
    };
    glob_t files;
    uint64_t pages = 0;
    cr_assert_eq(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct {
            uint64_t cached, dirty, writeback, evicted, recently_evicted;
        } counts = {0};
        int fd = open(files.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        if (syscall(CACHESTAT, fd, (uint64_t[]){0, 0}, &counts, 0) != 0)
            cr_skip_test("this kernel cannot count a file's dirty pages");
        pages += counts.dirty + counts.writeback;
        close(fd);
    }
    globfree(&files);
    return pages * sysconf(_SC_PAGESIZE);
}

/* The tree is a fake, in a mount namespace of the command's own, and has the files of v1 and v2. */
static int run_in_cgroup(const char *limit, const char *command)
{
    return shell("unshare --map-root-user --mount bash -ec '"
                 "mount -t tmpfs -o size=1m fake /sys/fs/cgroup; (cd /sys/fs/cgroup;"
                 "for dir in . $(cut -d: -f2 /proc/self/cgroup | grep memory); do mkdir -p $dir;"
                 "echo %s | tee $dir/memory.max > $dir/memory.limit_in_bytes; done);"
                 "hard-host -o report faro %s'",
                 limit, command);
}

Test(hard_hosts, dirty_page_cache_stays_within_a_small_cgroup)
{
    static const char *const cases[][2] = {
        {"partition -n 8 --direct off -o maps in", "maps/*"},
        {"cat maps > out", "out"},
        {"sort --direct off in > out", "out"},
        {"shuf --direct off --io sync -o out in", "out"},
        {"partition -n 20 --files -o files in", "files/*"},
    };
    char limit[32];
    sprintf(limit, "%zu", CGROUP_BYTES);
    need_launcher();
    if (run_in_cgroup("max", "--version") != 0)
        cr_skip_test("no mount namespace can be had here: %s", shell_err());
    assert_shell("seq -f %%01000.0f 48000 > in");
    cr_assert_eq(run_in_cgroup("max", "sort --direct off in > out"), 0, "%s", shell_err());
    cr_assert_eq(stats_number("report", "flushes"), 0, "a host with room pays nothing");

    for (size_t i = 0; i < (sanitized() ? 2 : COUNT_OF(cases)); i++) {
        unlink("out");
        cr_assert_eq(run_in_cgroup(limit, cases[i][0]), 0, "%s: %s", cases[i][0], shell_err());
        cr_assert_gt(stats_number("report", "flushes"), 0, "%s", cases[i][0]);
        cr_assert_leq(unwritten_bytes(cases[i][1]), CGROUP_BYTES / 4, "%s", cases[i][0]);
    }
    assert_shell("faro cat maps | sort | cmp - in");
}
