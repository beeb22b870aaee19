#include "io/watched.h"

#include <errno.h>

#include "io/file.h"

struct watched_disk *watched_transfer(int fd)
{
    struct watch *watch = watch_current();
    dev_t device;
    return watch && file_device(fd, &device) ? watch_transfer_begin(watch, device) : NULL;
}

struct watched_disk *watched_call_begin(int fd)
{
    int error = errno;
    watch_pause();
    struct watched_disk *disk = watched_transfer(fd);
    errno = error;
    return disk;
}

void watched_call_end(struct watched_disk *disk, bool write, uint64_t bytes)
{
    int error = errno;
    watch_transfer_end(disk, write, bytes);
    watch_resume(!write ? WAIT_INPUT : disk ? WAIT_DISK : WAIT_OUTPUT, disk);
    errno = error;
}
