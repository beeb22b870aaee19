#include "io/directory.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* Closes what open_parent() returned, and passes on `result` with its errno. */
static int close_parent(int dir_fd, int parent, int result)
{
    int error = errno;
    if (parent != dir_fd)
        close(parent);
    errno = error;
    return result;
}

/* Opens the directory that holds the last component, and moves *path to that component. */
static int open_parent(int dir_fd, const char **path, bool create)
{
    int parent = dir_fd;
    for (const char *slash; parent != -1 && (slash = strchr(*path, '/')); *path = slash + 1) {
        char name[NAME_MAX + 2]; /* so that a name cut to fit is still too long for the kernel */
        snprintf(name, sizeof name, "%.*s", (int)(slash - *path), *path);
        if (create && mkdirat(parent, name, 0777) != 0 && errno != EEXIST)
            return close_parent(dir_fd, parent, -1);
        int child = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        parent = close_parent(dir_fd, parent, child);
    }
    return parent;
}

int directory_open(int dir_fd, const char *path, int flags)
{
    int parent = open_parent(dir_fd, &path, flags & O_CREAT);
    if (parent == -1)
        return -1;
    return close_parent(dir_fd, parent, openat(parent, path, flags | O_NOFOLLOW | O_CLOEXEC, 0666));
}

int directory_stat(int dir_fd, const char *path, struct stat *about)
{
    int parent = open_parent(dir_fd, &path, false);
    if (parent == -1)
        return -1;
    return close_parent(dir_fd, parent, fstatat(parent, path, about, AT_SYMLINK_NOFOLLOW));
}

int directory_link(int dir_fd, const char *path, int to_fd)
{
    const char *name = path;
    int from = open_parent(dir_fd, &name, false);
    if (from == -1)
        return -1;
    int to = open_parent(to_fd, &path, true);
    int result = to == -1 ? -1 : close_parent(to_fd, to, linkat(from, name, to, name, 0));
    return close_parent(dir_fd, from, result);
}

int directory_unlink(int dir_fd, const char *path)
{
    char rest[PATH_MAX];
    snprintf(rest, sizeof rest, "%s", path);
    for (int flags = 0;; flags = AT_REMOVEDIR) {
        const char *name = rest;
        int parent = open_parent(dir_fd, &name, false);
        int result =
            parent == -1 ? -1 : close_parent(dir_fd, parent, unlinkat(parent, name, flags));
        if (result != 0 && errno != ENOENT)
            return flags ? 0 : -1;
        char *slash = strrchr(rest, '/');
        if (!slash)
            return 0;
        *slash = '\0';
    }
}

static bool is_directory(int dir_fd, const struct dirent64 *entry)
{
    struct stat about;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return directory_stat(dir_fd, entry->d_name, &about) == 0 && S_ISDIR(about.st_mode);
}

/* Not readdir(), which allocates: a job that has run out of memory must still tidy up. */
static faro_status visit_entries(int fd, const char *path, directory_entry_fn *visit, void *context)
{
    struct dirent64 entries[4];
    for (ssize_t size; (size = getdents64(fd, entries, sizeof entries));) {
        if (size < 0)
            return fail_errno("cannot list %s", path);
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)((const char *)entries + at);
            at += entry->d_reclen;
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                TRY(visit(context, fd, entry->d_name, is_directory(fd, entry)));
        }
    }
    return FARO_OK;
}

faro_status directory_list(int dir_fd, const char *path, directory_entry_fn *visit, void *context)
{
    int fd = directory_open(dir_fd, path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return fail_errno("cannot list %s", path);
    faro_status status = visit_entries(fd, path, visit, context);
    close(fd);
    return status;
}

static faro_status remove_entry(void *context, int dir_fd, const char *name, bool is_dir)
{
    if (is_dir)
        TRY(directory_list(dir_fd, name, remove_entry, context));
    if (unlinkat(dir_fd, name, is_dir ? AT_REMOVEDIR : 0) != 0)
        return fail_errno("cannot remove %s", name);
    return FARO_OK;
}

faro_status directory_remove_tree(int dir_fd, const char *name)
{
    struct stat about;
    if (directory_stat(dir_fd, name, &about) != 0)
        return errno == ENOENT ? FARO_OK : fail_errno("cannot remove %s", name);
    return remove_entry(NULL, dir_fd, name, true);
}

bool file_device(int fd, dev_t *device)
{
    struct stat about;
    if (fstat(fd, &about) != 0)
        return false;
    *device = S_ISBLK(about.st_mode) ? about.st_rdev : about.st_dev;
    return S_ISREG(about.st_mode) || S_ISDIR(about.st_mode) || S_ISBLK(about.st_mode);
}

int directory_make(char *path, unsigned *created)
{
    int result = mkdir(path, 0777);
    char *slash = strrchr(path, '/');
    if (result != 0 && errno == ENOENT && slash && slash != path) {
        *slash = '\0';
        result = directory_make(path, created);
        *slash = '/';
        if (result != 0)
            return result;
        result = mkdir(path, 0777);
    }
    *created += result == 0;
    return result == 0 || errno == EEXIST ? 0 : -1;
}
