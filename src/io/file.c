#include "io/file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "io/queue.h"
#include "io/watched.h"
#include "io/write_behind.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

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
    struct watched_disk *disk = watched_call_begin(fd);
    faro_status status = read_whole(fd, name, data, size, offset, done);
    watched_call_end(disk, false, *done);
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
    struct watched_disk *disk = watched_call_begin(fd);
    faro_status status = write_whole(fd, name, data, size, offset);
    watched_call_end(disk, true, status ? 0 : size);
    return status;
}

bool file_device(int fd, dev_t *device)
{
    struct stat about;
    if (fstat(fd, &about) != 0)
        return false;
    *device = S_ISBLK(about.st_mode) ? about.st_rdev : about.st_dev;
    return S_ISREG(about.st_mode) || S_ISDIR(about.st_mode) || S_ISBLK(about.st_mode);
}

/* Only Linux 6.1 and later can say. Where it cannot, the queue learns it from the first transfer.
 */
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
