#include "serve/shelf.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "io/directory.h"

#define KEPT_TICKS 30

static faro_status stat_file(const struct place *place, const char *name, struct runner *runner,
                             struct stat *about)
{
    int fd;
    TRY(place_open(place, name, runner, &fd, about));
    close(fd);
    return FARO_OK;
}

static faro_status changed(struct bytes path)
{
    return fail(FARO_E_CORRUPT, WIRE_CHANGED "the dataset in %s was replaced or removed",
                quoted_text(path).text);
}

faro_status shelf_confirm(const struct source *dataset, struct runner *runner)
{
    struct stat now;
    faro_status status = stat_file(&dataset->places[0], MANIFEST_NAME, runner, &now);
    if (status == DEFERRED || status == SHORTAGE ||
        (status == FARO_OK && file_unchanged(&dataset->manifest_stat, &now)))
        return status;
    return changed(dataset->request);
}

/* A relative path is in the first root where it has a manifest. */
static faro_status find_home(const struct roots *roots, struct bytes path, struct place *home,
                             struct stat *about)
{
    for (size_t i = 0; i < (path.data[0] == '/' ? 1 : roots->count); i++) {
        TRY(roots_locate(roots, path, &roots->items[i], home));
        faro_status status = stat_file(home, MANIFEST_NAME, NULL, about);
        if (status == FARO_OK)
            return FARO_OK;
        free(home->path);
        if (status == SHORTAGE)
            return status;
    }
    return fail_at(FARO_E_IO, "%s is not a dataset", quoted_text(path).text);
}

static faro_status read_manifest(const struct place *home, struct manifest *manifest)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" MANIFEST_NAME, home->path);
    return manifest_read(manifest, home->root->fd, path);
}

static bool locate_claimed(const struct roots *roots, const char *path, const char *claim,
                           struct place *place)
{
    struct stat about;
    if (roots_locate(roots, wire_text(path), NULL, place) == FARO_OK &&
        stat_file(place, claim, NULL, &about) == FARO_OK)
        return true;
    free(place->path);
    place->path = NULL;
    return false;
}

/* As for a local reader, it is where it was written or else beside the first directory. */
static faro_status locate_further(const struct roots *roots, struct source *dataset, unsigned dir)
{
    const struct place *home = &dataset->places[0];
    const char *recorded = manifest_dir(&dataset->manifest, dir);
    struct short_text claim = manifest_claim_name(dataset->manifest.id, dir);
    char beside[2 * PATH_MAX];
    int size = snprintf(beside, PATH_MAX, "%s%s", home->root->real, home->path);
    char *slash = memrchr(beside, '/', MIN(size, PATH_MAX) - 1);
    snprintf(slash ?: beside, PATH_MAX, "%s", strrchr(recorded, '/'));
    if (locate_claimed(roots, recorded, claim.text, &dataset->places[dir]) ||
        locate_claimed(roots, beside, claim.text, &dataset->places[dir]))
        return FARO_OK;
    return fail(FARO_E_CORRUPT, "part of %s should be in %s, which is gone or not beneath a --root",
                quoted_text(dataset->request).text, quoted_text(wire_text(recorded)).text);
}

/* Sets *loaded, for the caller to release, even on some failures. */
static faro_status load(struct shelf *shelf, struct bytes path, struct source **loaded)
{
    struct place home;
    struct stat about;
    struct manifest manifest = {.budget = shelf->budget};
    TRY(find_home(shelf->roots, path, &home, &about));
    faro_status status = read_manifest(&home, &manifest);
    status = status
                 ?: source_create(shelf->budget, path, manifest.dirs.count,
                                  path.size + manifest.dirs.value_bytes, loaded);
    if (status != FARO_OK) {
        manifest_free(&manifest);
        free(home.path);
        return status;
    }
    struct source *dataset = *loaded;
    dataset->manifest = manifest;
    dataset->manifest_stat = about;
    dataset->places[0] = home;
    for (unsigned dir = 1; dir < dataset->place_count; dir++)
        TRY(locate_further(shelf->roots, dataset, dir));
    return shelf_confirm(dataset, NULL);
}

/* The slot that has `path`, or else the one that is missed least. Under the mutex. */
static size_t slot_for(const struct shelf *shelf, struct bytes path)
{
    size_t oldest = 0;
    for (size_t i = 0; i < SHELF_SLOTS; i++) {
        if (shelf->slots[i].dataset && bytes_equal(shelf->slots[i].dataset->request, path))
            return i;
        if (shelf->slots[i].used_tick < shelf->slots[oldest].used_tick)
            oldest = i;
    }
    return oldest;
}

static struct source *look_up(struct shelf *shelf, struct bytes path)
{
    pthread_mutex_lock(&shelf->mutex);
    size_t slot = slot_for(shelf, path);
    struct source *dataset = shelf->slots[slot].dataset;
    dataset = dataset && bytes_equal(dataset->request, path) ? source_hold(dataset) : NULL;
    if (dataset)
        shelf->slots[slot].used_tick = shelf->ticks + 1;
    pthread_mutex_unlock(&shelf->mutex);
    return dataset;
}

static void keep(struct shelf *shelf, struct source *dataset)
{
    pthread_mutex_lock(&shelf->mutex);
    size_t slot = slot_for(shelf, dataset->request);
    struct source *old = shelf->slots[slot].dataset;
    shelf->slots[slot].dataset = source_hold(dataset);
    shelf->slots[slot].used_tick = shelf->ticks + 1;
    pthread_mutex_unlock(&shelf->mutex);
    source_release(old);
}

/* Sets *dataset, for the caller to release, even on some failures. */
static faro_status find_current(struct shelf *shelf, struct bytes path, struct runner *runner,
                                struct source **dataset)
{
    *dataset = look_up(shelf, path);
    if (*dataset) {
        faro_status status = shelf_confirm(*dataset, runner);
        if (status == FARO_OK || status == DEFERRED)
            return status;
        source_release(*dataset);
        *dataset = NULL;
    }
    struct place likely;
    TRY(roots_locate(shelf->roots, path, &shelf->roots->items[0], &likely));
    free(likely.path);
    if (!root_may_wait(likely.root, runner))
        return runner_defer(runner, &likely.root->lane);
    TRY(load(shelf, path, dataset));
    keep(shelf, *dataset);
    return FARO_OK;
}

faro_status shelf_find(struct shelf *shelf, const struct stream_id *id, struct runner *runner,
                       struct source **dataset)
{
    faro_status status = find_current(shelf, id->path, runner, dataset);
    if (id->dataset_id.size && status == FARO_E_IO)
        status = fail(status, WIRE_CHANGED "%s", message_get());
    if (id->dataset_id.size && status == FARO_OK &&
        !bytes_equal(id->dataset_id, wire_text((*dataset)->manifest.id)))
        status = changed(id->path);
    if (status != FARO_OK) {
        source_release(*dataset);
        *dataset = NULL;
    }
    return status;
}

static void forget_before(struct shelf *shelf, uint64_t tick)
{
    for (size_t i = 0; i < SHELF_SLOTS; i++)
        if (shelf->slots[i].used_tick < tick) {
            source_release(shelf->slots[i].dataset);
            shelf->slots[i].dataset = NULL;
        }
}

void shelf_tick(struct shelf *shelf)
{
    pthread_mutex_lock(&shelf->mutex);
    if (++shelf->ticks > KEPT_TICKS)
        forget_before(shelf, shelf->ticks - KEPT_TICKS);
    pthread_mutex_unlock(&shelf->mutex);
}

void shelf_close(struct shelf *shelf)
{
    forget_before(shelf, UINT64_MAX);
}
