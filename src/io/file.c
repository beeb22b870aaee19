#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "io/directory.h"
#include "io/write_behind.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

struct profiled_disk *profiled_transfer(int fd)
{
    struct profiler *profiler = profiler_current();
    dev_t device;
    return profiler && file_device(fd, &device) ? profiler_transfer_begin(profiler, device) : NULL;
}

struct profiled_disk *profiled_call_begin(int fd)
{
    int error = errno;
    profiler_pause();
    struct profiled_disk *disk = profiled_transfer(fd);
    errno = error;
    return disk;
}

void profiled_call_end(struct profiled_disk *disk, bool write, uint64_t bytes)
{
    int error = errno;
    profiler_transfer_end(disk, write, bytes);
    profiler_resume(!write ? WAIT_INPUT : disk ? WAIT_DISK : WAIT_OUTPUT, disk);
    errno = error;
}

/* After a failed call: whether to make it again. */
static bool worth_retrying(int fd, short event)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    return poll(&(struct pollfd){.fd = fd, .events = event}, 1, -1) >= 0 || errno == EINTR;
}

static faro_status read_whole(int fd, const char *name, void *data, size_t size, uint64_t offset,
                              size_t *done)
{
    for (*done = 0; *done < size;) {
        uint8_t *to = (uint8_t *)data + *done;
        ssize_t moved = offset == FILE_CURSOR
                            ? read(fd, to, size - *done)
                            : pread(fd, to, size - *done, (off_t)(offset + *done));
        if (moved == 0)
            break;
        if (moved > 0)
            *done += moved;
        else if (!worth_retrying(fd, POLLIN))
            return fail_errno("cannot read %s", name);
    }
    return FARO_OK;
}

faro_status file_read(int fd, const char *name, void *data, size_t size, uint64_t offset,
                      size_t *done)
{
    struct profiled_disk *disk = profiled_call_begin(fd);
    faro_status status = read_whole(fd, name, data, size, offset, done);
    profiled_call_end(disk, false, *done);
    return status;
}

static faro_status write_whole(int fd, const char *name, const void *data, size_t size,
                               uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        const uint8_t *from = (const uint8_t *)data + done;
        ssize_t moved = offset == FILE_CURSOR
                            ? write(fd, from, size - done)
                            : pwrite(fd, from, size - done, (off_t)(offset + done));
        if (moved > 0)
            done += moved;
        else if (moved == 0 || !worth_retrying(fd, POLLOUT))
            return fail_system(moved ? errno : ENOSPC, "cannot write %s", name);
    }
    int error = write_behind(fd, size);
    return error ? fail_system(error, "cannot write %s", name) : FARO_OK;
}

faro_status file_write(int fd, const char *name, const void *data, size_t size, uint64_t offset)
{
    struct profiled_disk *disk = profiled_call_begin(fd);
    faro_status status = write_whole(fd, name, data, size, offset);
    profiled_call_end(disk, true, status ? 0 : size);
    return status;
}

faro_status file_write_cancellably(int fd, const char *name, struct bytes bytes,
                                   const _Atomic bool *cancelled)
{
    while (bytes.size && !*cancelled) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, CANCEL_CHECK_MS) == 0)
            continue;
        /* The descriptor's flags are the caller's, so only this write is made non-blocking. */
        ssize_t moved =
            pwritev2(fd, &(struct iovec){(void *)bytes.data, bytes.size}, 1, -1, RWF_NOWAIT);
        if (moved < 0 && errno == EOPNOTSUPP) /* a pipe that polls as writable takes this much */
            moved = write(fd, bytes.data, MIN(bytes.size, PIPE_BUF));
        if (moved >= 0)
            bytes = (struct bytes){bytes.data + moved, bytes.size - moved};
        else if (errno != EAGAIN && errno != EINTR)
            return fail_errno("cannot write %s", name);
    }
    return bytes.size ? fail(FARO_E_CANCELLED, "cancelled") : FARO_OK;
}

int file_open_to_append(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
}

bool file_is_open_as(const struct stat *file, int fd)
{
    struct stat other;
    return fstat(fd, &other) == 0 && same_file(file, &other);
}

bool file_may_be_truncated(const struct stat *file)
{
    return S_ISREG(file->st_mode) && !file_is_open_as(file, STDOUT_FILENO) &&
           !file_is_open_as(file, STDERR_FILENO);
}

/* Linux 6.1 and later can tell. On older ones, the queue drops O_DIRECT when a transfer fails. */
static bool wants_larger_alignment(int fd)
{
#ifdef STATX_DIOALIGN
    struct statx about;
    return statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &about) == 0 &&
           about.stx_mask & STATX_DIOALIGN &&
           MAX(about.stx_dio_offset_align, about.stx_dio_mem_align) > IO_ALIGN;
#else
    (void)fd;
    return false;
#endif
}

bool file_set_direct(int fd, bool direct)
{
    if (direct && wants_larger_alignment(fd))
        return false;
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && fcntl(fd, F_SETFL, direct ? flags | O_DIRECT : flags & ~O_DIRECT) == 0;
}

bool file_copy_acl(const char *path, int fd)
{
    char acl[XATTR_SIZE_MAX];
    ssize_t size = getxattr(path, ACL_ATTRIBUTE, acl, sizeof acl);
    if (size >= 0)
        return fsetxattr(fd, ACL_ATTRIBUTE, acl, size, 0) == 0;
    if (errno != ENODATA)
        return errno == EOPNOTSUPP || errno == ENOSYS || errno == ENOENT;
    /* The new file may have inherited one from its directory. */
    return fgetxattr(fd, ACL_ATTRIBUTE, NULL, 0) < 0 || fremovexattr(fd, ACL_ATTRIBUTE) == 0;
}

void file_widen_pipe(int fd)
{
    int present = fcntl(fd, F_GETPIPE_SZ);
    for (int wanted = MIB; present > 0 && wanted > present; wanted /= 2)
        if (fcntl(fd, F_SETPIPE_SZ, wanted) >= 0)
            break;
}
