#include "serve/roots.h"

#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "io/directory.h"
#include "serve/wire.h"

/* Leaves room for a file's name after a directory's. */
#define DIR_BYTES_MAX (PATH_MAX - 2 * NAME_MAX)
/* A FIFO in a file's place must not make us wait. */
#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* Appends the components of `path` to `tidy`, which ends with a slash and will again. */
static faro_status append_components(char tidy[PATH_MAX], struct bytes path)
{
    size_t used = strlen(tidy);
    if (used + path.size >= DIR_BYTES_MAX)
        return fail(FARO_E_LIMIT, "%s is too long for a directory", quoted_text(path).text);
    for (size_t at = 0, end; at < path.size; at = end + 1) {
        const uint8_t *slash = memchr(path.data + at, '/', path.size - at);
        end = slash ? (size_t)(slash - path.data) : path.size;
        struct bytes part = {path.data + at, end - at};
        if (bytes_equal(part, wire_text("..")) || memchr(part.data, 0, part.size))
            return fail(FARO_E_ARGUMENT, "%s is refused: a path may have no '..' and no NUL",
                        quoted_text(path).text);
        if (part.size && !bytes_equal(part, wire_text(".")))
            used += sprintf(tidy + used, "%.*s/", (int)part.size, (const char *)part.data);
    }
    return FARO_OK;
}

static faro_status open_root(struct root *root, const char *path, struct budget *budget)
{
    char resolved[PATH_MAX], real[PATH_MAX] = "/", given[PATH_MAX] = "/";
    root->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root->fd < 0 || !realpath(path, resolved))
        return fail_errno("cannot open the root %s", path);
    TRY(append_components(real, wire_text(resolved)));
    bool usable = path[0] == '/' && append_components(given, wire_text(path)) == FARO_OK;
    root->real = strdup(real);
    root->given = strdup(usable ? given : real);
    if (!root->real || !root->given)
        return fail_memory();
    return lane_open(&root->lane, budget, LANE_THREADS_MAX);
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
        lane_close(&root->lane);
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
                         struct place *place)
{
    bool absolute = path.size && path.data[0] == '/';
    if (!absolute && !base)
        return fail(FARO_E_ARGUMENT, "%s is not an absolute path", quoted_text(path).text);
    char tidy[PATH_MAX];
    snprintf(tidy, sizeof tidy, "%s", absolute ? "/" : base->real);
    TRY(append_components(tidy, path));

    /* Of nested roots the innermost has it, since that may be another disk. */
    size_t longest = 0;
    for (size_t i = 0; i < roots->count; i++) {
        struct root *root = &roots->items[i];
        size_t size = MAX(prefix_size(tidy, root->given), prefix_size(tidy, root->real));
        if (size > longest) {
            longest = size;
            place->root = root;
        }
    }
    if (!longest)
        return fail(FARO_E_ARGUMENT, "%s is not beneath a --root of the server",
                    quoted_text(path).text);
    place->path = strdup(tidy + longest);
    return place->path ? FARO_OK : fail_memory();
}

struct place_text place_text(const struct place *place, const char *name)
{
    struct place_text out;
    text_print(out.text, sizeof out.text, "%s%s%s", place->root->given, place->path, name);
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

faro_status place_open(const struct place *place, const char *name, struct runner *runner, int *fd,
                       struct stat *about)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", place->path, name) >= (int)sizeof path)
        return fail_system(ENAMETOOLONG, "cannot open %s", place_text(place, name).text);
    *fd = open_cached(place->root->fd, path);
    if (*fd < 0 && !root_may_wait(place->root, runner))
        return runner_defer(runner, &place->root->lane);
    if (*fd < 0)
        *fd = directory_open(place->root->fd, path, READ_FLAGS);
    if (*fd < 0) {
        int error = errno;
        faro_status status = fail_system(error, "cannot open %s", place_text(place, name).text);
        return error == EMFILE || error == ENFILE ? SHORTAGE : status;
    }
    if (fstat(*fd, about) == 0 && S_ISREG(about->st_mode))
        return FARO_OK;
    close(*fd);
    return fail(FARO_E_IO, "%s is not a regular file", place_text(place, name).text);
}

int place_probe(const struct place *place)
{
    char path[PATH_MAX];
    struct stat about;
    snprintf(path, sizeof path, "%s.", place->path);
    return directory_stat(place->root->fd, path, &about) == 0 ? 0 : errno;
}

int place_unlink(const struct place *place, const char *name)
{
    /* Not directory_unlink(): Spark counts on the directories that it has made. */
    char path[PATH_MAX];
    const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;
    snprintf(path, sizeof path, "%s%.*s.", place->path, (int)(last - name), name);
    int parent = directory_open(place->root->fd, path, O_PATH | O_DIRECTORY);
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
