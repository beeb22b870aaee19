/* Push-based shuffle when memory, descriptors or disks run out, and when the server is killed. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "serve/push_model.h"

SANDBOX_SUITE(serve_push_failure);

static size_t push_stage(int fd, struct stage stage, int maps, int reduces)
{
    size_t accepted = 0;
    for (int map = 0; map < maps; map++)
        accepted += reduces - push_map(fd, stage, map, reduces);
    return accepted;
}

Test(serve_push_failure, thousands_of_partitions_fit_little_memory_and_few_descriptors)
{
    FOR_EACH_BACK_END(flags)
    {
        serve_after("ulimit -n 300;", flags, PUSH_FLAGS "-S 64M");
        int fd = dial_pusher();
        struct stage stage = {0, 0, 100, 12000};
        cr_assert(push_stage(fd, stage, 6, 2100) == 6 * 2100);
        cr_assert(finalize_and_check(fd, stage, 2100) == 6 * 2100);
        assert_shell("awk '/VmHWM/ { print $2 }' /proc/%d/status", server_pid);
        cr_assert(sanitized() || strtoul(shell_out(), NULL, 10) < 32 * 1024, "%s", shell_out());
        serve_stop();
    }
}

Test(serve_push_failure, what_memory_cannot_hold_is_left_unmerged)
{
    FOR_EACH_BACK_END(flags)
    {
        serve(flags, PUSH_FLAGS "-S 64M");
        int fd = dial_pusher();
        struct stage large = {9, 0, 15 * MIB, 15 * MIB}, stage = {0, 0, 4, 100};
        int stalled[] = {dial(), dial()};
        struct bytes frame = push_frame(large, 0, 0);
        send_bytes(stalled[0], frame.data, frame.size - 1);
        send_bytes(stalled[1], frame.data, frame.size - 1);
        AWAIT(metric("memory_bytes") > 30 * MIB);
        cr_assert(push_one(fd, large, 1, 0) == 2 && logged("there is no room for it; raise"));
        close(stalled[0]);
        close(stalled[1]);
        AWAIT(push_one(fd, large, 1, 0) == 0);
        cr_assert(finalize_and_check(fd, large, 1) == 1);

        /* Each partition needs half a megabyte for so high a map. Small ones then take the rest. */
        int refused = push_map(fd, stage, 2000000, 40);
        cr_assert(refused > 0 && refused < 40 && logged("raise --memory"));
        int more_refused = push_map(fd, stage, 40000, 200);
        cr_assert(more_refused > 0);
        cr_assert(finalize_and_check(fd, stage, 200) == 240U - refused - more_refused);
        stage.shuffle++;
        cr_assert(push_stage(fd, stage, 3, 30) == 90 && finalize_and_check(fd, stage, 30) == 90);
        serve_stop();
    }
}

Test(serve_push_failure, a_partition_that_loses_a_write_is_not_reported)
{
    FOR_EACH_BACK_END(flags)
    {
        serve_after("trap '' XFSZ; ulimit -f 1000;", flags, PUSH_FLAGS);
        int fd = dial_pusher();
        struct stage stage = {0, 0, 128 * KIB, 128 * KIB};
        struct stat about;
        cr_assert(push_map(fd, stage, 0, 5) == 0);
        for (int reduce = 0; reduce < 2; reduce++)
            AWAIT(!stat(merged_path(stage, reduce, "data"), &about) && about.st_size == 128 * KIB);
        cr_assert(truncate(merged_path(stage, 0, "data"), 5) == 0);
        cr_assert(unlink(merged_path(stage, 1, "data")) == 0);
        assert_shell("mkdir -p %s", merged_path(stage, 2, "index"));
        push_map(fd, stage, 1, 5);
        for (int map = 2; map < 10; map++)
            push_one(fd, stage, map, 3);
        AWAIT(push_one(fd, stage, 0, 3) == 2);
        cr_assert(finalize_and_check(fd, stage, 5) == 2);
        assert_prints("3\n", "find root -name 'shuffleMerged*' -type f | wc -l");
        cr_assert(logged("something else has changed it") && logged("File too large"));
        serve_stop();
    }
}

/* The server has root/d2 on a small disk of its own. This process moves to where that is seen. */
static void serve_with_small_disk(const char *flags, const char *size)
{
    char before[256], here[64];
    write_text("small-disk", "mount -t tmpfs -o \"$1\" small root/d2; shift; exec \"$@\"\n");
    snprintf(before, sizeof before,
             "exec() { builtin exec unshare -rm sh -e small-disk %s \"$@\"; };", size);
    serve_after(before, flags, PUSH_FLAGS);
    snprintf(here, sizeof here, "/proc/%d/cwd", server_pid);
    cr_assert(chdir(here) == 0);
}

