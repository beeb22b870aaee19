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
#include "support/wrap/deferred.h"
#include "support/wrap/wrap.h"

#define DISKS_MAX 64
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

const char deferred_name[] = "simulated";
const bool deferred_moves_at_once = true;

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
uint64_t deferred_turn(const struct io_op *op)
{
    struct disk *disk = disk_of(op->fd);
    if (!disk)
        return 0;
    uint64_t busy_ns = (uint64_t)((double)(op->size - op->done) / disk->bytes_per_ns);
    uint64_t now_ns = machine_now_ns(), free_at_ns = disk->free_at_ns, end_ns;
    do
        end_ns = MAX(now_ns, free_at_ns) + busy_ns;
    while (!atomic_compare_exchange_weak(&disk->free_at_ns, &free_at_ns, end_ns));
    return end_ns + LATENCY_NS;
}

bool deferred_is_due(uint64_t turn, bool wait)
{
    struct timespec due = {(time_t)(turn / 1000000000), (long)(turn % 1000000000)};
    while (wait && turn > machine_now_ns())
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    return turn <= machine_now_ns();
}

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

WRAPPER(faro_status, io_backend_choose, (faro_io choice, const struct io_backend **backend))
{
    (void)choice;
    char *list = strdup(getenv("FARO_SIMULATED_DISKS") ?: ""), *rest = list;
    faro_status status = list ? FARO_OK : fail_memory();
    disk_count = 0;
    while (!status && rest)
        status = add_disk(strsep(&rest, ","));
    free(list);
    *backend = &deferred_backend;
    return status;
}

/* So that --stats and --trace tell the disks apart. */
WRAPPER(bool, file_device, (int fd, dev_t *device))
{
    const struct disk *disk = disk_of(fd);
    if (!disk)
        return real_file_device(fd, device);
    *device = makedev(DEVICE_MAJOR, disk - disks);
    return true;
}

/* The engine believes in direct I/O, while the page cache keeps the real disk out of the figures.
 */
WRAPPER(bool, file_set_direct, (int fd, bool direct))
{
    (void)fd, (void)direct;
    return true;
}

/* Reserving space and punching holes would wait for the real disk's journal. */
WRAPPER(int, fallocate, (int fd, int mode, off_t offset, off_t size))
{
    (void)fd, (void)mode, (void)offset, (void)size;
    return 0;
}
