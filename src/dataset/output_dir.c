#include "dataset/output_dir.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/file.h"
#include "io/lock.h"

faro_status output_dir_open(struct output_dir *dir, struct budget *budget, const char *path,
                            bool create)
{
    *dir = (struct output_dir){budget, strdup(path), .fd = -1, .staging_fd = -1, .lock_fd = -1};
    if (!dir->path)
        return fail_memory();
    if (create && directory_make(dir->path, &dir->created) != 0)
        return fail_errno("cannot create the directory %s", path);
    dir->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir->fd < 0 && errno == ENOTDIR)
        return fail(FARO_E_ARGUMENT, "%s is not a directory; name a new or empty one", path);
    if (dir->fd < 0 || fstat(dir->fd, &dir->about) != 0)
        return fail_errno("cannot open the directory %s", path);
    dir->real_path = realpath(path, NULL);
    return dir->real_path ? FARO_OK : fail_errno("cannot resolve %s", path);
}

void output_dir_undo_create(struct output_dir *dir)
{
    char path[PATH_MAX];
    lock_drop(dir->fd, &dir->lock_fd);
    if (!dir->created)
        return;
    /* If opening failed, there is only the path as given, and its last levels may be missing. */
    snprintf(path, sizeof path, "%s", dir->real_path ?: dir->path);
    for (unsigned left = dir->created; left;) {
        if (rmdir(path) == 0)
            left--;
        else if (errno != ENOENT || dir->real_path)
            return;
        char *slash = strrchr(path, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}

void output_dir_close(struct output_dir *dir)
{
    lock_drop(dir->fd, &dir->lock_fd);
    if (dir->staging_fd >= 0)
        close(dir->staging_fd);
    if (dir->fd >= 0)
        close(dir->fd);
    free(dir->path);
    free(dir->real_path);
}

static struct short_text claim_name(const struct claim *claim)
{
    return claim->published ? (struct short_text){MANIFEST_NAME}
                            : manifest_claim_name(claim->id, claim->dir);
}

static bool parse_claim_name(const char *name, struct claim *claim)
{
    int number_at = 0;
    *claim = (struct claim){0};
    if (sscanf(name, PRIVATE_PREFIX "%32[0-9a-f]-%n", claim->id, &number_at) != 1 || !number_at)
        return false;
    claim->dir = strtoul(name + number_at, NULL, 10);
    return strcmp(name, claim_name(claim).text) == 0;
}

static struct claim *find_claim(struct output_dir *dir, const char *id)
{
    for (unsigned i = 0; i < dir->claim_count; i++)
        if (strcmp(dir->claims[i].id, id) == 0)
            return &dir->claims[i];
    return NULL;
}

faro_status output_dir_read_claim(const struct output_dir *dir, const struct claim *claim,
                                  struct manifest *manifest)
{
    *manifest = (struct manifest){.budget = dir->budget};
    faro_status status = manifest_read(manifest, dir->fd, claim_name(claim).text);
    if (status == FARO_OK)
        return FARO_OK;
    return fail(status, "%s is not empty, and faro cannot tell what in it is its own: %s",
                dir->path, message_get());
}

static faro_status note_claim(void *context, int dir_fd, const char *name, bool is_dir)
{
    struct output_dir *dir = context;
    struct claim claim;
    if (is_dir || !parse_claim_name(name, &claim))
        return FARO_OK;
    /* A second name for the manifest is what a kill within output_dir_publish() leaves. */
    if (find_claim(dir, claim.id) && unlinkat(dir_fd, name, 0) == 0)
        return FARO_OK;
    if (dir->claim_count == CLAIMS_MAX - 1)
        return fail(FARO_E_ARGUMENT,
                    "%s holds parts of many datasets; name a new or empty directory", dir->path);
    dir->claims[dir->claim_count++] = claim;
    return FARO_OK;
}

faro_status output_dir_lock(struct output_dir *dir)
{
    /* Where the file system has no locks, we go on without. A swap may have moved the directory. */
    struct stat now = {0};
    dir->lock_fd = lock_take(dir->fd);
    bool taken = dir->lock_fd < 0 && errno == EWOULDBLOCK;
    if (dir->lock_fd < 0 && !taken && errno != ENOLCK)
        return fail_errno("cannot write %s/" LOCK_NAME, dir->path);
    if (!taken && stat(dir->real_path, &now) != 0 && errno != ENOENT)
        return fail_errno("cannot open the directory %s", dir->path);
    if (taken || !same_file(&now, &dir->about)) {
        dir->created = 0;
        return fail(FARO_E_ARGUMENT,
                    "another job is writing to %s; wait for it, or name another directory",
                    dir->path);
    }
    if (directory_stat(dir->fd, MANIFEST_NAME, &now) == 0) {
        struct manifest manifest;
        dir->claims[0].published = true;
        TRY(output_dir_read_claim(dir, &dir->claims[0], &manifest));
        memcpy(dir->claims[dir->claim_count++].id, manifest.id, sizeof manifest.id);
        manifest_free(&manifest);
    } else if (errno != ENOENT) {
        return fail_errno("cannot read %s/" MANIFEST_NAME, dir->path);
    }
    return directory_list(dir->fd, ".", note_claim, dir);
}

faro_status output_dir_stage(struct output_dir *dir)
{
    TRY_AT(directory_remove_tree(dir->fd, STAGING_NAME), "%s", dir->path);
    if (mkdirat(dir->fd, STAGING_NAME, 0777) == 0)
        dir->staging_fd = directory_open(dir->fd, STAGING_NAME, O_RDONLY | O_DIRECTORY);
    if (dir->staging_fd >= 0)
        return FARO_OK;
    faro_status status = fail_errno("cannot write in %s", dir->path);
    unlinkat(dir->fd, STAGING_NAME, AT_REMOVEDIR);
    return status;
}

/* A hidden sibling of the directory. False if its path would be too long. */
static bool swap_path(const struct output_dir *dir, char path[static PATH_MAX])
{
    const char *name = strrchr(dir->real_path, '/') + 1;
    return snprintf(path, PATH_MAX, "%.*s" PRIVATE_PREFIX "swap-%s", (int)(name - dir->real_path),
                    dir->real_path, name) < PATH_MAX;
}

faro_status output_dir_unstage(struct output_dir *dir)
{
    if (dir->staging_fd < 0)
        return FARO_OK;
    char aside[PATH_MAX];
    if (dir->staging_is_aside && swap_path(dir, aside)) {
        directory_remove_tree(dir->staging_fd, "."); /* empties it, and fails to remove "." */
        rmdir(aside);
    }
    close(dir->staging_fd);
    dir->staging_fd = -1;
    return directory_remove_tree(dir->fd, STAGING_NAME);
}

/* A split's own manifest comes before its files, as it must be removed before them. */
static bool next_split_file(const struct manifest *manifest, size_t *at, struct file_name *name)
{
    size_t index = *at / 2;
    if (index == manifest->member_count)
        return false;
    bool is_manifest = *at % 2 == 0 && manifest_begins_partition(manifest, index);
    *name = is_manifest ? manifest_split_name(manifest, index)
                        : manifest_file_name(manifest, index, MAP_DATA);
    *at = 2 * index + (is_manifest ? 1 : 2);
    return true;
}

/* Steps through the files that `manifest` has in its directory `number`. *at starts at 0. */
static bool next_file(const struct manifest *manifest, unsigned number, size_t *at,
                      struct file_name *name)
{
    if (manifest->schema.partitioning.partitioner == PARTITIONER_SPLIT)
        return next_split_file(manifest, at, name);
    for (unsigned files = manifest_member_files(manifest); *at / files < manifest->member_count;) {
        size_t index = (*at)++;
        if (manifest_member(manifest, index / files)->dir == number) {
            *name = manifest_file_name(manifest, index / files, index % files);
            return true;
        }
    }
    return false;
}

/* The claimed files, and a walk of the directory that looks up each entry among them. */
struct entry_survey {
    const struct output_dir *dir;
    struct record_buffer claimed;
    struct records names;
    struct region order;
    char path[PATH_MAX + NAME_MAX + 2];
    size_t path_size;
};

static faro_status add_claimed(struct entry_survey *survey, const struct claim *claim)
{
    struct manifest manifest;
    TRY(output_dir_read_claim(survey->dir, claim, &manifest));
    struct file_name name;
    faro_status status = FARO_OK;
    for (size_t at = 0; !status && next_file(&manifest, claim->dir, &at, &name);)
        status =
            record_buffer_append(&survey->claimed, (struct bytes){0}, bytes_of_string(name.text));
    manifest_free(&manifest);
    return status;
}

static int compare_names(const void *a, const void *b, void *names)
{
    return bytes_compare(records_value(names, *(const uint32_t *)a),
                         records_value(names, *(const uint32_t *)b));
}

/* A directory, whose path ends with a slash, is claimed if any name begins with its path. */
static bool is_claimed(const struct entry_survey *survey, bool is_dir)
{
    struct bytes path = {(const uint8_t *)survey->path, survey->path_size};
    for (size_t low = 0, high = survey->names.count; low < high;) {
        size_t middle = (low + high) / 2;
        struct bytes name = records_value(&survey->names, ((uint32_t *)survey->order.data)[middle]);
        if (is_dir)
            name.size = MIN(name.size, path.size);
        int sign = bytes_compare(name, path);
        if (!sign)
            return true;
        if (sign < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

static faro_status check_entry(void *context, int dir_fd, const char *name, bool is_dir)
{
    struct entry_survey *survey = context;
    struct claim claim;
    size_t parent_size = survey->path_size;
    if (!parent_size && (is_dir ? !strcmp(name, STAGING_NAME) || !strcmp(name, KEPT_NAME) ||
                                      !strcmp(name, "lost+found")
                                : !strcmp(name, MANIFEST_NAME) || !strcmp(name, LOCK_NAME) ||
                                      parse_claim_name(name, &claim)))
        return FARO_OK;
    survey->path_size += sprintf(survey->path + parent_size, "%s%s", name, is_dir ? "/" : "");
    struct stat about;
    bool special = !is_dir && directory_stat(dir_fd, name, &about) == 0 && !S_ISREG(about.st_mode);
    if (special || !is_claimed(survey, is_dir))
        return fail(FARO_E_ARGUMENT,
                    "%s is not empty: it holds %s, which is not part of a dataset; name a new or "
                    "empty directory",
                    survey->dir->path,
                    quoted_text((struct bytes){(uint8_t *)survey->path, survey->path_size}).text);
    if (is_dir)
        TRY(directory_list(dir_fd, name, check_entry, survey));
    survey->path_size = parent_size;
    return FARO_OK;
}

static faro_status run_survey(struct entry_survey *survey)
{
    const struct output_dir *dir = survey->dir;
    for (unsigned i = 0; i < dir->claim_count; i++)
        TRY(add_claimed(survey, &dir->claims[i]));
    if (survey->claimed.count) {
        survey->names = record_buffer_records(&survey->claimed);
        TRY(region_reserve(&survey->order, dir->budget, survey->names.count * sizeof(uint32_t)));
        uint32_t *order = (uint32_t *)survey->order.data;
        for (uint32_t i = 0; i < survey->names.count; i++)
            order[i] = i;
        qsort_r(order, survey->names.count, sizeof *order, compare_names, &survey->names);
    }
    return directory_list(dir->fd, ".", check_entry, survey);
}

faro_status output_dir_check_contents(const struct output_dir *dir)
{
    struct entry_survey survey = {dir, .claimed.budget = dir->budget};
    faro_status status = run_survey(&survey);
    record_buffer_free(&survey.claimed);
    region_free(&survey.order);
    return status;
}

faro_status output_dir_claim(struct output_dir *dir, const char *id, unsigned number)
{
    struct claim claim = {.dir = number};
    memcpy(claim.id, id, sizeof claim.id);
    if (renameat(dir->staging_fd, MANIFEST_NAME, dir->fd, claim_name(&claim).text) != 0)
        return fail_errno("cannot write in %s", dir->path);
    dir->claims[dir->claim_count++] = claim;
    return FARO_OK;
}

static faro_status set_published(struct output_dir *dir, struct claim *claim, bool published)
{
    struct claim next = *claim;
    next.published = published;
    if (renameat(dir->fd, claim_name(claim).text, dir->fd, claim_name(&next).text) != 0)
        return fail_errno("cannot write %s/" MANIFEST_NAME, dir->path);
    *claim = next;
    return FARO_OK;
}

faro_status output_dir_publish(struct output_dir *dir, const char *id)
{
    struct claim *old = NULL;
    for (unsigned i = 0; i < dir->claim_count; i++)
        if (dir->claims[i].published)
            old = &dir->claims[i];
    /* Only a file system without hard links goes for a moment without a manifest. */
    if (old && linkat(dir->fd, MANIFEST_NAME, dir->fd, manifest_claim_name(old->id, 0).text, 0))
        TRY(set_published(dir, old, false));
    faro_status status = set_published(dir, find_claim(dir, id), true);
    if (!old)
        return status;
    if (status == FARO_OK)
        old->published = false;
    else if (old->published)
        unlinkat(dir->fd, manifest_claim_name(old->id, 0).text, 0);
    else
        set_published(dir, old, true);
    return status;
}

faro_status output_dir_unpublish(struct output_dir *dir, const char *id)
{
    struct claim *claim = find_claim(dir, id);
    return claim && claim->published ? set_published(dir, claim, false) : FARO_OK;
}

faro_status output_dir_purge_listed(struct output_dir *dir, const char *id,
                                    const struct manifest *manifest)
{
    struct claim *claim = find_claim(dir, id);
    if (!claim)
        return FARO_OK;
    TRY(output_dir_unpublish(dir, id));
    struct file_name name;
    for (size_t at = 0; next_file(manifest, claim->dir, &at, &name);)
        if (directory_unlink(dir->fd, name.text) != 0)
            return fail_errno("cannot remove %s/%s", dir->path, name.text);
    if (unlinkat(dir->fd, claim_name(claim).text, 0) != 0)
        return fail_errno("cannot remove %s/%s", dir->path, claim_name(claim).text);
    *claim = dir->claims[--dir->claim_count];
    return FARO_OK;
}

faro_status output_dir_purge(struct output_dir *dir, const char *id)
{
    const struct claim *claim = find_claim(dir, id);
    if (!claim)
        return FARO_OK;
    struct manifest manifest;
    TRY(output_dir_read_claim(dir, claim, &manifest));
    faro_status status = output_dir_purge_listed(dir, id, &manifest);
    manifest_free(&manifest);
    return status;
}

/* The claim is linked last, so its presence proves a whole copy. Returns an errno value. */
static int link_claimed(const struct output_dir *dir, const struct claim *claim,
                        const struct manifest *manifest, int kept_fd)
{
    struct file_name name;
    for (size_t at = 0; next_file(manifest, claim->dir, &at, &name);)
        if (directory_link(dir->fd, name.text, kept_fd) != 0)
            return errno;
    return directory_link(dir->fd, claim_name(claim).text, kept_fd) == 0 ? 0 : errno;
}

static faro_status keep_claim(const struct output_dir *dir, const struct claim *claim, int kept_fd)
{
    struct manifest manifest;
    TRY(output_dir_read_claim(dir, claim, &manifest));
    int error = link_claimed(dir, claim, &manifest, kept_fd);
    manifest_free(&manifest);
    if (!error || error == ENOENT || error == EEXIST || error == EPERM || error == EOPNOTSUPP ||
        error == ENOSYS)
        return FARO_OK;
    return fail_system(error, "cannot write in %s", dir->path);
}

faro_status output_dir_keep(const struct output_dir *dir)
{
    /* With no claim, what a killed run has kept is still the dataset. */
    if (!dir->claim_count)
        return FARO_OK;
    TRY(output_dir_drop_kept(dir));
    int fd = mkdirat(dir->fd, KEPT_NAME, 0777) == 0
                 ? directory_open(dir->fd, KEPT_NAME, O_PATH | O_DIRECTORY)
                 : -1;
    if (fd < 0)
        return fail_errno("cannot write in %s", dir->path);
    faro_status status = FARO_OK;
    for (unsigned i = 0; i < dir->claim_count && status == FARO_OK; i++)
        status = keep_claim(dir, &dir->claims[i], fd);
    close(fd);
    return status;
}

faro_status output_dir_open_kept(const struct output_dir *dir, struct output_dir *kept)
{
    char path[PATH_MAX + sizeof KEPT_NAME];
    struct stat about;
    *kept = (struct output_dir){.fd = -1, .staging_fd = -1, .lock_fd = -1};
    if (directory_stat(dir->fd, KEPT_NAME, &about) != 0 || !S_ISDIR(about.st_mode))
        return FARO_OK;
    snprintf(path, sizeof path, "%s/" KEPT_NAME, dir->real_path);
    TRY(output_dir_open(kept, dir->budget, path, false));
    return output_dir_lock(kept);
}

faro_status output_dir_drop_kept(const struct output_dir *dir)
{
    /* The manifest first, so that what is left is never taken for a dataset. */
    directory_unlink(dir->fd, KEPT_NAME "/" MANIFEST_NAME);
    faro_status status = directory_remove_tree(dir->fd, KEPT_NAME);
    return status == FARO_OK ? FARO_OK : fail_at(status, "%s", dir->path);
}

bool output_dir_swap(struct output_dir *dir)
{
    char aside[PATH_MAX];
    struct stat working;
    if (!swap_path(dir, aside) || (stat(".", &working) == 0 && same_file(&working, &dir->about)))
        return false;
    if (fchown(dir->staging_fd, dir->about.st_uid, dir->about.st_gid) != 0 ||
        !file_copy_acl(dir->real_path, dir->staging_fd) ||
        fchmod(dir->staging_fd, dir->about.st_mode & 07777) != 0)
        return false;
    /* NFS has no exchange, so the new directory needs no lock file. */
    flock(dir->staging_fd, LOCK_EX | LOCK_NB);
    if (renameat2(dir->fd, STAGING_NAME, AT_FDCWD, aside, RENAME_NOREPLACE) != 0)
        return false;
    if (renameat2(AT_FDCWD, aside, AT_FDCWD, dir->real_path, RENAME_EXCHANGE) != 0) {
        dir->staging_is_aside = renameat(AT_FDCWD, aside, dir->fd, STAGING_NAME) != 0;
        return false;
    }
    lock_drop(dir->fd, &dir->lock_fd);
    close(dir->fd);
    dir->fd = dir->staging_fd;
    dir->staging_fd = -1;
    dir->claim_count = 0;
    return true;
}

void output_dir_clear_swapped(const struct output_dir *dir)
{
    char path[PATH_MAX];
    struct stat about;
    if (!swap_path(dir, path) || lstat(path, &about) != 0 || !S_ISDIR(about.st_mode))
        return;
    struct output_dir aside;
    faro_status status = output_dir_open(&aside, dir->budget, path, false);
    status = status ?: output_dir_lock(&aside) ?: output_dir_drop_kept(&aside);
    while (status == FARO_OK && aside.claim_count)
        status = output_dir_purge(&aside, aside.claims[0].id);
    lock_drop(aside.fd, &aside.lock_fd);
    rmdir(path);
    output_dir_close(&aside);
}
