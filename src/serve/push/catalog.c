#include "serve/push/catalog.h"

#include <stdlib.h>

#include "serve/push/merge_dirs.h"

/* Enough for 2,048 partitions to have a buffer of the largest size. */
#define BUFFERS_BYTES_MAX (128 * MIB)

struct partition_entry {
    struct catalog_entry entry;
    struct merged_partition partition;
};

static struct catalog_bucket *bucket_of(struct merge_catalog *catalog, const void *parent,
                                        int32_t number)
{
    uint64_t hash = ((uintptr_t)parent + (uint32_t)number) * UINT64_C(0x9e3779b97f4a7c15);
    return &catalog->buckets[hash >> (64 - CATALOG_BUCKET_BITS)];
}

/* Each struct in the table begins with its entry. */
static void *entry_find(struct merge_catalog *catalog, const void *parent, int32_t number)
{
    struct catalog_entry *entry = LIST_FIRST(bucket_of(catalog, parent, number));
    while (entry && (entry->parent != parent || entry->number != number))
        entry = LIST_NEXT(entry, in_bucket);
    return entry;
}

static void *entry_add(struct merge_catalog *catalog, const void *parent, int32_t number,
                       size_t size)
{
    if (budget_charge(&catalog->tables, size) != FARO_OK)
        return NULL;
    struct catalog_entry *entry = calloc(1, size);
    if (!entry) {
        budget_release(&catalog->tables, size);
        (void)fail_memory();
        return NULL;
    }
    *entry = (struct catalog_entry){.parent = parent, number};
    LIST_INSERT_HEAD(bucket_of(catalog, parent, number), entry, in_bucket);
    return entry;
}

static void entry_free(struct merge_catalog *catalog, struct catalog_entry *entry, size_t size)
{
    LIST_REMOVE(entry, in_bucket);
    free(entry);
    budget_release(&catalog->tables, size);
}

struct merge_app *catalog_find_app(struct merge_catalog *catalog, const struct block_store *dirs)
{
    struct merge_app *app = entry_find(catalog, dirs, 0);
    return app && app->in_use ? app : NULL;
}

struct merge_shuffle *catalog_find_shuffle(struct merge_catalog *catalog,
                                           const struct merge_app *app, int32_t shuffle)
{
    return entry_find(catalog, app, shuffle);
}

struct merge_shuffle *catalog_get_shuffle(struct merge_catalog *catalog, struct merge_app *app,
                                          struct merge_id id)
{
    struct merge_shuffle *shuffle = entry_find(catalog, app, id.shuffle);
    if (!shuffle && (shuffle = entry_add(catalog, app, id.shuffle, sizeof *shuffle))) {
        shuffle->merge = id.merge;
        shuffle->next = app->shuffles;
        app->shuffles = shuffle;
    }
    return shuffle;
}

struct merged_partition *catalog_get_partition(struct merge_catalog *catalog,
                                               const struct merge_app *app,
                                               struct merge_shuffle *shuffle, int32_t reduce)
{
    struct partition_entry *found = entry_find(catalog, shuffle, reduce);
    if (!found && (found = entry_add(catalog, shuffle, reduce, sizeof *found))) {
        struct merged_partition *partition = &found->partition;
        partition->files.dirs = app->dirs;
        partition->files.block =
            merged_block(BLOCK_BITMAPS, shuffle->entry.number, shuffle->merge, reduce);
        partition->files.pending = &shuffle->pending_writes;
        partition->next = shuffle->partitions;
        shuffle->partitions = partition;
        catalog->memory.partition_count++;
    }
    return found ? &found->partition : NULL;
}

void catalog_close_shuffle(struct merge_catalog *catalog, struct merge_shuffle *shuffle,
                           bool discard)
{
    pthread_mutex_lock(&catalog->mutex);
    shuffle->state = MERGE_CLOSED;
    for (struct merged_partition *at = shuffle->partitions; at; at = at->next) {
        if (discard)
            at->files.failed = true;
        partition_flush(&catalog->memory, at);
    }
    pthread_mutex_unlock(&catalog->mutex);
}

