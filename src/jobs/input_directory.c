#include "jobs/input_directory.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "shuffle/manifest.h"

/* A dataset that is unfinished or damaged must be refused as one, and not read as files. */
static bool marks_dataset(const char *name)
{
    const char *dot = strrchr(name, '.');
    return strcmp(name, MANIFEST_NAME) == 0 ||
           strncmp(name, PRIVATE_PREFIX, strlen(PRIVATE_PREFIX)) == 0 ||
           (dot && strcmp(dot, map_file_suffix(MAP_CHECKSUMS)) == 0);
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static faro_status add_path(const char *path, struct arena *paths)
{
    return arena_append(paths, (struct bytes){0},
                        (struct bytes){(const uint8_t *)path, strlen(path) + 1});
}

// NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth.
static faro_status expand(const char *path, struct arena *paths);

static faro_status expand_entries(const char *path, struct dirent **entries, int count,
                                  struct arena *paths)
{
    for (int i = 0; i < count; i++)
        if (marks_dataset(entries[i]->d_name))
            return add_path(path, paths);
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *inner;
        if (*name == '_' || *name == '.')
            continue;
        if (asprintf(&inner, "%s%s%s", path, slash, name) < 0)
            return fail_memory();
        faro_status status = expand(inner, paths);
        free(inner);
        TRY(status);
    }
    return FARO_OK;
}

/* What cannot be looked at is added all the same, for whoever opens it to report. */
static faro_status expand(const char *path, struct arena *paths)
{
    struct stat about;
    if (strcmp(path, "-") == 0 || stat(path, &about) != 0 || !S_ISDIR(about.st_mode))
        return add_path(path, paths);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, by_name);
    if (count < 0)
        return errno == ENOMEM ? fail_memory() : add_path(path, paths);
    faro_status status = expand_entries(path, entries, count, paths);
    while (count)
        free(entries[--count]);
    free(entries);
    return status;
}
// NOLINTEND(misc-no-recursion)

faro_status directory_expand(const char *path, struct arena *paths)
{
    uint32_t before = paths->count;
    TRY(expand(path, paths));
    if (paths->count == before)
        return fail(FARO_E_ARGUMENT,
                    "%s is not a dataset, and holds no data files; names that start with '_' or "
                    "'.' are passed over, unless they are given themselves",
                    path);
    return FARO_OK;
}
