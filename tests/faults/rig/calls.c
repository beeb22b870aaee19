/* Fails the system calls on files and sockets, each in the ways that the kernel might. */
#include "rig.h"

#include <dirent.h>
#include <fcntl.h>
#include <liburing.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "io/queue.h"

#define READS (MAY(EIO) | MAY(EINTR) | MAY(EAGAIN) | MAY(SHORT))
#define WRITES (READS | MAY(ENOSPC))
#define CHANGES (MAY(EIO) | MAY(ENOSPC))
#define LOOKS (MAY(EIO) | ONLY_ONCE)

/* ---- Transfers ---- */

/* Where /proc says that `fd` leads. */
static bool path_holds(int fd, const char *words)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, words);
}

/* Event and signal descriptors have no disk or peer that could fail them. */
static unsigned unless_internal(int fd, unsigned kinds)
{
    return path_holds(fd, "anon_inode:") ? 0 : kinds;
}

static size_t shortened(int fd, size_t size)
{
    size_t unit = fcntl(fd, F_GETFL) & O_DIRECT ? IO_ALIGN : 1;
    return size < 2 * unit ? size : (1 + fault_random() % (size / unit - 1)) * unit;
}

/* Whether a transfer goes ahead, perhaps with a smaller *size. */
static bool proceeds(const char *call, unsigned kinds, int fd, size_t *size)
{
    if (!fault_strikes(call, kinds))
        return true;
    *size = shortened(fd, *size);
    return fault_kind == FAULT_SHORT;
}

/* Spills and map outputs have checksums. Plain inputs have none, so they are left alone. */
static void maybe_flip(int fd, uint8_t *data, ssize_t size)
{
    if (size <= 0)
        return;
    bool spill = path_holds(fd, " (deleted)") || path_holds(fd, "/faro-resume.");
    spill_reads += spill;
    if ((spill || path_holds(fd, "/map-")) && fault_strikes("flip", MAY(FLIP)))
        data[fault_random() % size] ^= 1 << fault_random() % 8;
}

#define TRANSFER(name, kinds, parameters, arguments)                                               \
    WRAPPER(ssize_t, name, parameters)                                                             \
    {                                                                                              \
        return proceeds(#name, kinds, fd, &size) ? real_##name arguments : -1;                     \
    }

TRANSFER(read, unless_internal(fd, READS), (int fd, void *data, size_t size), (fd, data, size))
TRANSFER(write, unless_internal(fd, WRITES), (int fd, const void *data, size_t size),
         (fd, data, size))
TRANSFER(pwrite, WRITES, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at))
TRANSFER(recv, READS | ONLY_ONCE, (int fd, void *data, size_t size, int flags),
         (fd, data, size, flags))
TRANSFER(send, READS | ONLY_ONCE, (int fd, const void *data, size_t size, int flags),
         (fd, data, size, flags))
TRANSFER(sendfile, WRITES, (int fd, int from, off_t *at, size_t size), (fd, from, at, size))
TRANSFER(splice, READS, (int from, off_t *at, int fd, off_t *to, size_t size, unsigned flags),
         (from, at, fd, to, size, flags))
TRANSFER(copy_file_range, WRITES,
         (int from, off_t *at, int fd, off_t *to, size_t size, unsigned flags),
         (from, at, fd, to, size, flags))

WRAPPER(ssize_t, pread, (int fd, void *data, size_t size, off_t at))
{
    ssize_t moved = proceeds("pread", READS, fd, &size) ? real_pread(fd, data, size, at) : -1;
    maybe_flip(fd, data, moved);
    return moved;
}

/* The server's reads of what is in the page cache. */
WRAPPER(ssize_t, preadv2, (int fd, const struct iovec *parts, int count, off_t at, int flags))
{
    struct iovec first = *parts;
    if (!proceeds("preadv2", READS, fd, &first.iov_len))
        return -1;
    ssize_t moved = real_preadv2(fd, count == 1 ? &first : parts, count, at, flags);
    maybe_flip(fd, first.iov_base, MIN(moved, (ssize_t)first.iov_len));
    return moved;
}

/* A ring's transfers make no call of their own, so they are struck as they complete. */
WRAPPER(void, io_complete, (struct io_queue * queue, struct io_op *op, ssize_t result))
{
    if (queue->backend == &io_uring_backend && result > 0) {
        size_t size = result;
        bool moved = proceeds("ring", op->write ? WRITES : READS, op->fd, &size);
        result = moved ? (ssize_t)size : -errno;
        /* What was not reported as read must not be relied on. */
        if (!op->write) {
            uint8_t *data = (uint8_t *)op->data + op->done;
            memset(data + MAX(result, 0), '?', op->size - op->done - MAX(result, 0));
            maybe_flip(op->fd, data, result);
        }
    }
    real_io_complete(queue, op, result);
}

FALLIBLE(int, io_uring_queue_init, MAY(MEMORY) | MAY(EMFILE), -errno,
         (unsigned entries, struct io_uring *ring, unsigned flags), (entries, ring, flags))
FALLIBLE(int, io_uring_queue_init_params, MAY(MEMORY) | MAY(EMFILE), -errno,
         (unsigned entries, struct io_uring *ring, struct io_uring_params *options),
         (entries, ring, options))
FALLIBLE(int, io_uring_register_buffers, MAY(MEMORY), -errno,
         (struct io_uring * ring, const struct iovec *buffers, unsigned count),
         (ring, buffers, count))
