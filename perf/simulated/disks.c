/*
 * Simulated disks, for build/perf/faro-simulated and never for the command that ships. The linker
 * puts this back end in the place of both real ones (mk/profile.mk).
 *
 *     FARO_SIMULATED_DISKS=a=100,b=25     whatever is under a/ moves at 100 MB/s, under b/ at 25
 *
 * Bytes go to the real files at once. An operation then stays busy for as long as a disk would take
 * that serves one transfer at a time, in order of arrival. Other files take no time.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/machine.h"
#include "io/backend.h"

#define DISKS_MAX 64
/* As deep as a ring. */
#define PENDING_MAX 64
/* That of a flash drive. It overlaps with other transfers. */
#define LATENCY_NS 80000
/* Reserved for local use, so that no real device has it. */
#define DEVICE_MAJOR 60

static struct disk {
    char dir[PATH_MAX];
    double bytes_per_ns;
    _Atomic uint64_t free_at_ns;
} disks[DISKS_MAX];
static unsigned disk_count;

struct simulated_queue {
    struct io_queue queue;
    struct pending {
        struct io_op *op;
        ssize_t result;
        uint64_t due_ns;
    } pending[PENDING_MAX];
    unsigned count;
};

static const struct io_backend simulated_backend;

static struct disk *disk_of(int fd)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0)
        return NULL;
    for (struct disk *disk = disks; disk < disks + disk_count; disk++) {
        size_t length = strlen(disk->dir);
        if (strncmp(path, disk->dir, length) == 0 && (!path[length] || path[length] == '/'))
            return disk;
    }
    return NULL;
}

/* Returns when the transfer will be over. */
static uint64_t book(struct disk *disk, size_t size)
{
    uint64_t now_ns = machine_now_ns(), free_at_ns = disk->free_at_ns, end_ns;
    do
        end_ns = MAX(now_ns, free_at_ns) + (uint64_t)((double)size / disk->bytes_per_ns);
    while (!atomic_compare_exchange_weak(&disk->free_at_ns, &free_at_ns, end_ns));
    return end_ns + LATENCY_NS;
}

static faro_status simulated_open(bool roaming, struct io_queue **queue)
{
    (void)roaming;
    struct simulated_queue *simulated = calloc(1, sizeof *simulated);
    if (!simulated)
        return fail_memory();
    simulated->queue.backend = &simulated_backend;
    *queue = &simulated->queue;
    return FARO_OK;
}

static void simulated_close(struct io_queue *queue)
{
    free(queue);
}

static struct pending *earliest(struct simulated_queue *simulated)
{
    struct pending *best = simulated->pending;
    for (unsigned i = 1; i < simulated->count; i++)
        if (simulated->pending[i].due_ns < best->due_ns)
            best = &simulated->pending[i];
    return best;
}

static void simulated_reap(struct io_queue *queue, bool wait)
{
    struct simulated_queue *simulated = (struct simulated_queue *)queue;
    for (; simulated->count; wait = false) {
        struct pending *slot = earliest(simulated), next = *slot;
        struct timespec due = {(time_t)(next.due_ns / 1000000000),
                               (long)(next.due_ns % 1000000000)};
        while (next.due_ns > machine_now_ns()) {
            if (!wait)
                return;
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        }
        *slot = simulated->pending[--simulated->count];
        io_complete(queue, next.op, next.result);
    }
}

static void simulated_enqueue(struct io_queue *queue, struct io_op *op)
{
    struct simulated_queue *simulated = (struct simulated_queue *)queue;
    while (simulated->count == PENDING_MAX)
        simulated_reap(queue, true);
    uint8_t *data = (uint8_t *)op->data + op->done;
    size_t size = op->size - op->done;
    off_t offset = (off_t)(op->offset + op->done);
    struct disk *disk = disk_of(op->fd);
    uint64_t due_ns = disk ? book(disk, size) : 0;
    ssize_t moved =
        op->write ? pwrite(op->fd, data, size, offset) : pread(op->fd, data, size, offset);
    simulated->pending[simulated->count++] =
        (struct pending){op, moved < 0 ? -errno : moved, due_ns};
}

static const struct io_backend simulated_backend = {
    .name = "simulated",
    .open = simulated_open,
    .close = simulated_close,
    .enqueue = simulated_enqueue,
    .reap = simulated_reap,
};

static faro_status add_disk(char *text)
{
    char *equals = strrchr(text, '='), *end = NULL;
    double megabytes = equals ? strtod(equals + 1, &end) : 0;
    if (!equals || !(megabytes > 0) || *end || disk_count == DISKS_MAX)
        return fail(FARO_E_ARGUMENT, "FARO_SIMULATED_DISKS takes up to %d of DIR=MB/s", DISKS_MAX);
    *equals = '\0';
    if (!realpath(text, disks[disk_count].dir))
        return fail_errno("FARO_SIMULATED_DISKS: %s", text);
    disks[disk_count++].bytes_per_ns = megabytes / 1000;
    return FARO_OK;
}

/* The names that `ld --wrap` looks for. */
faro_status choose_simulated(faro_io choice,
                             const struct io_backend **backend) __asm__("__wrap_io_backend_choose");
bool simulated_device(int fd, dev_t *device) __asm__("__wrap_file_device");
bool real_device(int fd, dev_t *device) __asm__("__real_file_device");
bool stay_cached(int fd, bool direct) __asm__("__wrap_file_set_direct");
int allocate_nothing(int fd, int mode, off_t offset, off_t size) __asm__("__wrap_fallocate");

faro_status choose_simulated(faro_io choice, const struct io_backend **backend)
{
    (void)choice;
    char *list = strdup(getenv("FARO_SIMULATED_DISKS") ?: ""), *rest = list;
    faro_status status = list ? FARO_OK : fail_memory();
    disk_count = 0;
    while (!status && rest)
        status = add_disk(strsep(&rest, ","));
    free(list);
    *backend = &simulated_backend;
    return status;
}

/* So that --stats and --trace tell the disks apart. */
bool simulated_device(int fd, dev_t *device)
{
    const struct disk *disk = disk_of(fd);
    if (!disk)
        return real_device(fd, device);
    *device = makedev(DEVICE_MAJOR, disk - disks);
    return true;
}

/* The engine believes in direct I/O, while the page cache keeps the real disk out of the figures.
 */
bool stay_cached(int fd, bool direct)
{
    (void)fd, (void)direct;
    return true;
}

/* Reserving space and punching holes would wait for the real disk's journal. */
int allocate_nothing(int fd, int mode, off_t offset, off_t size)
{
    (void)fd, (void)mode, (void)offset, (void)size;
    return 0;
}
