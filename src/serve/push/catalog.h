/*
 * The applications, shuffles and partitions that the merger knows, in one hash table.
 *
 * Any thread may find or add a shuffle or a partition, under the mutex. Only the merger's thread
 * changes their states or frees them, so it may use applications and shuffles without the mutex.
 */
#ifndef SERVE_PUSH_CATALOG_H
#define SERVE_PUSH_CATALOG_H

#include "serve/fetch/registry.h"
#include "serve/push/partition.h"

#define CATALOG_BUCKET_BITS 14

/* The key: a shuffle and a partition's number, an application and a shuffle's, or dirs and 0. */
struct catalog_entry {
    LIST_ENTRY(catalog_entry) in_bucket;
    const void *parent;
    int32_t number;
};

enum merge_state {
    MERGE_OPEN,
    MERGE_CLOSED, /* being finalized, or removed */
    MERGE_READABLE,
};

struct merge_shuffle {
    struct catalog_entry entry;
    struct merge_shuffle *next;
    int32_t merge;
    enum merge_state state;
    struct merged_partition *partitions; /* none once it is finalized */
    size_t pending_writes;
};

struct merge_app {
    struct catalog_entry entry;
    struct merge_app *next;
    bool in_use; /* false while it is being loaded or freed */
    struct block_store *dirs;
    int32_t attempt;
    struct merge_shuffle *shuffles;
};

struct merge_catalog {
    pthread_mutex_t mutex;
    struct budget tables; /* a part of the server's */
    struct partition_memory memory;
    struct merge_app *apps;
    LIST_HEAD(catalog_bucket, catalog_entry) buckets[1 << CATALOG_BUCKET_BITS];
};

/* `catalog` is zeroed. Close it even after a failure. */
faro_status catalog_open(struct merge_catalog *catalog, const struct registry *registry,
                         const struct io_backend *backend);
void catalog_close(struct merge_catalog *catalog);

/* These need the mutex. A `get` adds a missing entry; if it cannot, it sets the message. */
struct merge_app *catalog_find_app(struct merge_catalog *catalog, const struct block_store *dirs);
struct merge_shuffle *catalog_find_shuffle(struct merge_catalog *catalog,
                                           const struct merge_app *app, int32_t shuffle);
/* A new shuffle is open, with this merge id. */
struct merge_shuffle *catalog_get_shuffle(struct merge_catalog *catalog, struct merge_app *app,
                                          struct merge_id id);
struct merged_partition *catalog_get_partition(struct merge_catalog *catalog,
                                               const struct merge_app *app,
                                               struct merge_shuffle *shuffle, int32_t reduce);

/* The rest take the mutex themselves, and may wait for disks. */

/* Adds an application, with the shuffles that its markers say an earlier server has closed. */
faro_status catalog_load_app(struct merge_catalog *catalog, struct block_store *dirs);
/* The caller has taken it out of `apps`. */
void catalog_free_app(struct merge_catalog *catalog, struct merge_app *app);
/* Flushes its partitions, or discards them. After this no push touches them. */
void catalog_close_shuffle(struct merge_catalog *catalog, struct merge_shuffle *shuffle,
                           bool discard);
/* Frees a closed shuffle's partitions, and gives it its next merge id and state. */
void catalog_reset_shuffle(struct merge_catalog *catalog, struct merge_shuffle *shuffle,
                           int32_t merge, enum merge_state state);

#endif