Test(serve_push_failure, a_full_disk_costs_only_its_own_partitions)
{
    if (shell("mkdir disk; unshare -rm mount -t tmpfs small disk") != 0)
        cr_skip_test("no mount namespace: %s", shell_err());
    static const char *const sizes[] = {"size=600k", "size=8k", "nr_inodes=3", "nr_inodes=24"};
    FOR_EACH_BACK_END(flags)
    {
        for (int i = 0; i < (int)COUNT_OF(sizes); i++) {
            int home = open(".", O_PATH | O_CLOEXEC);
            serve_with_small_disk(flags, sizes[i]);
            int fd = dial();
            /* Only the server sees the small disk, and only from outside is its path known. */
            cr_assert(mkdir("root/d2/blocks", 0700) == 0 &&
                      mkdir("root/d2/merge_manager", 0700) == 0);
            int inside = open(".", O_PATH | O_CLOEXEC);
            cr_assert(fchdir(home) == 0);
            assert_body(register_pusher(fd, "1", 0), "");
            cr_assert(fchdir(inside) == 0);

            struct stage stage = {i, 0, 1000, 30000};
            push_stage(fd, stage, 10, 40);
            struct merge_report report = parse_report(call_finalize(fd, stage), stage, 40);
            check_report(fd, stage, &report);
            cr_assert(report.block_count < 400 && logged("No space left"), "%s", sizes[i]);
            for (int reduce = 0; reduce < 40; reduce++) {
                bool elsewhere = !strstr(merged_path(stage, reduce, "data"), "d2/") &&
                                 !strstr(merged_path(stage, reduce, "meta"), "d2/") &&
                                 !strstr(merged_path(stage, reduce, "index"), "d2/");
                size_t count = report.lists[reduce].count;
                cr_assert(count == 10 || (!count && !elsewhere));
                cr_assert(count || access(merged_path(stage, reduce, "data"), F_OK) != 0);
            }
            report_free(&report);
            cr_assert(fchdir(home) == 0 && close(home) == 0 && close(inside) == 0);
            serve_stop();
        }
    }
}

Test(serve_push_failure, a_finalized_shuffle_stays_readable_and_closed)
{
    FOR_EACH_BACK_END(flags)
    {
        struct stage done = {0, 1, 70000, 90000}, empty = {1, 0, 4, 9}, removed = {2, 0, 4, 9};
        serve(flags, PUSH_FLAGS "--state state");
        int fd = dial_pusher();
        cr_assert(push_stage(fd, done, 2, 6) == 12);
        send_removal(fd, removed.shuffle, -1);
        cr_assert(finalize_and_check(fd, empty, 1) == 0);
        struct merge_report report = parse_report(call_finalize(fd, done), done, 6);
        /* With its state; without; and without, when the dirs come in another order. */
        for (int way = 0; way < 3; way++) {
            serve_end(SIGKILL);
            serve(flags, way ? PUSH_FLAGS : PUSH_FLAGS "--state state");
            fd = dial();
            if (way)
                assert_body(register_pusher(fd, "2", way - 1), "");
            cr_assert(push_one(fd, done, 2, 0) == 1 && push_one(fd, empty, 0, 0) == 1);
            cr_assert(push_one(fd, removed, 0, 0) == 1);
            cr_assert(push_one(fd, (struct stage){0, 0, 4, 9}, 0, 0) == 3);
            assert_failure(call_finalize(fd, done), WIRE_RPC_FAILURE, "finalized already");
            if (way < 2)
                check_report(fd, done, &report);
        }
        struct stage later = {0, 2, 128 * KIB, 128 * KIB};
        cr_assert(push_map(fd, later, 0, 3) == 0);
        serve_stop();
        serve(flags, PUSH_FLAGS);
        send_removal(dial_pusher(), done.shuffle, -1);
        AWAIT(shell("find root -name 'shuffleMerged*'") == 0 && !*shell_out());
        report_free(&report);
        serve_stop();
    }
}

Test(serve_push_failure, merge_dirs_of_version_1_are_understood)
{
    FOR_EACH_BACK_END(flags)
    {
        assert_shell("cp -r \"$FARO_SOURCE\"/tests/data/merged-v1/* root");
        serve(flags, PUSH_FLAGS);
        int fd = dial_pusher(), chunks;
        struct stage stage = {3, 1, 4, 40};
        struct map_list found = read_partition(fd, stage, 0, &chunks);
        cr_assert(found.count == 2 && found.maps[0] == 5 && found.maps[1] == 0);
        cr_assert(push_one(fd, stage, 1, 0) == 1);
        free(found.maps);
        serve_stop();
    }
}

