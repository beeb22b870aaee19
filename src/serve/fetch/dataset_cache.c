#include "serve/fetch/dataset_cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

#define KEPT_TICKS 30

static faro_status stat_file(const struct served_dir *dir, const char *name,
                             struct server_thread *thread, struct stat *about)
{
    int fd;
    TRY(served_dir_open_file(dir, name, thread, &fd, about));
    close(fd);
    return FARO_OK;
}

static faro_status changed(struct bytes path)
{
    return fail(FARO_E_CORRUPT, WIRE_CHANGED "the dataset in %s was replaced or removed",
                quoted_text(path).text);
}

faro_status dataset_cache_validate(const struct block_store *dataset, struct server_thread *thread)
{
    struct stat now;
    faro_status status = stat_file(&dataset->dirs[0], MANIFEST_NAME, thread, &now);
    if (status == DEFERRED || status == OUT_OF_RESOURCES ||
        (status == FARO_OK && file_unchanged(&dataset->manifest_stat, &now)))
        return status;
    return changed(dataset->request);
}

/* Opens the manifest. A relative path is looked for in each root in turn. */
static faro_status find_first_dir(const struct roots *roots, struct bytes path,
                                  struct served_dir *first_dir, int *fd, struct stat *about)
{
    for (size_t i = 0; i < (path.data[0] == '/' ? 1 : roots->count); i++) {
        TRY(roots_locate(roots, path, &roots->items[i], first_dir));
        faro_status status = served_dir_open_file(first_dir, MANIFEST_NAME, NULL, fd, about);
        if (status == FARO_OK)
            return FARO_OK;
        free(first_dir->path);
        if (status == OUT_OF_RESOURCES)
            return status;
    }
    return fail_at(FARO_E_IO, "%s is not a dataset", quoted_text(path).text);
}

/* Closes `fd`. */
static faro_status read_manifest(const struct served_dir *first_dir, int fd,
                                 struct manifest *manifest)
{
    FILE *file = fdopen(fd, "r");
    if (!file) {
        close(fd);
        return fail_memory();
    }
    faro_status status =
        manifest_read_stream(manifest, file, served_path(first_dir, MANIFEST_NAME).text);
    fclose(file);
    return status;
}

/* Succeeds if `path` has the file `claim`, which marks a directory as part of this dataset. */
static faro_status locate_claimed(const struct roots *roots, const char *path, const char *claim,
                                  struct served_dir *dir)
{
    struct stat about;
    TRY(roots_locate(roots, bytes_of_string(path), NULL, dir));
    faro_status status = stat_file(dir, claim, NULL, &about);
    if (status != FARO_OK) {
        free(dir->path);
        dir->path = NULL;
    }
    return status;
}

/* As for a local reader, a dir is where it was written, or else beside the first one. */
static faro_status locate_other_dir(const struct roots *roots, struct block_store *dataset,
                                    unsigned dir)
{
    const struct served_dir *first_dir = &dataset->dirs[0];
    const char *recorded = manifest_dir(&dataset->manifest, dir);
    struct short_text claim = manifest_claim_name(dataset->manifest.id, dir);
    char beside[2 * PATH_MAX];
    int size = snprintf(beside, PATH_MAX, "%s%s", first_dir->root->real, first_dir->path);
    char *slash = memrchr(beside, '/', MIN(size, PATH_MAX) - 1);
    snprintf(slash ?: beside, PATH_MAX, "%s", strrchr(recorded, '/'));
    const char *places[] = {recorded, beside};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        faro_status status = locate_claimed(roots, places[i], claim.text, &dataset->dirs[dir]);
        if (status == FARO_OK || status == OUT_OF_RESOURCES)
            return status;
    }
    return fail(FARO_E_CORRUPT, "part of %s should be in %s, which is gone or not beneath a {root}",
                quoted_text(dataset->request).text, quoted_text(bytes_of_string(recorded)).text);
}

