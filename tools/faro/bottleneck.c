#include "bottleneck.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "host.h"
#include "io/directory.h"

/* With the cores this busy, a wait for a write is a wait for the kernel's threads to get one. */
#define SATURATED 0.85

enum limit {
    LIMIT_CORES,
    LIMIT_DISK,
    LIMIT_INPUT,
    LIMIT_OUTPUT,
    LIMITS
};
static const char *const limit_names[LIMITS] = {"cores", "disk", "input", "output"};

static bool is_on(const char *dir, dev_t wanted)
{
    int fd = open(dir, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return false;
    dev_t device;
    bool same = file_device(fd, &device) && device == wanted;
    close(fd);
    return same;
}

json_t *json_of_disk_name(const struct job *job, const struct profiled_disk *disk)
{
    for (unsigned dir = 0; dir < scratch_dir_count(job->spills.scratch); dir++)
        if (is_on(scratch_dir_path(job->spills.scratch, dir), disk->device))
            return json_of_text(scratch_dir_path(job->spills.scratch, dir));
    struct volume volume = volume_probe(disk->device);
    if (*volume.mount_point.text)
        return json_of_text(volume.mount_point.text);
    return json_sprintf("%u:%u", major(disk->device), minor(disk->device));
}

static json_t *json_of_disks(const struct job *job, const struct profiler *profiler)
{
    json_t *disks = json_array();
    for (const struct profiled_disk *disk = profiler->disks;
         disk < profiler->disks + profiler->disk_count; disk++)
        json_array_append_new(disks,
                              json_pack("{so sI sI so so}", "name", json_of_disk_name(job, disk),
                                        "bytes_read", (json_int_t)disk->read_bytes, "bytes_written",
                                        (json_int_t)disk->written_bytes, "busy_seconds",
                                        json_of_seconds(disk->busy_ns), "waited_seconds",
                                        json_of_seconds(disk->waited_ns)));
    return disks;
}

static json_t *json_of_serial_work(const struct profiler *profiler)
{
    uint64_t serial_ns = profiler->alone_ns;
    for (enum hold hold = 0; hold < HOLDS; hold++)
        serial_ns += profiler->held_ns[hold];
    double share = (double)serial_ns / (double)MAX(MAX(profiler->user_ns, serial_ns), 1);
    return json_pack("{sf so so so so so so}", "share", share, "alone_seconds",
                     json_of_seconds(profiler->alone_ns), "input_seconds",
                     json_of_seconds(profiler->held_ns[HOLD_INPUT]), "merge_seconds",
                     json_of_seconds(profiler->held_ns[HOLD_MERGE]), "turn_seconds",
                     json_of_seconds(profiler->held_ns[HOLD_TURN]), "scratch_seconds",
                     json_of_seconds(profiler->held_ns[HOLD_SCRATCH]), "cache_seconds",
                     json_of_seconds(profiler->held_ns[HOLD_CACHE]));
}

/*
 * Divides the workers' time among the limits. A worker that waits for another, or has not started,
 * is held up by whatever holds up the rest: their waits, and the work that only one can do.
 */
static void share_out(const struct profiler *profiler, double shares[LIMITS])
{
    double own[LIMITS] = {
        [LIMIT_CORES] = (double)profiler->busy_ns,
        [LIMIT_DISK] = (double)profiler->waited_ns[WAIT_DISK],
        [LIMIT_INPUT] = (double)profiler->waited_ns[WAIT_INPUT],
        [LIMIT_OUTPUT] = (double)profiler->waited_ns[WAIT_OUTPUT],
    };
    double blame[LIMITS] = {
        [LIMIT_CORES] = (double)(profiler->alone_ns + profiler->held_ns[HOLD_MERGE] +
                                 profiler->held_ns[HOLD_TURN] + 1),
        [LIMIT_DISK] = own[LIMIT_DISK],
        [LIMIT_INPUT] = own[LIMIT_INPUT] + (double)profiler->held_ns[HOLD_INPUT],
        [LIMIT_OUTPUT] = own[LIMIT_OUTPUT],
    };
    double all_own = 0, all_blame = 0;
    for (enum limit limit = 0; limit < LIMITS; limit++) {
        all_own += own[limit];
        all_blame += blame[limit];
    }
    double whole = MAX((double)(profiler->elapsed_ns * MAX(profiler->threads, 1) + 1), all_own);
    for (enum limit limit = 0; limit < LIMITS; limit++)
        shares[limit] = (own[limit] + (whole - all_own) * blame[limit] / all_blame) / whole;
}

static json_t *json_of_limit(const struct job *job, const struct profiler *profiler,
                             const double shares[LIMITS])
{
    double cores =
        (double)(profiler->user_ns + profiler->system_ns) / (double)(profiler->elapsed_ns + 1);
    enum limit worst = LIMIT_CORES;
    for (enum limit limit = 0; limit < LIMITS && cores < SATURATED * job->engine->machine.cores;
         limit++)
        if (shares[limit] > shares[worst])
            worst = limit;
    const struct profiled_disk *slowest = NULL;
    for (unsigned i = 0; worst == LIMIT_DISK && i < profiler->disk_count; i++)
        if (!slowest || profiler->disks[i].waited_ns > slowest->waited_ns)
            slowest = &profiler->disks[i];
    return json_pack("{ss so*}", "what", limit_names[worst], "disk",
                     slowest ? json_of_disk_name(job, slowest) : NULL);
}

void bottleneck_describe(const struct job *job, const struct profiler *profiler, json_t *run)
{
    double shares[LIMITS];
    share_out(profiler, shares);
    json_t *time_shares = json_object();
    for (enum limit limit = 0; limit < LIMITS; limit++)
        json_object_set_new(time_shares, limit_names[limit], json_real(shares[limit]));

    json_object_set_new(run, "workers_started", json_integer(MAX(profiler->threads, 1)));
    json_object_set_new(run, "user_seconds", json_of_seconds(profiler->user_ns));
    json_object_set_new(run, "system_seconds", json_of_seconds(profiler->system_ns));
    json_object_set_new(run, "disks", json_of_disks(job, profiler));
    json_object_set_new(run, "serial_work", json_of_serial_work(profiler));
    json_object_set_new(run, "time_shares", time_shares);
    json_object_set_new(run, "limited_by", json_of_limit(job, profiler, shares));
}
