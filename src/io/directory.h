/*
 * Files beneath an open directory. No call follows a symbolic link, so a relative path without
 * ".." cannot lead out of it. Like system calls, those that return int fail with -1 and errno.
 */
#ifndef IO_DIRECTORY_H
#define IO_DIRECTORY_H

#include <fcntl.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/status.h"

/* With O_CREAT, makes the missing parents too. */
int directory_open(int dir_fd, const char *path, int flags);
int directory_stat(int dir_fd, const char *path, struct stat *about);
/* Gives a file the same path beneath `to_fd` too, making the missing parents. */
int directory_link(int dir_fd, const char *path, int to_fd);
/* Unlinks a file if it is there, then each parent that is left empty. */
int directory_unlink(int dir_fd, const char *path);
/* Removes the subdirectory `name`, if it is there, with all that it holds. */
faro_status directory_remove_tree(int dir_fd, const char *name);

/* May remove its entry. A failure ends the listing. */
typedef faro_status directory_entry_fn(void *context, int dir_fd, const char *name, bool is_dir);
/* Visits the entries of the subdirectory `path`, which may be ".". */
faro_status directory_list(int dir_fd, const char *path, directory_entry_fn *visit, void *context);

static inline bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The device that holds a file or directory. False for a pipe, a socket or a terminal. */
bool file_device(int fd, dev_t *device);

/* Like `mkdir -p`. Adds the directories that it makes to *created. */
int directory_make(char *path, unsigned *created);

#endif
