/*
 * Parts are written in a hidden staging directory inside each target. How they are published
 * depends on who will read them. Map outputs are read only through the manifest, and their names
 * hold a generation, so they move in beside the old ones and the manifest's rename is the commit.
 * Plain files are read by any program, so the whole directory is swapped. Where that cannot be
 * done, the old dataset first moves to a hidden directory, and the manifest comes last.
 */
#include "dataset/dataset_builder.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataset/output_dir.h"
#include "dataset/placement.h"
#include "dataset/split_manifests.h"

#define ABANDON_TRIES 8

struct dataset_builder {
    const struct faro_engine *engine;
    struct budget *budget;
    struct dataset_target target;
    struct output_dir *dirs;
    unsigned dir_count; /* opened so far */
    struct manifest manifest;
    struct manifest old; /* the directories of the dataset that is being replaced, and its id */
    bool published;
    bool interruptible;
    bool kept_is_redundant; /* the old dataset has a kept copy, but has not moved yet */

    pthread_mutex_t mutex;
    struct placement placement;
    struct manifest staged;  /* the parts as they came, under their staging names */
    struct region positions; /* a struct part_position for each */
    _Atomic uint64_t tickets;
};

struct part_position {
    struct position position;
    uint32_t staged;
    bool continues;
};

/* The mutex is held while the builder's directories are made, published or tidied. */
static struct {
    pthread_mutex_t mutex;
    struct dataset_builder *builder;
    _Atomic bool interrupted;
} process = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void block_interrupts(const struct dataset_builder *builder)
{
    if (!builder->interruptible)
        return;
    pthread_mutex_lock(&process.mutex);
    if (!process.interrupted)
        return;
    pthread_mutex_unlock(&process.mutex);
    for (;;)
        pause();
}

static void allow_interrupts(struct dataset_builder *builder, bool stays_open)
{
    if (!builder->interruptible)
        return;
    process.builder = stays_open ? builder : NULL;
    pthread_mutex_unlock(&process.mutex);
}

void dataset_builder_interrupt(void)
{
    process.interrupted = true;
}

void dataset_builder_abandon(void)
{
    pthread_mutex_lock(&process.mutex);
    const struct dataset_builder *builder = process.builder;
    for (unsigned i = builder ? builder->dir_count : 0; i-- > 0;) {
        struct output_dir *dir = &builder->dirs[i];
        /* A worker may be in the middle of making one last file. */
        for (unsigned tries = 0; tries < ABANDON_TRIES && dir->staging_fd >= 0; tries++)
            if (directory_remove_tree(dir->fd, STAGING_NAME) == FARO_OK)
                break;
        output_dir_undo_create(dir);
    }
    pthread_mutex_unlock(&process.mutex);
}

static bool is_target(const struct dataset_builder *builder, const char *path)
{
    struct stat about;
    for (unsigned i = 0; i < builder->dir_count; i++)
        if (strcmp(path, manifest_dir(&builder->manifest, i)) == 0 ||
            (stat(path, &about) == 0 && same_file(&about, &builder->dirs[i].about)))
            return true;
    return false;
}

static faro_status open_dirs(struct dataset_builder *builder)
{
    for (unsigned i = 0; i < builder->target.dir_count; i++) {
        const char *path = builder->target.dirs[i];
        if (is_target(builder, path))
            return fail(FARO_E_ARGUMENT, "the output directory %s is named twice", path);
        struct output_dir *dir = &builder->dirs[builder->dir_count++];
        TRY(output_dir_open(dir, builder->budget, path, true));
        TRY(output_dir_lock(dir));
        TRY(manifest_add_dir(&builder->manifest, dir->real_path));
    }
    return FARO_OK;
}

/*
 * Removes a dataset: its manifest first, and the first directory's files last. After a kill, that
 * directory's claim shows the next job that the other directories' files may be removed.
 */
