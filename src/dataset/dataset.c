#include "dataset/dataset.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/directory.h"

/* Moves *fd to the kept copy of a dataset, if that holds `claim`. */
static bool enter_kept(int *fd, const char *claim)
{
    struct stat about;
    int kept = directory_open(*fd, KEPT_NAME, O_PATH | O_DIRECTORY);
    if (kept < 0)
        return false;
    bool found = directory_stat(kept, claim, &about) == 0;
    close(found ? *fd : kept);
    *fd = found ? kept : *fd;
    return found;
}

static faro_status open_first_dir(struct dataset *dataset)
{
    const char *path = dataset->dir_paths[0];
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOTDIR)
        return fail(FARO_E_ARGUMENT, "%s is not a dataset: it is not a directory", path);
    if (fd < 0)
        return fail_errno("cannot open %s", path);
    dataset->dir_fds[0] = fd;

    struct stat about;
    dataset->in_kept[0] = directory_stat(fd, MANIFEST_NAME, &about) != 0 && errno == ENOENT;
    if (dataset->in_kept[0] && !enter_kept(&dataset->dir_fds[0], MANIFEST_NAME))
        return fail(FARO_E_ARGUMENT,
                    "%s is not a dataset: it has no " MANIFEST_NAME
                    "; name the first {output} directory of a job that has finished",
                    path);
    TRY_AT(manifest_read(&dataset->manifest, dataset->dir_fds[0], MANIFEST_NAME), "%s", path);
    return FARO_OK;
}

static int open_if_claimed(struct dataset *dataset, unsigned dir, const char *path)
{
    struct stat about;
    struct short_text claim = manifest_claim_name(dataset->manifest.id, dir);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    dataset->in_kept[dir] = fd >= 0 && dataset->in_kept[0] && enter_kept(&fd, claim.text);
    if (fd < 0 || dataset->in_kept[dir] || !directory_stat(fd, claim.text, &about))
        return fd;
    close(fd);
    errno = ENOENT;
    return -1;
}

/* Looks where the directory was written, then beside the first one, in case both were moved. */
static faro_status open_further_dir(struct dataset *dataset, unsigned dir)
{
    const char *recorded = manifest_dir(&dataset->manifest, dir), *path = recorded;
    char beside[PATH_MAX];
    int fd = open_if_claimed(dataset, dir, path);
    if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
        return fail_errno("cannot open %s", path);
    if (fd < 0) {
        snprintf(beside, sizeof beside, "%s/..%s", dataset->dir_paths[0], strrchr(recorded, '/'));
        fd = open_if_claimed(dataset, dir, path = beside);
    }
    if (fd < 0)
        return fail(FARO_E_CORRUPT,
                    "%s: part of the dataset should be in %s, which is gone or holds something "
                    "else; is its disk mounted?",
                    dataset->dir_paths[0], recorded);
    dataset->dir_fds[dir] = fd;
    dataset->dir_paths[dataset->dir_count++] = strdup(path);
    return dataset->dir_paths[dir] ? FARO_OK : fail_memory();
}

static faro_status refuse_missing(const struct dataset *dataset, size_t index, enum map_file file)
{
    const struct manifest *manifest = &dataset->manifest;
    return fail(FARO_E_CORRUPT, "%s/%s is missing from its dataset%s",
                dataset->dir_paths[manifest_member(manifest, index)->dir],
                manifest_file_name(manifest, index, file).text,
                manifest->schema.layout == LAYOUT_MAPS
                    ? ""
                    : "; put it back, or name the remaining files in place of their directory");
}

