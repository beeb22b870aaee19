/*
 * Directories are read one at a time, breadth first. The paths of their files are then sorted like
 * any records: in memory if they fit, and else through runs and a merge.
 */
#include "source/directory_files.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "dataset/manifest.h"
#include "merge/merge.h"

struct listing {
    struct job *job;
    operand_visit_fn *visit;
    void *context;
    struct operand_list directories;
    size_t file_count;
    struct record_buffer paths;
    struct runs runs;
    struct worker worker; /* opened for the first run */
};

/* A dataset that is unfinished or damaged must be refused as one, and not read as files. */
static bool marks_dataset(const char *name)
{
    const char *dot = strrchr(name, '.');
    return strcmp(name, MANIFEST_NAME) == 0 ||
           strncmp(name, PRIVATE_PREFIX, strlen(PRIVATE_PREFIX)) == 0 ||
           (dot && strcmp(dot, map_file_suffix(MAP_CHECKSUMS)) == 0);
}

static size_t listing_bytes(const struct listing *listing)
{
    return MIN(listing->job->work_bytes / 2, CACHED_BATCH_BYTES);
}

static faro_status add_run(struct listing *listing)
{
    struct records paths = record_buffer_records(&listing->paths);
    if (!listing->runs.count)
        TRY(worker_open(listing->job, &listing->worker));
    TRY(runs_add(&listing->runs, &listing->worker, &paths,
                 (struct position){0, listing->file_count}));
    record_buffer_clear(&listing->paths);
    return FARO_OK;
}

static faro_status add_file(struct listing *listing, const char *path)
{
    struct record_buffer *paths = &listing->paths;
    struct bytes text = {(const uint8_t *)path, strlen(path) + 1};
    TRY(operand_check_room(listing->file_count++));
    if (record_buffer_bytes(paths, KEY_SORT_BYTES) >= listing_bytes(listing))
        TRY(add_run(listing));
    TRY(record_buffer_append(paths, text, text));
    /* With '/' as the least byte, a directory's files sort where its own name would. */
    for (size_t at = paths->key_bytes - text.size; at < paths->key_bytes; at++)
        if (paths->keys.data[at] == '/')
            paths->keys.data[at] = 0;
    return FARO_OK;
}

/*
 * A lasting error is left for whoever opens the file, so that errors come in name order. A passing
 * one is reported now, since it may be gone by then.
 */
static faro_status add_unreadable(struct listing *listing, const char *path)
{
    if (errno == ENOMEM)
        return fail_memory();
    return errno == ENOENT || errno == EACCES || errno == ELOOP
               ? add_file(listing, path)
               : fail_errno("cannot read %s", path);
}

static faro_status add_entry(struct listing *listing, const char *parent,
                             const struct dirent *entry)
{
    const char *slash = parent[strlen(parent) - 1] == '/' ? "" : "/";
    char *path;
    if (asprintf(&path, "%s%s%s", parent, slash, entry->d_name) < 0)
        return fail_memory();
    struct stat about = {.st_mode = S_IFREG};
    faro_status status;
    if (entry->d_type != DT_REG && stat(path, &about) != 0)
        status = add_unreadable(listing, path);
    else if (S_ISDIR(about.st_mode))
        status = operand_list_add(&listing->directories, &(struct operand_origin){path, .fd = -1});
    else
        status = add_file(listing, path);
    free(path);
    return status;
}

static faro_status next_entry(const struct listing *listing, const char *path, DIR *dir,
                              const struct dirent **entry)
{
    errno = 0;
    *entry = readdir(dir);
    return !*entry && errno ? fail_errno("cannot read %s", path) : job_check(listing->job);
}

static faro_status add_entries(struct listing *listing, const char *path, DIR *dir)
{
    const struct dirent *entry;
    do {
        TRY(next_entry(listing, path, dir, &entry));
        if (entry && marks_dataset(entry->d_name))
            return add_file(listing, path);
    } while (entry);
    for (rewinddir(dir);;) {
        TRY(next_entry(listing, path, dir, &entry));
        if (!entry)
            return FARO_OK;
        if (*entry->d_name != '_' && *entry->d_name != '.')
            TRY(add_entry(listing, path, entry));
    }
}

static faro_status read_directory(void *listing, const struct operand_origin *origin)
{
    DIR *dir = opendir(origin->name);
    if (!dir)
        return add_unreadable(listing, origin->name);
    faro_status status = add_entries(listing, origin->name, dir);
    closedir(dir);
    return status;
}

static faro_status visit_paths(const struct listing *listing, const struct selection *sorted)
{
    for (size_t i = 0; i < sorted->count; i++) {
        const char *path = (const char *)selection_value(sorted, i).data;
        TRY(listing->visit(listing->context, &(struct operand_origin){path, .fd = -1}));
    }
    return FARO_OK;
}

static faro_status visit_slice(void *listing, struct worker *unused, const struct slice *slice)
{
    (void)unused;
    return visit_paths(listing, &slice->records);
}

static faro_status visit_in_order(struct listing *listing)
{
    if (listing->runs.count) {
        TRY(add_run(listing));
        record_buffer_free(&listing->paths);
        TRY(worker_release_memory(&listing->worker));
        return merge_alone(&listing->runs, &listing->worker, listing_bytes(listing), visit_slice,
                           listing);
    }
    struct records paths = record_buffer_records(&listing->paths);
    struct region space = {0};
    TRY(region_reserve(&space, listing->job->budget, (size_t)paths.count * KEY_SORT_BYTES));
    uint64_t *entries = key_sort(&listing->runs.order, &paths, false, space.data);
    faro_status status = visit_paths(listing, &(struct selection){&paths, entries, paths.count});
    region_free(&space);
    return status;
}

faro_status directory_each_file(struct job *job, const char *path, operand_visit_fn *visit,
                                void *context)
{
    struct listing listing = {job,
                              visit,
                              context,
                              .directories.items.job = job,
                              .paths.budget = job->budget,
                              .runs.job = job};
    faro_status status = read_directory(&listing, &(struct operand_origin){path, .fd = -1})
                             ?: operand_list_each(&listing.directories, read_directory, &listing);
    if (!status && !listing.file_count)
        status = fail(FARO_E_ARGUMENT,
                      "%s is not a dataset, and holds no data files; names that start with '_' or "
                      "'.' are passed over, unless they are given themselves",
                      path);
    status = status ?: visit_in_order(&listing);
    worker_close(&listing.worker);
    runs_free(&listing.runs);
    record_buffer_free(&listing.paths);
    operand_list_free(&listing.directories);
    return status;
}