static faro_status purge_everywhere(struct dataset_builder *builder, struct claim claim)
{
    for (unsigned i = 0; i < builder->dir_count; i++)
        TRY(output_dir_unpublish(&builder->dirs[i], claim.id));
    for (unsigned i = builder->dir_count; i-- > 0;)
        TRY(output_dir_purge(&builder->dirs[i], claim.id));
    return FARO_OK;
}

/* Removes killed jobs' datasets: those that have a claim as directory 0, but no manifest. */
static faro_status clear_leftovers(struct dataset_builder *builder, struct output_dir *dir)
{
    output_dir_clear_swapped(dir);
    for (unsigned i = dir->claim_count; i-- > 0;)
        if (dir->claims[i].dir == 0 && !dir->claims[i].published)
            TRY(purge_everywhere(builder, dir->claims[i]));
    return FARO_OK;
}

static bool is_published(const struct manifest *claimed)
{
    struct manifest found = {.budget = claimed->budget};
    int fd = open(manifest_dir(claimed, 0), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool published = (manifest_read(&found, fd, MANIFEST_NAME) == FARO_OK ||
                      manifest_read(&found, fd, KEPT_NAME "/" MANIFEST_NAME) == FARO_OK) &&
                     strcmp(found.id, claimed->id) == 0;
    manifest_free(&found);
    close(fd);
    return published;
}

static faro_status check_replaceable(struct dataset_builder *builder, const struct output_dir *dir,
                                     const struct claim *claim, const struct manifest *claimed)
{
    const char *home = manifest_dir(claimed, 0);
    if (claim->dir != 0 && !is_target(builder, home) && is_published(claimed))
        return fail(FARO_E_ARGUMENT,
                    "%s holds part of the dataset %s; name a new or empty directory", dir->path,
                    home);
    if (!builder->target.force)
        return fail(FARO_E_ARGUMENT, "%s already holds %s; use {force} to replace it", dir->path,
                    claim->published ? "a dataset" : "part of a dataset");
    builder->manifest.generation = MAX(builder->manifest.generation, claimed->generation + 1);

    /* If this is only a copy of a first directory, the original's other directories must stay. */
    if (!claim->published || dir != builder->dirs || strcmp(home, dir->real_path) != 0)
        return FARO_OK;
    memcpy(builder->old.id, claimed->id, sizeof claimed->id);
    for (size_t i = 1; i < claimed->dirs.count; i++)
        if (!is_target(builder, manifest_dir(claimed, i)))
            TRY(manifest_add_dir(&builder->old, manifest_dir(claimed, i)));
    return FARO_OK;
}

/* `holder` is `dir`, or its KEPT_NAME subdirectory. */
static faro_status check_claims(struct dataset_builder *builder, const struct output_dir *dir,
                                const struct output_dir *holder)
{
    for (unsigned i = 0; i < holder->claim_count; i++) {
        struct manifest claimed;
        TRY(output_dir_read_claim(holder, &holder->claims[i], &claimed));
        faro_status status = check_replaceable(builder, dir, &holder->claims[i], &claimed);
        manifest_free(&claimed);
        TRY(status);
    }
    return FARO_OK;
}

static faro_status check_dir(struct dataset_builder *builder, const struct output_dir *dir)
{
    struct output_dir kept;
    faro_status status = output_dir_open_kept(dir, &kept) ?: check_claims(builder, dir, &kept);
    output_dir_close(&kept);
    return status ?: check_claims(builder, dir, dir);
}

static faro_status prepare(struct dataset_builder *builder)
{
    TRY(manifest_draw_id(&builder->manifest));
    builder->manifest.generation = 1;

    builder->dirs = calloc(builder->target.dir_count, sizeof *builder->dirs);
    if (!builder->dirs)
        return fail_memory();
    TRY(open_dirs(builder));
    /* First, so that a stray claim deletes nothing in a directory that is somebody else's. */
    for (unsigned i = 0; i < builder->dir_count; i++)
        TRY(output_dir_check_contents(&builder->dirs[i]));
    for (unsigned i = 0; i < builder->dir_count; i++)
        TRY(clear_leftovers(builder, &builder->dirs[i]));
    for (unsigned i = 0; i < builder->dir_count; i++)
        TRY(check_dir(builder, &builder->dirs[i]));
    for (unsigned i = 0; i < builder->dir_count; i++)
        TRY(output_dir_stage(&builder->dirs[i]));
    return FARO_OK;
}

faro_status dataset_builder_open(struct faro_engine *engine, const struct dataset_target *target,
                                 struct dataset_builder **opened)
{
    if (!target->dir_count || target->dir_count > MANIFEST_DIRS_MAX)
        return fail(FARO_E_ARGUMENT, "a dataset takes from 1 to %d directories", MANIFEST_DIRS_MAX);
    struct dataset_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return fail_memory();
    builder->engine = engine;
    builder->budget = &engine->budget;
    builder->manifest.budget = builder->old.budget = builder->staged.budget = builder->budget;
    builder->target = *target;
    pthread_mutex_init(&builder->mutex, NULL);
    builder->interruptible = engine->whole_process;
    block_interrupts(builder);
    faro_status status = prepare(builder);
    allow_interrupts(builder, true);
    if (status == FARO_OK)
        *opened = builder;
    else
        dataset_builder_close(builder);
    return status;
}

void dataset_builder_close(struct dataset_builder *builder)
{
    if (!builder)
        return;
    block_interrupts(builder);
    /* Errors in cleaning up must not replace the message of the original failure. */
    struct failure cause = {0};
    failure_keep(&cause, FARO_E_CANCELLED);
    manifest_free(&builder->staged);
    region_free(&builder->positions);
    for (unsigned i = builder->dir_count; i-- > 0;) {
        struct output_dir *dir = &builder->dirs[i];
        output_dir_unstage(dir);
        if (!builder->published) {
            output_dir_purge_listed(dir, builder->manifest.id, &builder->manifest);
            if (builder->kept_is_redundant)
                output_dir_drop_kept(dir);
            output_dir_undo_create(dir);
        }
        output_dir_close(dir);
    }
    allow_interrupts(builder, false);
    failure_raise(&cause);
    manifest_free(&builder->manifest);
    manifest_free(&builder->old);
    pthread_mutex_destroy(&builder->mutex);
    free(builder->dirs);
    free(builder);
}

unsigned dataset_builder_place(struct dataset_builder *builder, uint64_t expected_bytes)
{
    pthread_mutex_lock(&builder->mutex);
    /* A disk's speed shows only once the writes bypass the page cache. */
    bool paced = engine_goes_direct(builder->engine, builder->placement.finished_bytes);
    unsigned best = placement_begin(&builder->placement, builder->dir_count, expected_bytes, paced,
                                    machine_now_ns());
    pthread_mutex_unlock(&builder->mutex);
    return best;
}

const char *dataset_builder_path(const struct dataset_builder *builder, unsigned dir)
{
    return builder->dirs[dir].path;
}

uint64_t dataset_builder_ticket(struct dataset_builder *builder)
{
    return builder->tickets++;
}

faro_status dataset_builder_open_file(struct dataset_builder *builder, unsigned dir,
                                      const char *name, int *fd)
{
    const char *path = builder->dirs[dir].path;
    if (builder->interruptible && process.interrupted)
        return fail(FARO_E_CANCELLED, "cancelled");
    if (!member_name_is_safe(name))
        return fail(FARO_E_ARGUMENT, "%s: a dataset cannot have a file named %s", path,
                    quoted_text(bytes_of_string(name)).text);
    *fd = directory_open(builder->dirs[dir].staging_fd, name, O_WRONLY | O_CREAT);
    return *fd >= 0 ? FARO_OK : fail_errno("cannot create %s/%s", path, name);
}

faro_status dataset_builder_rename(struct dataset_builder *builder, unsigned dir, const char *from,
                                   const char *to)
{
    int fd = builder->dirs[dir].staging_fd;
    if (renameat(fd, from, fd, to) != 0)
        return fail_errno("cannot create %s/%s", builder->dirs[dir].path, to);
    return FARO_OK;
}

static faro_status add_locked(struct dataset_builder *builder, const struct dataset_part *part)
{
    uint32_t index = builder->staged.member_count;
    TRY(region_grow(&builder->positions, builder->budget,
                    (index + 1) * sizeof(struct part_position)));
    TRY(manifest_add_member(&builder->staged, part->name, part->dir, part->bytes, part->records));
    ((struct part_position *)builder->positions.data)[index] =
        (struct part_position){part->position, index, part->continues};
    placement_end(&builder->placement, part->dir, part->expected_bytes, part->bytes,
                  machine_now_ns());
    return FARO_OK;
}

faro_status dataset_builder_add(struct dataset_builder *builder, const struct dataset_part *part)
{
    pthread_mutex_lock(&builder->mutex);
    faro_status status = add_locked(builder, part);
    pthread_mutex_unlock(&builder->mutex);
    return status;
}

static int compare_parts(const void *left, const void *right, void *staged)
{
    const struct part_position *a = left, *b = right;
    int sign =
        position_before(b->position, a->position) - position_before(a->position, b->position);
    return sign ? sign
                : strcmp(manifest_member_name(staged, a->staged),
                         manifest_member_name(staged, b->staged));
}

/* Lists the parts in the manifest, in order and under their final names. */
static faro_status number_parts(struct dataset_builder *builder, enum layout layout)
{
    struct manifest *manifest = &builder->manifest, *staged = &builder->staged;
    staged->schema.layout = layout;
    struct part_position *order = (struct part_position *)builder->positions.data;
    if (order)
        qsort_r(order, staged->member_count, sizeof *order, compare_parts, staged);
    for (uint32_t i = 0; order && i < staged->member_count; i++) {
        const struct member *part = manifest_member(staged, order[i].staged);
        const char *name = manifest_member_name(staged, order[i].staged);
        char stem[64];
        sprintf(stem, "map-%" PRIu64 "-%05u", manifest->generation, i);
        TRY(manifest_add_member(manifest, layout == LAYOUT_MAPS ? stem : name, part->dir,
                                part->bytes, part->records));
        if (order[i].continues)
            manifest_continue_partition(manifest);
    }
    return FARO_OK;
}

/* A nested file moves with its topmost directory, which an earlier file may have taken along. */
static faro_status move_parts_out(struct dataset_builder *builder)
{
    const struct manifest *manifest = &builder->manifest;
    const struct part_position *order = (const struct part_position *)builder->positions.data;
    for (size_t i = 0; i < manifest->member_count; i++) {
        const struct output_dir *dir = &builder->dirs[manifest_member(manifest, i)->dir];
        for (unsigned file = 0; file < manifest_member_files(manifest); file++) {
            struct file_name from = manifest_file_name(&builder->staged, order[i].staged, file);
            struct file_name to = manifest_file_name(manifest, i, file);
            size_t top = strcspn(to.text, "/");
            bool nested = to.text[top];
            if (nested)
                from.text[top] = to.text[top] = '\0';
            if (renameat(dir->staging_fd, from.text, dir->fd, to.text) != 0 &&
                !(nested && errno == ENOENT))
                return fail_errno("cannot create %s/%s", dir->path, to.text);
        }
    }
    return FARO_OK;
}

/* One call for each disk, where a call for each of 10,000 files would take minutes. */
static faro_status sync_disks(const struct dataset_builder *builder)
{
    for (unsigned i = 0; builder->target.sync && i < builder->dir_count; i++)
        if (syncfs(builder->dirs[i].fd) != 0)
            return fail_errno("cannot flush %s to its disk", builder->dirs[i].path);
    return FARO_OK;
}

static faro_status purge_replaced(struct dataset_builder *builder)
{
    for (unsigned i = 0; i < builder->dir_count; i++) {
        struct output_dir *dir = &builder->dirs[i];
        for (unsigned claim = dir->claim_count; claim-- > 0;)
            if (strcmp(dir->claims[claim].id, builder->manifest.id) != 0)
                TRY(purge_everywhere(builder, dir->claims[claim]));
    }
    return FARO_OK;
}

/* The replaced dataset's parts in directories that this one does not use. */
static void purge_abandoned(const struct dataset_builder *builder)
{
    for (size_t i = 0; i < builder->old.dirs.count; i++) {
        struct output_dir dir;
        const char *path = manifest_dir(&builder->old, i);
        if (output_dir_open(&dir, builder->budget, path, false) == FARO_OK &&
            output_dir_lock(&dir) == FARO_OK)
            output_dir_purge(&dir, builder->old.id);
        output_dir_close(&dir);
    }
}

/* Frees the names of the old files. Until there is a new manifest, readers use the kept copy. */
static faro_status move_old_aside(struct dataset_builder *builder)
{
    builder->kept_is_redundant = builder->dirs[0].claim_count > 0;
    for (unsigned i = 0; i < builder->dir_count; i++)
        TRY(output_dir_keep(&builder->dirs[i]));
    TRY(sync_disks(builder));
    builder->kept_is_redundant = false;
    return purge_replaced(builder);
}

static faro_status publish_in_place(struct dataset_builder *builder)
{
    const char *id = builder->manifest.id;
    if (builder->manifest.schema.layout != LAYOUT_MAPS)
        TRY(move_old_aside(builder));
    for (unsigned i = 0; i < builder->dir_count; i++)
        TRY(output_dir_claim(&builder->dirs[i], id, i));
    TRY(move_parts_out(builder));
    TRY(sync_disks(builder));
    return output_dir_publish(&builder->dirs[0], id);
}

static faro_status call_publish_hook(const struct dataset_builder *builder)
{
    const struct publish_hook *publish_hook = &builder->target.publish_hook;
    struct stat manifest;
    if (!publish_hook->call)
        return FARO_OK;
    if (directory_stat(builder->dirs->staging_fd, MANIFEST_NAME, &manifest) != 0)
        return fail_errno("cannot write %s/" MANIFEST_NAME, builder->dirs->path);
    return publish_hook->call(publish_hook->context, &manifest);
}

static faro_status commit(struct dataset_builder *builder, const struct schema *schema)
{
    TRY(number_parts(builder, schema->layout));
    TRY(manifest_finish(&builder->manifest, *schema));
    for (unsigned i = 0; i < builder->dir_count; i++) {
        const struct output_dir *dir = &builder->dirs[i];
        TRY_AT(manifest_write(&builder->manifest, dir->staging_fd, MANIFEST_NAME), "%s", dir->path);
    }
    if (schema->partitioning.partitioner == PARTITIONER_SPLIT)
        TRY_AT(split_manifests_write(&builder->manifest, builder->dirs->staging_fd), "%s",
               builder->dirs->path);
    TRY(sync_disks(builder));
    TRY(call_publish_hook(builder));
    if (schema->layout == LAYOUT_MAPS || builder->dir_count > 1 || !output_dir_swap(builder->dirs))
        TRY(publish_in_place(builder));
    builder->published = true;
    TRY(sync_disks(builder));

    /* The dataset is published. Whatever cannot be removed now is left to the next run. */
    manifest_free(&builder->staged);
    purge_replaced(builder);
    output_dir_clear_swapped(builder->dirs);
    purge_abandoned(builder);
    for (unsigned i = 0; i < builder->dir_count; i++) {
        output_dir_drop_kept(&builder->dirs[i]);
        output_dir_unstage(&builder->dirs[i]);
    }
    return FARO_OK;
}

faro_status dataset_builder_commit(struct dataset_builder *builder, const struct schema *schema)
{
    block_interrupts(builder);
    faro_status status = commit(builder, schema);
    allow_interrupts(builder, true);
    return status;
}
