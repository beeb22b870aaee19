#include "serve/fetch/roots.h"

#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "io/directory.h"
#include "serve/transport/wire.h"

/* Leaves room for a file's name after a directory's. */
#define DIR_BYTES_MAX (PATH_MAX - 2 * NAME_MAX)
/* O_NONBLOCK, so that opening a FIFO that has a file's name does not block. */
#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* Appends the components of `path` to `normalized`, which ends with a slash before and after. */
static faro_status append_components(char normalized[PATH_MAX], struct bytes path)
{
    size_t used = strlen(normalized);
    if (used + path.size >= DIR_BYTES_MAX)
        return fail(FARO_E_LIMIT, "%s is too long for a directory", quoted_text(path).text);
    for (size_t at = 0, end; at < path.size; at = end + 1) {
        const uint8_t *slash = memchr(path.data + at, '/', path.size - at);
        end = slash ? (size_t)(slash - path.data) : path.size;
        struct bytes part = {path.data + at, end - at};
        if (bytes_equal(part, bytes_of_string("..")) || memchr(part.data, 0, part.size))
            return fail(FARO_E_ARGUMENT, "%s is refused: a path may have no '..' and no NUL",
                        quoted_text(path).text);
        if (part.size && !bytes_equal(part, bytes_of_string(".")))
            used += sprintf(normalized + used, "%.*s/", (int)part.size, (const char *)part.data);
    }
    return FARO_OK;
}

static faro_status open_root(struct root *root, const char *path, struct budget *budget)
{
    char resolved[PATH_MAX], real[PATH_MAX] = "/", given[PATH_MAX] = "/";
    root->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root->fd < 0 || !realpath(path, resolved))
        return fail_errno("cannot open the root %s", path);
    TRY(append_components(real, bytes_of_string(resolved)));
    bool usable = path[0] == '/' && append_components(given, bytes_of_string(path)) == FARO_OK;
    root->real = strdup(real);
    root->given = strdup(usable ? given : real);
    if (!root->real || !root->given)
        return fail_memory();
    return blocking_pool_open(&root->pool, budget, BLOCKING_THREADS_MAX);
}

faro_status roots_open(struct roots *roots, const char *const *paths, size_t count,
                       struct budget *budget)
{
    *roots = (struct roots){.items = calloc(count, sizeof *roots->items)};
    if (!roots->items)
        return fail_memory();
    for (size_t i = 0; i < count; i++)
        TRY(open_root(&roots->items[roots->count++], paths[i], budget));
    return FARO_OK;
}

void roots_close(struct roots *roots)
{
    for (size_t i = 0; i < roots->count; i++) {
        struct root *root = &roots->items[i];
        blocking_pool_close(&root->pool);
        if (root->fd >= 0)
            close(root->fd);
        free(root->given);
        free(root->real);
    }
    free(roots->items);
}

static size_t prefix_size(const char *path, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncmp(path, prefix, size) == 0 ? size : 0;
}

faro_status roots_locate(const struct roots *roots, struct bytes path, const struct root *base,
                         struct served_dir *dir)
{
    bool absolute = path.size && path.data[0] == '/';
    if (!absolute && !base)
        return fail(FARO_E_ARGUMENT, "%s is not an absolute path", quoted_text(path).text);
    char normalized[PATH_MAX];
    snprintf(normalized, sizeof normalized, "%s", absolute ? "/" : base->real);
    TRY(append_components(normalized, path));

    /* Of nested roots, choose the innermost, since it may be another disk. */
    size_t longest = 0;
    for (size_t i = 0; i < roots->count; i++) {
        struct root *root = &roots->items[i];
        size_t size =
            MAX(prefix_size(normalized, root->given), prefix_size(normalized, root->real));
        if (size > longest) {
            longest = size;
            dir->root = root;
        }
    }
    if (!longest)
        return fail(FARO_E_ARGUMENT, "%s is not beneath a {root} of the server",
                    quoted_text(path).text);
    dir->path = strdup(normalized + longest);
    return dir->path ? FARO_OK : fail_memory();
}

struct served_path served_path(const struct served_dir *dir, const char *name)
{
    struct served_path out;
    text_print(out.text, sizeof out.text, "%s%s%s", dir->root->given, dir->path, name);
    for (char *at = out.text; *at; at++)
        if ((uint8_t)*at < ' ')
            *at = '?';
    return out;
}

/* Succeeds only if the kernel knows the whole path without asking a disk. */
static int open_cached(int root_fd, const char *path)
{
    struct open_how how = {.flags = READ_FLAGS,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_CACHED};
    return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
}

faro_status served_dir_open_file(const struct served_dir *dir, const char *name,
                                 struct server_thread *thread, int *fd, struct stat *about)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", dir->path, name) >= (int)sizeof path)
        return fail_system(ENAMETOOLONG, "cannot open %s", served_path(dir, name).text);
    *fd = open_cached(dir->root->fd, path);
    if (*fd < 0 && !root_may_block(dir->root, thread))
        return defer_to_pool(thread, &dir->root->pool);
    if (*fd < 0)
        *fd = directory_open(dir->root->fd, path, READ_FLAGS);
    if (*fd < 0) {
        int error = errno;
        faro_status status = fail_system(error, "cannot open %s", served_path(dir, name).text);
        return error == EMFILE || error == ENFILE ? OUT_OF_RESOURCES : status;
    }
    if (fstat(*fd, about) == 0 && S_ISREG(about->st_mode))
        return FARO_OK;
    close(*fd);
    return fail(FARO_E_IO, "%s is not a regular file", served_path(dir, name).text);
}

static int open_beneath(int root_fd, const char *path, int flags)
{
    struct open_how how = {.flags = flags | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    return fd >= 0 || errno == ENOENT ? fd : directory_open(root_fd, path, flags);
}

int served_dir_open(const struct served_dir *dir, const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", dir->path, flags & O_CREAT ? "." : name);
    if (!(flags & O_CREAT))
        return open_beneath(dir->root->fd, path, flags);
    /* `dir` itself is not made again once the cluster manager has removed it. */
    int dir_fd = open_beneath(dir->root->fd, path, O_PATH | O_DIRECTORY);
    if (dir_fd < 0)
        return -1;
    int fd = directory_open(dir_fd, name, flags), error = errno;
    close(dir_fd);
    errno = error;
    return fd;
}

int served_dir_probe(const struct served_dir *dir)
{
    char path[PATH_MAX];
    struct stat about;
    snprintf(path, sizeof path, "%s.", dir->path);
    return directory_stat(dir->root->fd, path, &about) == 0 ? 0 : errno;
}

int served_dir_unlink(const struct served_dir *dir, const char *name)
{
    /* directory_unlink() would remove an empty parent too, which Spark expects to stay. */
    char path[PATH_MAX];
    const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;
    snprintf(path, sizeof path, "%s%.*s.", dir->path, (int)(last - name), name);
    int parent = directory_open(dir->root->fd, path, O_PATH | O_DIRECTORY);
    if (parent < 0)
        return errno;
    int error = unlinkat(parent, last, 0) == 0 ? 0 : errno;
    close(parent);
    return error;
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool file_unchanged(const struct stat *before, const struct stat *now)
{
    return same_file(before, now) && now->st_nlink && before->st_nlink == now->st_nlink &&
           before->st_size == now->st_size && same_time(before->st_ctim, now->st_ctim);
}
