#include "base/profiler.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/machine.h"

static _Thread_local struct thread_profile {
    struct profiler *profiler;
    unsigned track;
    uint64_t busy_since_ns;

    uint64_t paused_ns, paused_cpu_ns;
    long sleeps; /* before the pause */

    unsigned holds;
    enum hold hold;
    uint64_t held_since_cpu_ns;
    uint64_t clock_ns; /* the cost of reading the CPU clock, which is subtracted from each hold */
} self;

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

static void record(const struct profiler *profiler, struct span span)
{
    if (profiler->record && span.ended_ns > span.began_ns)
        profiler->record(profiler->context, &span);
}

static void end_busy(uint64_t ns)
{
    self.profiler->busy_ns += ns - self.busy_since_ns;
    record(self.profiler,
           (struct span){TRACK_THREAD, self.track, "busy", NULL, self.busy_since_ns, ns});
}

/* With the disk's mutex. */
static uint64_t end_disk_state(struct profiled_disk *disk, const char *name)
{
    uint64_t began_ns = disk->changed_ns;
    disk->changed_ns = machine_now_ns();
    record(disk->profiler, (struct span){TRACK_DISK, disk - disk->profiler->disks, name, NULL,
                                         began_ns, disk->changed_ns});
    return disk->changed_ns - began_ns;
}

void profiler_start(struct profiler *profiler, span_fn *record_span, void *context)
{
    struct rusage process = usage_of(RUSAGE_SELF);
    *profiler = (struct profiler){
        .record = record_span,
        .context = context,
        .began_ns = machine_now_ns(),
        .user_ns = ns_of(process.ru_utime),
        .system_ns = ns_of(process.ru_stime),
        .alone_ns = ns_of(usage_of(RUSAGE_THREAD).ru_utime),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    self = (struct thread_profile){.profiler = profiler, .busy_since_ns = profiler->began_ns};
}

void profiler_stop(struct profiler *profiler)
{
    profiler_leave();
    for (unsigned i = 0; i < profiler->disk_count; i++)
        end_disk_state(&profiler->disks[i], "idle");
    profiler->elapsed_ns = machine_now_ns() - profiler->began_ns;
    profiler->alone_ns = ns_of(usage_of(RUSAGE_THREAD).ru_utime) - profiler->alone_ns;
    struct rusage process = usage_of(RUSAGE_SELF);
    profiler->user_ns = ns_of(process.ru_utime) - profiler->user_ns;
    profiler->system_ns = ns_of(process.ru_stime) - profiler->system_ns;
}

struct profiler *profiler_current(void)
{
    return self.profiler;
}

static uint64_t cost_of_clock(void)
{
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        uint64_t before = thread_cpu_ns(), elapsed = thread_cpu_ns() - before;
        least = MIN(least, elapsed);
    }
    return least;
}

void profiler_join(struct profiler *profiler, unsigned worker)
{
    if (!profiler)
        return;
    self = (struct thread_profile){.profiler = profiler,
                                   .track = worker + 1,
                                   .busy_since_ns = machine_now_ns(),
                                   .clock_ns = cost_of_clock()};
    unsigned most = profiler->threads;
    while (most < self.track &&
           !atomic_compare_exchange_weak(&profiler->threads, &most, self.track))
        continue;
}

void profiler_leave(void)
{
    if (self.profiler)
        end_busy(machine_now_ns());
    self.profiler = NULL;
}

void profiler_pause(void)
{
    if (!self.profiler)
        return;
    self.paused_cpu_ns = thread_cpu_ns();
    self.sleeps = thread_sleeps();
    self.paused_ns = machine_now_ns();
}

/*
 * A call waited only if the thread gave up its core. So neither a copy from the page cache nor
 * being preempted counts as waiting.
 */
void profiler_resume(enum wait_cause cause, struct profiled_disk *disk)
{
    if (!self.profiler)
        return;
    bool slept = thread_sleeps() != self.sleeps;
    if (!slept && !self.holds)
        return;
    uint64_t now_ns = machine_now_ns(), cpu_ns = thread_cpu_ns() - self.paused_cpu_ns;
    self.held_since_cpu_ns += cpu_ns;
    if (!slept)
        return;
    uint64_t slept_ns = MIN(self.paused_ns + cpu_ns, now_ns);
    end_busy(slept_ns);
    record(self.profiler,
           (struct span){TRACK_THREAD, self.track, wait_names[cause], disk, slept_ns, now_ns});
    self.busy_since_ns = now_ns;
    self.profiler->waited_ns[cause] += now_ns - slept_ns;
    if (disk && cause == WAIT_DISK)
        disk->waited_ns += now_ns - slept_ns;
}

/* The job's own thread is skipped: `alone_ns` counts all of its time. */
void profiler_hold(enum hold hold)
{
    if (!self.profiler || !self.track || self.holds++)
        return;
    self.hold = hold;
    self.held_since_cpu_ns = thread_cpu_ns();
}

void profiler_release(void)
{
    if (!self.profiler || !self.holds || --self.holds)
        return;
    uint64_t held_ns = thread_cpu_ns() - self.held_since_cpu_ns;
    self.profiler->held_ns[self.hold] += held_ns - MIN(self.clock_ns, held_ns);
}

void profiler_lock(pthread_mutex_t *mutex, enum hold hold)
{
    pthread_mutex_lock(mutex);
    profiler_hold(hold);
}

void profiler_unlock(pthread_mutex_t *mutex)
{
    profiler_release();
    pthread_mutex_unlock(mutex);
}

static struct profiled_disk *find_disk(struct profiler *profiler, dev_t device)
{
    unsigned count = profiler->disk_count;
    for (unsigned i = 0; i < count; i++)
        if (profiler->disks[i].device == device || i + 1 == PROFILER_DISKS)
            return &profiler->disks[i];
    return NULL;
}

static struct profiled_disk *add_disk(struct profiler *profiler, dev_t device)
{
    pthread_mutex_lock(&profiler->mutex);
    struct profiled_disk *disk = find_disk(profiler, device);
    if (!disk) {
        disk = &profiler->disks[profiler->disk_count];
        *disk = (struct profiled_disk){.profiler = profiler,
                                       .device = device,
                                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                                       .changed_ns = profiler->began_ns};
        profiler->disk_count++;
    }
    pthread_mutex_unlock(&profiler->mutex);
    return disk;
}

struct profiled_disk *profiler_transfer_begin(struct profiler *profiler, dev_t device)
{
    struct profiled_disk *disk = find_disk(profiler, device) ?: add_disk(profiler, device);
    pthread_mutex_lock(&disk->mutex);
    if (!disk->transfers++)
        end_disk_state(disk, "idle");
    pthread_mutex_unlock(&disk->mutex);
    return disk;
}

void profiler_transfer_end(struct profiled_disk *disk, bool write, uint64_t bytes)
{
    if (!disk)
        return;
    pthread_mutex_lock(&disk->mutex);
    *(write ? &disk->written_bytes : &disk->read_bytes) += bytes;
    if (!--disk->transfers)
        disk->busy_ns += end_disk_state(disk, "busy");
    pthread_mutex_unlock(&disk->mutex);
}

void profiler_phase(const char *name, uint64_t began_ns, uint64_t ended_ns)
{
    if (self.profiler)
        record(self.profiler, (struct span){TRACK_PHASES, 0, name, NULL, began_ns, ended_ns});
}