static faro_status check_file(const struct dataset *dataset, size_t index, enum map_file file)
{
    const struct member *member = manifest_member(&dataset->manifest, index);
    struct file_name name = manifest_file_name(&dataset->manifest, index, file);
    const char *dir = dataset->dir_paths[member->dir];
    uint64_t expected = map_file_bytes(file, dataset->partitions, member->bytes);
    struct stat about;
    if (directory_stat(dataset->dir_fds[member->dir], name.text, &about) != 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? refuse_missing(dataset, index, file)
                   : fail_errno("cannot open %s/%s", dir, name.text);
    if (!S_ISREG(about.st_mode))
        return fail(FARO_E_CORRUPT, "%s/%s is not a regular file", dir, name.text);
    if ((uint64_t)about.st_size != expected)
        return fail(FARO_E_CORRUPT,
                    "%s/%s is damaged: it has %" PRIu64 " bytes, but was written with %" PRIu64,
                    dir, name.text, (uint64_t)about.st_size, expected);
    return FARO_OK;
}

static void count_parts(struct dataset *dataset)
{
    const struct manifest *manifest = &dataset->manifest;
    dataset->partitions = manifest->schema.partitioning.count;
    dataset->maps = manifest->schema.layout == LAYOUT_MAPS ? manifest->member_count : 1;
}

static bool holds_shards(const struct schema *schema)
{
    enum partitioner partitioner = schema->partitioning.partitioner;
    return schema->layout == LAYOUT_FILES &&
           (partitioner == PARTITIONER_CUSTOM || partitioner == PARTITIONER_SPLIT);
}

/* Tells shards that were moved away from those of a replaced dataset, whose manifest goes first. */
static bool is_still_published(const struct dataset *dataset)
{
    struct manifest now = {.budget = dataset->manifest.budget};
    bool same = manifest_read(&now, dataset->dir_fds[0], MANIFEST_NAME) == FARO_OK &&
                strcmp(now.id, dataset->manifest.id) == 0;
    manifest_free(&now);
    return same;
}

static faro_status check_shard(struct dataset *dataset, uint32_t index)
{
    struct manifest *manifest = &dataset->manifest;
    const struct member *member = manifest_member(manifest, index);
    struct stat about;
    if (directory_stat(dataset->dir_fds[member->dir], manifest_member_name(manifest, index),
                       &about) == 0 ||
        errno != ENOENT)
        return check_file(dataset, index, MAP_DATA);
    if (!dataset->missing_count++)
        dataset->first_missing = index;
    dataset->missing_records += member->records;
    manifest_set_missing(manifest, index);
    return FARO_OK;
}

static faro_status check_shards(struct dataset *dataset)
{
    for (uint32_t i = 0; i < dataset->manifest.member_count; i++)
        TRY(check_shard(dataset, i));
    if (dataset->missing_count &&
        (dataset->missing_count == dataset->manifest.member_count || !is_still_published(dataset)))
        return refuse_missing(dataset, dataset->first_missing, MAP_DATA);
    return FARO_OK;
}

static faro_status open_local(struct dataset *dataset, const char *path, bool takes_remaining)
{
    const struct manifest *manifest = &dataset->manifest;
    dataset->dir_fds[dataset->dir_count++] = -1;
    if (!(dataset->path = dataset->dir_paths[0] = strdup(path)))
        return fail_memory();
    TRY(open_first_dir(dataset));
    count_parts(dataset);
    for (unsigned dir = 1; dir < manifest->dirs.count; dir++)
        TRY(open_further_dir(dataset, dir));
    if (takes_remaining && holds_shards(&manifest->schema))
        return check_shards(dataset);
    for (size_t i = 0; i < manifest->member_count; i++)
        for (unsigned file = 0; file < manifest_member_files(manifest); file++)
            TRY(check_file(dataset, i, file));
    return FARO_OK;
}

static faro_status add_remote_dir(struct dataset *dataset, const char *host, const char *path)
{
    if (asprintf(&dataset->dir_paths[dataset->dir_count], "%s:%s", host, path) < 0)
        return fail_memory();
    dataset->dir_fds[dataset->dir_count++] = -1;
    return FARO_OK;
}

static faro_status read_remote(struct dataset *dataset, const char *host, const char *path,
                               FILE *manifest)
{
    TRY(add_remote_dir(dataset, host, path));
    dataset->path = dataset->dir_paths[0];
    TRY_AT(manifest_read_stream(&dataset->manifest, manifest, MANIFEST_NAME), "%s", dataset->path);
    count_parts(dataset);
    for (unsigned dir = 1; dir < dataset->manifest.dirs.count; dir++)
        TRY(add_remote_dir(dataset, host, manifest_dir(&dataset->manifest, dir)));
    return FARO_OK;
}

static faro_status create(struct faro_engine *engine, struct dataset **dataset)
{
    if (!(*dataset = malloc(sizeof **dataset)))
        return fail_memory();
    **dataset = (struct dataset){engine, .manifest.budget = &engine->budget};
    return FARO_OK;
}

static faro_status hand_over(struct dataset *dataset, faro_status status, struct dataset **opened)
{
    if (status == FARO_OK)
        *opened = dataset;
    else
        dataset_close(dataset);
    return status;
}

faro_status dataset_open_remote(struct faro_engine *engine, const char *host, const char *path,
                                FILE *manifest, struct remote_files *files, struct dataset **opened)
{
    struct dataset *dataset;
    TRY(create(engine, &dataset));
    dataset->remote = files;
    return hand_over(dataset, read_remote(dataset, host, path, manifest), opened);
}

faro_status dataset_open(struct faro_engine *engine, const char *path, struct dataset **opened)
{
    struct dataset *dataset;
    TRY(create(engine, &dataset));
    return hand_over(dataset, open_local(dataset, path, false), opened);
}

faro_status dataset_open_remaining(struct faro_engine *engine, const char *path,
                                   struct dataset **opened)
{
    struct dataset *dataset;
    TRY(create(engine, &dataset));
    return hand_over(dataset, open_local(dataset, path, true), opened);
}

faro_status dataset_warn_of_missing(const struct dataset *dataset, const struct job *job)
{
    const struct manifest *manifest = &dataset->manifest;
    if (!dataset->missing_count)
        return FARO_OK;
    if (!job->warn)
        return refuse_missing(dataset, dataset->first_missing, MAP_DATA);
    job_warn(job,
             "%s lacks %u of its %u shards, such as %s, and so %" PRIu64 " of its %" PRIu64
             " records; only the rest is read. Move them back to read it all",
             dataset->path, dataset->missing_count, manifest->member_count,
             manifest_member_name(manifest, dataset->first_missing), dataset->missing_records,
             dataset->missing_records + manifest->records);
    return FARO_OK;
}

faro_status dataset_check_present(const struct dataset *dataset, faro_range range)
{
    const struct manifest *manifest = &dataset->manifest;
    uint32_t end = manifest_first_member(manifest, range.partition_end);
    for (uint32_t i = manifest_first_member(manifest, range.partition_begin); i < end; i++)
        if (manifest_member(manifest, i)->is_missing)
            return refuse_missing(dataset, i, MAP_DATA);
    return FARO_OK;
}

void dataset_close(struct dataset *dataset)
{
    if (!dataset)
        return;
    for (unsigned dir = 0; dir < dataset->dir_count; dir++) {
        if (dataset->dir_fds[dir] >= 0)
            close(dataset->dir_fds[dir]);
        free(dataset->dir_paths[dir]);
    }
    manifest_free(&dataset->manifest);
    free(dataset);
}

static faro_status check_span(const struct dataset *dataset, const char *noun, uint32_t begin,
                              uint32_t end, uint32_t count)
{
    if (begin > end)
        return fail(FARO_E_ARGUMENT, "a range of %ss ends before it begins", noun);
    if (end > count && !count)
        return fail(FARO_E_ARGUMENT, "%s has no %ss", dataset->path, noun);
    if (end > count)
        return fail(FARO_E_ARGUMENT, "%s has no %s %u: its %ss are 0-%u", dataset->path, noun,
                    end - 1, noun, count - 1);
    return FARO_OK;
}

faro_status dataset_check_range(const struct dataset *dataset, faro_range range)
{
    TRY(check_span(dataset, "partition", range.partition_begin, range.partition_end,
                   dataset->partitions));
    return check_span(dataset, "map", range.map_begin, range.map_end, dataset->maps);
}