enum {
    KILL_MAPS = 12,
    KILL_REDUCES = 12
};

struct killed_job {
    const char *flags;
    bool with_state;
    int fd;
};

static void start_server(struct killed_job *job)
{
    serve(job->flags, job->with_state ? PUSH_FLAGS "-S 64M --state state" : PUSH_FLAGS "-S 64M");
    job->fd = job->with_state && logged("restored from state: 2") ? dial() : dial_pusher();
}

static void kill_and_restart(struct killed_job *job, uint64_t *seed, unsigned most_us)
{
    usleep(random_below(seed, most_us));
    cr_assert(WIFSIGNALED(serve_end(SIGKILL)));
    close(job->fd);
    start_server(job);
}

/* As a reducer does: the merged chunks, then the original blocks of the maps that are not listed.
 */
static void assert_each_block_once(int fd, struct stage stage, const struct merge_report *report)
{
    for (int reduce = 0, chunks; reduce < KILL_REDUCES; reduce++) {
        struct map_list listed = report->lists[reduce], merged = {0};
        int times[KILL_MAPS] = {0};
        if (listed.count)
            merged = read_partition(fd, stage, reduce, &chunks);
        for (size_t i = 0; i < merged.count; i++)
            times[merged.maps[i]]++;
        for (size_t map = 0, next = 0; map < KILL_MAPS; map++) {
            bool is_listed = next < listed.count && listed.maps[next] == (int)map;
            next += is_listed;
            cr_assert(times[map] + !is_listed == 1, "shuffle %d", stage.shuffle);
        }
        free(merged.maps);
    }
}

/* Whatever a finalization that was cut short lets a reducer see must be whole. */
static void check_unreported(int fd, struct stage stage)
{
    for (int reduce = 0, chunks; reduce < KILL_REDUCES; reduce++)
        if (call_meta(fd, stage, reduce).type != WIRE_RPC_FAILURE)
            free(read_partition(fd, stage, reduce, &chunks).maps);
}

/* Kills the server among the pushes, and sometimes again during or after the finalization. */
static void run_killed_stage(struct killed_job *job, struct stage stage, uint64_t *seed)
{
    int killed_map = random_below(seed, KILL_MAPS);
    cr_assert(push_stage(job->fd, stage, killed_map, KILL_REDUCES) ==
              1U * killed_map * KILL_REDUCES);
    for (int reduce = 0; reduce < KILL_REDUCES; reduce++) {
        struct bytes frame = push_frame(stage, killed_map, reduce);
        send_bytes(job->fd, frame.data, frame.size / (reduce + 1 < KILL_REDUCES ? 1 : 2));
    }
    kill_and_restart(job, seed, 500);
    /* Some of the earlier maps are pushed again, as after a retry. */
    int first_map = random_below(seed, killed_map + 1), again = random_below(seed, 3);
    for (int map = first_map; map < KILL_MAPS; map++)
        cr_assert(push_map(job->fd, stage, map, KILL_REDUCES) == 0);
    if (again == 1) {
        send_finalize(job->fd, stage);
        kill_and_restart(job, seed, 4000);
    }
    struct answer answer = call_finalize(job->fd, stage);
    if (again == 1 && answer.type == WIRE_RPC_FAILURE) {
        check_unreported(job->fd, stage);
    } else {
        struct merge_report report = parse_report(answer, stage, KILL_REDUCES);
        cr_assert(again == 1 || report.block_count == 1U * (KILL_MAPS - first_map) * KILL_REDUCES);
        if (again == 2)
            kill_and_restart(job, seed, 500);
        cr_assert(push_map(job->fd, stage, 0, KILL_REDUCES) == KILL_REDUCES);
        assert_each_block_once(job->fd, stage, &report);
        report_free(&report);
    }
    send_removal(job->fd, stage.shuffle, -1);
}

Test(serve_push_failure, kills_lose_and_double_no_block)
{
    const char *wanted = getenv("FARO_PUSH_KILLS");
    int kills = wanted ? (int)strtol(wanted, NULL, 10) : 12, shuffle = 0;
    uint64_t seed = 1;
    FOR_EACH_BACK_END(flags)
    {
        for (int with_state = 0; with_state < 2; with_state++) {
            struct killed_job job = {flags, with_state, -1};
            start_server(&job);
            for (int i = 0; i < kills / 4; i++, shuffle++)
                run_killed_stage(&job, (struct stage){shuffle, 0, 4, shuffle % 3 ? 20000 : 500000},
                                 &seed);
            serve_stop();
        }
    }
}
