/*
 * Confinement. Every file that a client causes to be read or deleted is reached from a root's
 * descriptor, by a path that has no ".." and along which no symbolic link is followed.
 */
#ifndef SERVE_FETCH_ROOTS_H
#define SERVE_FETCH_ROOTS_H

#include <sys/stat.h>

#include "serve/blocking_pool.h"

/* Memory or descriptors ran out. The file may be fine, so the client should retry. */
#define OUT_OF_RESOURCES FARO_E_MEMORY

struct root {
    int fd;
    char *given, *real; /* both absolute and normalized; a client may use either */
    struct blocking_pool pool;
};

struct roots {
    struct root *items;
    size_t count;
};

/* A directory beneath a root. */
struct served_dir {
    struct root *root;
    char *path; /* owned; relative, and empty or ending with a slash */
};

/* Close `roots` even after a failure. */
faro_status roots_open(struct roots *roots, const char *const *paths, size_t count,
                       struct budget *budget);
void roots_close(struct roots *roots);

/* Touches no disk. `base` is the root that a relative path starts from; NULL refuses one. */
faro_status roots_locate(const struct roots *roots, struct bytes path, const struct root *base,
                         struct served_dir *dir);

static inline bool root_may_block(const struct root *root, const struct server_thread *thread)
{
    return !thread || thread->may_block || thread->pool == &root->pool;
}

/* Opens a regular file to read. `name` is ours, not a client's. `thread` may be NULL. */
faro_status served_dir_open_file(const struct served_dir *dir, const char *name,
                                 struct server_thread *thread, int *fd, struct stat *about);
/* Waits for the disk, and fails with -1 and errno. O_CREAT also makes the parent, but not `dir`. */
int served_dir_open(const struct served_dir *dir, const char *name, int flags);
/* These wait too, and return an errno value or 0. */
int served_dir_probe(const struct served_dir *dir);
int served_dir_unlink(const struct served_dir *dir, const char *name);

struct served_path {
    char text[MESSAGE_BYTES / 2];
};

/* The whole path, for messages, with no control bytes. */
struct served_path served_path(const struct served_dir *dir, const char *name);

/* Whether two stat() results show the same file, neither changed nor renamed. */
bool file_unchanged(const struct stat *before, const struct stat *now);

#endif