FALLIBLE(int, io_uring_submit_and_wait, MAY(EINTR) | MAY(EAGAIN), -errno,
         (struct io_uring * ring, unsigned count), (ring, count))
FALLIBLE(int, poll, MAY(EINTR), -1, (struct pollfd * fds, nfds_t count, int timeout_ms),
         (fds, count, timeout_ms))
FALLIBLE(int, epoll_wait, MAY(EINTR), -1,
         (int fd, struct epoll_event *events, int count, int timeout_ms),
         (fd, events, count, timeout_ms))

/* ---- Names and descriptors ---- */

static unsigned opening(int flags)
{
    if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
        return MAY(EMFILE) | CHANGES;
    return MAY(EMFILE) | LOOKS;
}

FALLIBLE(int, open, opening(flags), -1, (const char *path, int flags, mode_t mode),
         (path, flags, mode))
FALLIBLE(int, openat, opening(flags), -1, (int dir, const char *path, int flags, mode_t mode),
         (dir, path, flags, mode))
FALLIBLE(int, mkostemp, opening(O_CREAT), -1, (char *path, int flags), (path, flags))
FALLIBLE(int, dup, MAY(EMFILE), -1, (int fd), (fd))
FALLIBLE(int, pipe2, MAY(EMFILE), -1, (int ends[2], int flags), (ends, flags))
FALLIBLE(int, posix_spawn, MAY(MEMORY), errno,
         (pid_t * id, const char *path, const posix_spawn_file_actions_t *actions,
          const posix_spawnattr_t *attributes, char *const *words, char *const *environment),
         (id, path, actions, attributes, words, environment))
FALLIBLE(int, socket, MAY(EMFILE), -1, (int domain, int type, int protocol),
         (domain, type, protocol))
FALLIBLE(int, accept4, MAY(EMFILE) | MAY(EINTR) | MAY(EAGAIN), -1,
         (int fd, void *address, socklen_t *size, int flags), (fd, address, size, flags))
FALLIBLE(int, epoll_create1, MAY(EMFILE), -1, (int flags), (flags))
FALLIBLE(int, eventfd, MAY(EMFILE), -1, (unsigned count, int flags), (count, flags))
FALLIBLE(int, signalfd, MAY(EMFILE), -1, (int fd, const void *signals, int flags),
         (fd, signals, flags))

/* openat2() has no function of its own. */
WRAPPER(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    if (number == SYS_openat2 && fault_strikes("openat2", opening(O_RDONLY)))
        return -1;
    return real_syscall(number, a, b, c, d, e, f);
}

FALLIBLE(int, stat, LOOKS, -1, (const char *path, struct stat *about), (path, about))
FALLIBLE(int, lstat, LOOKS, -1, (const char *path, struct stat *about), (path, about))
FALLIBLE(int, fstat, LOOKS, -1, (int fd, struct stat *about), (fd, about))
FALLIBLE(int, fstatat, LOOKS, -1, (int dir, const char *path, struct stat *about, int flags),
         (dir, path, about, flags))
FALLIBLE(struct dirent *, readdir, LOOKS, NULL, (DIR * dir), (dir))
FALLIBLE(ssize_t, getdents64, LOOKS, -1, (int fd, void *room, size_t size), (fd, room, size))
FALLIBLE(ssize_t, readlinkat, LOOKS, -1, (int dir, const char *path, char *room, size_t size),
         (dir, path, room, size))
FALLIBLE(int, unlink, LOOKS, -1, (const char *path), (path))
FALLIBLE(int, rmdir, LOOKS, -1, (const char *path), (path))
FALLIBLE(int, unlinkat, LOOKS, -1, (int dir, const char *path, int flags), (dir, path, flags))

FALLIBLE(int, mkdir, CHANGES, -1, (const char *path, mode_t mode), (path, mode))
FALLIBLE(int, mkdirat, CHANGES, -1, (int dir, const char *path, mode_t mode), (dir, path, mode))
FALLIBLE(int, linkat, CHANGES, -1,
         (int from_dir, const char *from, int dir, const char *path, int flags),
         (from_dir, from, dir, path, flags))
FALLIBLE(int, renameat, CHANGES, -1, (int from_dir, const char *from, int dir, const char *path),
         (from_dir, from, dir, path))
FALLIBLE(int, renameat2, CHANGES, -1,
         (int from_dir, const char *from, int dir, const char *path, unsigned flags),
         (from_dir, from, dir, path, flags))
FALLIBLE(int, fchmod, MAY(EIO), -1, (int fd, mode_t mode), (fd, mode))
FALLIBLE(int, ftruncate, MAY(EIO) | ONLY_ONCE, -1, (int fd, off_t size), (fd, size))
FALLIBLE(int, fallocate, CHANGES | MAY(EINTR), -1, (int fd, int mode, off_t at, off_t size),
         (fd, mode, at, size))

/* No power is lost here, and real syncs would take most of a sweep's time. */
#define SYNC(name)                                                                                 \
    WRAPPER(int, name, (int fd))                                                                   \
    {                                                                                              \
        (void)fd;                                                                                  \
        return fault_strikes(#name, CHANGES) ? -1 : 0;                                             \
    }

SYNC(fsync)
SYNC(fdatasync)
SYNC(syncfs)

/* As on NFS, where this is how a failed write is told. The descriptor is gone either way. */
WRAPPER(int, close, (int fd))
{
    bool written = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY;
    int result = real_close(fd);
    return written && fault_strikes("close", CHANGES) ? -1 : result;
}
