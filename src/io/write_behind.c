#include "io/write_behind.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

#include "io/directory.h"

/* Devices hash to this many counters: a prime, as their numbers go in steps of 16. */
#define DISK_COUNTS 61
/* Each sync costs a journal commit, which is negligible once for this many bytes. */
#define WAIT_BYTES_MAX (64 * MIB)

static _Atomic uint64_t unthrottled_bytes, sync_every_bytes;
static _Atomic uint64_t written_bytes, disk_bytes[DISK_COUNTS];

void write_behind_start(uint64_t dirty_bytes_max)
{
    unthrottled_bytes = dirty_bytes_max / 2;
    sync_every_bytes = CLAMP(dirty_bytes_max / 8, MIB, WAIT_BYTES_MAX);
}

int write_behind(int fd, size_t size)
{
    dev_t disk;
    uint64_t every = sync_every_bytes;
    if (LIKELY(!every) || !file_device(fd, &disk) ||
        atomic_fetch_add(&written_bytes, size) + size <= unthrottled_bytes)
        return 0;
    uint64_t before = atomic_fetch_add(&disk_bytes[disk % DISK_COUNTS], size);
    if (before % every + size < every) {
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        return 0;
    }
    /*
     * Unlike sync_file_range(), this works on overlayfs. The kernel reports a failed write only
     * once, so the error must be passed on.
     */
    return fdatasync(fd) == 0 || errno == EINVAL || errno == EINTR ? 0 : errno;
}
