#include "base/watch.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/machine.h"

static _Thread_local struct lane {
    struct watch *watch;
    unsigned track;
    uint64_t busy_since_ns;

    uint64_t paused_ns, paused_cpu_ns;
    long sleeps; /* before the pause */

    unsigned holds;
    enum hold hold;
    uint64_t held_since_cpu_ns;
} lane;

static const char *const wait_names[WAIT_CAUSES] = {
    [WAIT_DISK] = "wait for disk",
    [WAIT_INPUT] = "wait for input",
    [WAIT_OUTPUT] = "wait for output",
    [WAIT_WORKERS] = "wait for workers",
};

static struct rusage usage_of(int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return usage;
}

static uint64_t ns_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND_NS + time.tv_usec * 1000;
}

uint64_t thread_cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

long thread_sleeps(void)
{
    return usage_of(RUSAGE_THREAD).ru_nvcsw;
}

static void record(const struct watch *watch, struct span span)
{
    if (watch->record && span.ended_ns > span.began_ns)
        watch->record(watch->context, &span);
}

static void end_busy(uint64_t ns)
{
    lane.watch->busy_ns += ns - lane.busy_since_ns;
    record(lane.watch,
           (struct span){TRACK_THREAD, lane.track, "busy", NULL, lane.busy_since_ns, ns});
}

/* With the disk's mutex. */
static uint64_t end_disk_state(struct watched_disk *disk, const char *name)
{
    uint64_t began_ns = disk->changed_ns;
    disk->changed_ns = machine_now_ns();
    record(disk->watch, (struct span){TRACK_DISK, disk - disk->watch->disks, name, NULL, began_ns,
                                      disk->changed_ns});
    return disk->changed_ns - began_ns;
}

void watch_start(struct watch *watch, span_fn *record_span, void *context)
{
    struct rusage process = usage_of(RUSAGE_SELF);
    *watch = (struct watch){
        .record = record_span,
        .context = context,
        .began_ns = machine_now_ns(),
        .user_ns = ns_of(process.ru_utime),
        .system_ns = ns_of(process.ru_stime),
        .alone_ns = ns_of(usage_of(RUSAGE_THREAD).ru_utime),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    lane = (struct lane){.watch = watch, .busy_since_ns = watch->began_ns};
}

void watch_stop(struct watch *watch)
{
    watch_leave();
    for (unsigned i = 0; i < watch->disk_count; i++)
        end_disk_state(&watch->disks[i], "idle");
    watch->elapsed_ns = machine_now_ns() - watch->began_ns;
    watch->alone_ns = ns_of(usage_of(RUSAGE_THREAD).ru_utime) - watch->alone_ns;
    struct rusage process = usage_of(RUSAGE_SELF);
    watch->user_ns = ns_of(process.ru_utime) - watch->user_ns;
    watch->system_ns = ns_of(process.ru_stime) - watch->system_ns;
}

struct watch *watch_current(void)
{
    return lane.watch;
}

void watch_join(struct watch *watch, unsigned worker)
{
    if (!watch)
        return;
    lane = (struct lane){.watch = watch, .track = worker + 1, .busy_since_ns = machine_now_ns()};
    unsigned most = watch->threads;
    while (most < lane.track && !atomic_compare_exchange_weak(&watch->threads, &most, lane.track))
        continue;
}

void watch_leave(void)
{
    if (lane.watch)
        end_busy(machine_now_ns());
    lane.watch = NULL;
}

void watch_pause(void)
{
    if (!lane.watch)
        return;
    lane.paused_cpu_ns = thread_cpu_ns();
    lane.sleeps = thread_sleeps();
    lane.paused_ns = machine_now_ns();
}

/*
 * A call waited only if the thread gave up its core. So neither a copy from the page cache nor
 * being pushed aside by other programs counts as waiting.
 */
void watch_resume(enum wait_cause cause, struct watched_disk *disk)
{
    if (!lane.watch)
        return;
    bool slept = thread_sleeps() != lane.sleeps;
    if (!slept && !lane.holds)
        return;
    uint64_t now_ns = machine_now_ns(), cpu_ns = thread_cpu_ns() - lane.paused_cpu_ns;
    lane.held_since_cpu_ns += cpu_ns;
    if (!slept)
        return;
    uint64_t slept_ns = MIN(lane.paused_ns + cpu_ns, now_ns);
    end_busy(slept_ns);
    record(lane.watch,
           (struct span){TRACK_THREAD, lane.track, wait_names[cause], disk, slept_ns, now_ns});
    lane.busy_since_ns = now_ns;
    lane.watch->waited_ns[cause] += now_ns - slept_ns;
    if (disk && cause == WAIT_DISK)
        disk->waited_ns += now_ns - slept_ns;
}

/* All that the job's own thread does is counted already. */
void watch_hold(enum hold hold)
{
    if (!lane.watch || !lane.track || lane.holds++)
        return;
    lane.hold = hold;
    lane.held_since_cpu_ns = thread_cpu_ns();
}

void watch_release(void)
{
    if (lane.watch && lane.holds && !--lane.holds)
        lane.watch->held_ns[lane.hold] += thread_cpu_ns() - lane.held_since_cpu_ns;
}

static struct watched_disk *find_disk(struct watch *watch, dev_t device)
{
    unsigned count = watch->disk_count;
    for (unsigned i = 0; i < count; i++)
        if (watch->disks[i].device == device || i + 1 == WATCH_DISKS)
            return &watch->disks[i];
    return NULL;
}

static struct watched_disk *add_disk(struct watch *watch, dev_t device)
{
    pthread_mutex_lock(&watch->mutex);
    struct watched_disk *disk = find_disk(watch, device);
    if (!disk) {
        disk = &watch->disks[watch->disk_count];
        *disk = (struct watched_disk){.watch = watch,
                                      .device = device,
                                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                                      .changed_ns = watch->began_ns};
        watch->disk_count++;
    }
    pthread_mutex_unlock(&watch->mutex);
    return disk;
}

struct watched_disk *watch_transfer_begin(struct watch *watch, dev_t device)
{
    struct watched_disk *disk = find_disk(watch, device) ?: add_disk(watch, device);
    pthread_mutex_lock(&disk->mutex);
    if (!disk->transfers++)
        end_disk_state(disk, "idle");
    pthread_mutex_unlock(&disk->mutex);
    return disk;
}

void watch_transfer_end(struct watched_disk *disk, bool write, uint64_t bytes)
{
    if (!disk)
        return;
    pthread_mutex_lock(&disk->mutex);
    *(write ? &disk->written_bytes : &disk->read_bytes) += bytes;
    if (!--disk->transfers)
        disk->busy_ns += end_disk_state(disk, "busy");
    pthread_mutex_unlock(&disk->mutex);
}

void watch_phase(const char *name, uint64_t began_ns, uint64_t ended_ns)
{
    if (lane.watch)
        record(lane.watch, (struct span){TRACK_PHASES, 0, name, NULL, began_ns, ended_ns});
}