/* Sets *loaded, for the caller to release, even on some failures. */
static faro_status load(struct dataset_cache *cache, struct bytes path, struct block_store **loaded)
{
    struct served_dir first_dir;
    struct stat about;
    struct manifest manifest = {.budget = cache->budget};
    int fd;
    TRY(find_first_dir(cache->roots, path, &first_dir, &fd, &about));
    faro_status status = read_manifest(&first_dir, fd, &manifest);
    status = status
                 ?: block_store_create(cache->budget, path, manifest.dirs.count,
                                       path.size + manifest.dirs.value_bytes, loaded);
    if (status != FARO_OK) {
        manifest_free(&manifest);
        free(first_dir.path);
        return status;
    }
    struct block_store *dataset = *loaded;
    dataset->manifest = manifest;
    dataset->manifest_stat = about;
    dataset->dirs[0] = first_dir;
    for (unsigned dir = 1; dir < dataset->dir_count; dir++)
        TRY(locate_other_dir(cache->roots, dataset, dir));
    return dataset_cache_validate(dataset, NULL);
}

/* The slot that has `path`, or else the least recently used. Under the mutex. */
static size_t slot_for(const struct dataset_cache *cache, struct bytes path)
{
    size_t oldest = 0;
    for (size_t i = 0; i < DATASET_CACHE_SLOTS; i++) {
        if (cache->slots[i].dataset && bytes_equal(cache->slots[i].dataset->request, path))
            return i;
        if (cache->slots[i].used_tick < cache->slots[oldest].used_tick)
            oldest = i;
    }
    return oldest;
}

static struct block_store *look_up(struct dataset_cache *cache, struct bytes path)
{
    pthread_mutex_lock(&cache->mutex);
    size_t slot = slot_for(cache, path);
    struct block_store *dataset = cache->slots[slot].dataset;
    dataset = dataset && bytes_equal(dataset->request, path) ? block_store_retain(dataset) : NULL;
    if (dataset)
        cache->slots[slot].used_tick = cache->ticks + 1;
    pthread_mutex_unlock(&cache->mutex);
    return dataset;
}

static void keep(struct dataset_cache *cache, struct block_store *dataset)
{
    pthread_mutex_lock(&cache->mutex);
    size_t slot = slot_for(cache, dataset->request);
    struct block_store *old = cache->slots[slot].dataset;
    cache->slots[slot].dataset = block_store_retain(dataset);
    cache->slots[slot].used_tick = cache->ticks + 1;
    pthread_mutex_unlock(&cache->mutex);
    block_store_release(old);
}

/* Sets *dataset, for the caller to release, even on some failures. */
static faro_status find_current(struct dataset_cache *cache, struct bytes path,
                                struct server_thread *thread, struct block_store **dataset)
{
    *dataset = look_up(cache, path);
    if (*dataset) {
        faro_status status = dataset_cache_validate(*dataset, thread);
        if (status == FARO_OK || status == DEFERRED)
            return status;
        block_store_release(*dataset);
        *dataset = NULL;
    }
    struct served_dir likely;
    TRY(roots_locate(cache->roots, path, &cache->roots->items[0], &likely));
    free(likely.path);
    if (!root_may_block(likely.root, thread))
        return defer_to_pool(thread, &likely.root->pool);
    TRY(load(cache, path, dataset));
    keep(cache, *dataset);
    return FARO_OK;
}

faro_status dataset_cache_find(struct dataset_cache *cache, const struct wire_stream_id *id,
                               struct server_thread *thread, struct block_store **dataset)
{
    faro_status status = find_current(cache, id->path, thread, dataset);
    if (id->dataset_id.size && status == FARO_E_IO)
        status = fail(status, WIRE_CHANGED "%s", message_get());
    if (id->dataset_id.size && status == FARO_OK &&
        !bytes_equal(id->dataset_id, bytes_of_string((*dataset)->manifest.id)))
        status = changed(id->path);
    if (status != FARO_OK) {
        block_store_release(*dataset);
        *dataset = NULL;
    }
    return status;
}

static void forget_before(struct dataset_cache *cache, uint64_t tick)
{
    for (size_t i = 0; i < DATASET_CACHE_SLOTS; i++)
        if (cache->slots[i].used_tick < tick) {
            block_store_release(cache->slots[i].dataset);
            cache->slots[i].dataset = NULL;
        }
}

void dataset_cache_tick(struct dataset_cache *cache)
{
    pthread_mutex_lock(&cache->mutex);
    if (++cache->ticks > KEPT_TICKS)
        forget_before(cache, cache->ticks - KEPT_TICKS);
    pthread_mutex_unlock(&cache->mutex);
}

void dataset_cache_close(struct dataset_cache *cache)
{
    forget_before(cache, UINT64_MAX);
}
