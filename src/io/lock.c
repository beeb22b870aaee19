#include "io/lock.h"

#include <sys/file.h>
#include <unistd.h>

#include "io/directory.h"

/* Returns an errno value. */
static int lock_file(int dir_fd, int fd)
{
    struct stat held, named;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? EWOULDBLOCK : ENOLCK;
    /* The last holder may have removed the file since we opened it. */
    if (fstat(fd, &held) != 0 || directory_stat(dir_fd, LOCK_NAME, &named) != 0)
        return errno == ENOENT || errno == ESTALE ? EWOULDBLOCK : errno;
    return same_file(&held, &named) ? 0 : EWOULDBLOCK;
}

int lock_take(int dir_fd)
{
    if (flock(dir_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return -1;
    /* NFS gives an exclusive lock only to a writer. */
    int fd = directory_open(dir_fd, LOCK_NAME, O_RDWR | O_CREAT);
    if (fd < 0)
        return -1;
    int error = lock_file(dir_fd, fd);
    if (!error)
        return fd;
    if (error == EWOULDBLOCK)
        close(fd);
    else
        lock_drop(dir_fd, &fd);
    errno = error;
    return -1;
}

void lock_drop(int dir_fd, int *lock_fd)
{
    if (*lock_fd < 0)
        return;
    /* In this order, so that nobody locks a file that is about to go. */
    unlinkat(dir_fd, LOCK_NAME, 0);
    close(*lock_fd);
    *lock_fd = -1;
}
