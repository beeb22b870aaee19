/*
 * A file that appears whole or not at all. It is written without a name, then takes the place of
 * whatever had the name, so it may replace a file that is still being read.
 *
 * The old file's mode, ACL and owner are kept, and symbolic links are followed. A FIFO, a device or
 * /dev/stdout is written in place; a regular file that is a mount point is refused. Where the file
 * system has no nameless files, a hidden one stands in, and if a kill leaves that behind, the next
 * run removes it.
 *
 *     open, write to `fd`, [ commit ], close
 */
#ifndef IO_ATOMIC_H
#define IO_ATOMIC_H

#include <limits.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/status.h"

/* Optional. Called with a finished file just before it gets its name; a failure prevents that. */
struct publish_hook {
    faro_status (*call)(void *context, const struct stat *file);
    void *context;
};

struct atomic_file {
    int fd;
    bool in_place; /* write at FILE_CURSOR; otherwise `fd` is a new, empty, regular file */

    /* Private. */
    const char *path; /* NULL unless open */
    int dir_fd;
    bool replaces;
    struct stat old;
    char name[NAME_MAX + 1];
    char hidden_name[NAME_MAX + 1]; /* empty while the file has none */
};

/* `path` stays the caller's until atomic_close(). Opening a FIFO waits for its reader. */
faro_status atomic_open(struct atomic_file *file, const char *path);
/* The same, as on a file system without O_TMPFILE. */
faro_status atomic_open_hidden(struct atomic_file *file, const char *path);

/* Publishes the file. With `sync`, its bytes and its name survive a loss of power. */
faro_status atomic_commit(struct atomic_file *file, bool sync);
/* Discards the file unless it was committed. Takes a zeroed one, or one that failed to open. */
void atomic_close(struct atomic_file *file);

/* Removes the hidden file, if there is one, for a process that is ending. Safe in a handler. */
void atomic_abandon(void);

#endif