void catalog_reset_shuffle(struct merge_catalog *catalog, struct merge_shuffle *shuffle,
                           int32_t merge, enum merge_state state)
{
    merged_writer_await(&catalog->memory.writer, &shuffle->pending_writes);
    pthread_mutex_lock(&catalog->mutex);
    for (struct merged_partition *at; (at = shuffle->partitions);) {
        shuffle->partitions = at->next;
        partition_free_tables(&catalog->memory, at);
        catalog->memory.partition_count--;
        entry_free(catalog, &CONTAINER_OF(at, struct partition_entry, partition)->entry,
                   sizeof(struct partition_entry));
    }
    shuffle->merge = merge;
    shuffle->state = state;
    pthread_mutex_unlock(&catalog->mutex);
}

static void set_in_use(struct merge_catalog *catalog, struct merge_app *app, bool in_use)
{
    pthread_mutex_lock(&catalog->mutex);
    app->in_use = in_use;
    pthread_mutex_unlock(&catalog->mutex);
}

void catalog_free_app(struct merge_catalog *catalog, struct merge_app *app)
{
    struct block_store *dirs = app->dirs;
    set_in_use(catalog, app, false);
    for (struct merge_shuffle *shuffle = app->shuffles; shuffle; shuffle = shuffle->next) {
        catalog_close_shuffle(catalog, shuffle, true);
        catalog_reset_shuffle(catalog, shuffle, shuffle->merge, MERGE_CLOSED);
    }
    pthread_mutex_lock(&catalog->mutex);
    for (struct merge_shuffle *shuffle; (shuffle = app->shuffles);) {
        app->shuffles = shuffle->next;
        entry_free(catalog, &shuffle->entry, sizeof *shuffle);
    }
    entry_free(catalog, &app->entry, sizeof *app);
    pthread_mutex_unlock(&catalog->mutex);
    block_store_release(dirs);
}

struct app_loading {
    struct merge_catalog *catalog;
    struct merge_app *app;
};

static faro_status load_marker(void *context, struct merge_id id)
{
    struct app_loading *loading = context;
    pthread_mutex_lock(&loading->catalog->mutex);
    struct merge_shuffle *shuffle = catalog_get_shuffle(loading->catalog, loading->app, id);
    if (shuffle) {
        shuffle->merge = MAX(shuffle->merge, id.merge);
        shuffle->state = MERGE_READABLE;
    }
    pthread_mutex_unlock(&loading->catalog->mutex);
    return shuffle ? FARO_OK : FARO_E_MEMORY;
}

faro_status catalog_load_app(struct merge_catalog *catalog, struct block_store *dirs)
{
    int32_t attempt;
    TRY_AT(merge_dirs_attempt(dirs, &attempt), "%s cannot push", quoted_text(dirs->app).text);
    pthread_mutex_lock(&catalog->mutex);
    struct merge_app *app = entry_add(catalog, dirs, 0, sizeof *app);
    pthread_mutex_unlock(&catalog->mutex);
    if (!app)
        return FARO_E_MEMORY;
    app->dirs = block_store_retain(dirs);
    app->attempt = attempt;
    faro_status status = merge_markers_list(dirs, load_marker, &(struct app_loading){catalog, app});
    if (status != FARO_OK) {
        catalog_free_app(catalog, app);
        return status;
    }
    app->next = catalog->apps;
    catalog->apps = app;
    set_in_use(catalog, app, true);
    return FARO_OK;
}

static int acquire_from(void *budget, size_t bytes)
{
    return merge_check_room(budget, bytes) == FARO_OK && budget_charge(budget, bytes) == FARO_OK;
}

static void release_to(void *budget, size_t bytes)
{
    budget_release(budget, bytes);
}

faro_status catalog_open(struct merge_catalog *catalog, const struct registry *registry,
                         const struct io_backend *backend)
{
    struct budget *budget = registry->budget;
    pthread_mutex_init(&catalog->mutex, NULL);
    catalog->tables.limit_bytes = budget->limit_bytes / 4;
    catalog->tables.host = (struct memory_host){acquire_from, release_to, budget};
    catalog->memory.tables = &catalog->tables;
    catalog->memory.buffer_bytes_max = MIN(budget->limit_bytes / 16, BUFFERS_BYTES_MAX);
    TAILQ_INIT(&catalog->memory.filling);
    return merged_writer_open(&catalog->memory.writer, registry->roots, backend, budget,
                              catalog->memory.buffer_bytes_max, registry->log);
}

void catalog_close(struct merge_catalog *catalog)
{
    for (struct merge_app *app; (app = catalog->apps);) {
        catalog->apps = app->next;
        catalog_free_app(catalog, app);
    }
    merged_writer_close(&catalog->memory.writer);
}
