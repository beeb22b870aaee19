#include "serve/push/merger.h"

#include <stdlib.h>

#include "serve/push/finalize.h"
#include "serve/push/merge_dirs.h"

#define BUCKET_BITS 14
/* Gives 2,048 partitions the largest buffer each. */
#define BUFFERS_BYTES_MAX (128 * MIB)

/* One hash table finds an application by its dirs, and the rest by their parent and number. */
struct merge_entry {
    LIST_ENTRY(merge_entry) in_bucket;
    const void *parent;
    int32_t number;
};
LIST_HEAD(merge_bucket, merge_entry);

struct partition_entry {
    struct merge_entry entry;
    struct merged_partition partition;
};

enum merge_state {
    MERGE_OPEN,
    MERGE_CLOSED,
    MERGE_READABLE
};

struct merge_shuffle {
    struct merge_entry entry;
    struct merge_shuffle *next;
    int32_t merge;
    enum merge_state state;
    struct merged_partition *partitions;
    size_t pending_writes;
};

struct merge_app {
    struct merge_entry entry;
    struct merge_app *next;
    struct block_store *dirs;
    int32_t attempt;
    struct merge_shuffle *shuffles;
};

struct merger {
    struct registry *registry;
    struct blocking_pool *removals;
    struct blocking_pool pool;    /* the merger's own thread */
    struct blocking_pool waiting; /* where a push waits for the disks to catch up */
    struct blocking_task pruning;
    _Atomic bool is_pruning;
    struct budget tables;
    struct merge_app *apps; /* only its own thread reads this list */

    pthread_mutex_t mutex;
    struct partition_memory memory;
    struct merge_bucket buckets[1 << BUCKET_BITS];
};

static struct merge_bucket *bucket_of(struct merger *merger, const void *parent, int32_t number)
{
    uint64_t hash = ((uintptr_t)parent + (uint32_t)number) * UINT64_C(0x9e3779b97f4a7c15);
    return &merger->buckets[hash >> (64 - BUCKET_BITS)];
}

/* These three are under the mutex. Each struct begins with its entry. */

static void *entry_find(struct merger *merger, const void *parent, int32_t number)
{
    struct merge_entry *entry = LIST_FIRST(bucket_of(merger, parent, number));
    while (entry && (entry->parent != parent || entry->number != number))
        entry = LIST_NEXT(entry, in_bucket);
    return entry;
}

/* Zeroed; or NULL, with a message. */
static void *entry_add(struct merger *merger, const void *parent, int32_t number, size_t size)
{
    if (budget_charge(&merger->tables, size) != FARO_OK)
        return NULL;
    struct merge_entry *entry = calloc(1, size);
    if (!entry) {
        budget_release(&merger->tables, size);
        (void)fail_memory();
        return NULL;
    }
    *entry = (struct merge_entry){.parent = parent, number};
    LIST_INSERT_HEAD(bucket_of(merger, parent, number), entry, in_bucket);
    return entry;
}

static void entry_free(struct merger *merger, struct merge_entry *entry, size_t size)
{
    LIST_REMOVE(entry, in_bucket);
    free(entry);
    budget_release(&merger->tables, size);
}

/* Under the mutex. A new shuffle is open, with this merge id. */
static struct merge_shuffle *get_shuffle(struct merger *merger, struct merge_app *app,
                                         struct merge_id id)
{
    struct merge_shuffle *shuffle = entry_find(merger, app, id.shuffle);
    if (!shuffle && (shuffle = entry_add(merger, app, id.shuffle, sizeof *shuffle))) {
        shuffle->merge = id.merge;
        shuffle->next = app->shuffles;
        app->shuffles = shuffle;
    }
    return shuffle;
}

/* Under the mutex. */
static struct merged_partition *get_partition(struct merger *merger, const struct merge_app *app,
                                              struct merge_shuffle *shuffle, int32_t reduce)
{
    struct partition_entry *found = entry_find(merger, shuffle, reduce);
    if (!found && (found = entry_add(merger, shuffle, reduce, sizeof *found))) {
        struct merged_partition *partition = &found->partition;
        partition->files.dirs = app->dirs;
        partition->files.block =
            merged_block(BLOCK_BITMAPS, shuffle->entry.number, shuffle->merge, reduce);
        partition->files.pending = &shuffle->pending_writes;
        partition->next = shuffle->partitions;
        shuffle->partitions = partition;
        partition_open(&merger->memory, partition);
    }
    return found ? &found->partition : NULL;
}

/* After this no push touches its partitions. */
static void close_shuffle(struct merger *merger, struct merge_shuffle *shuffle, bool discard)
{
    pthread_mutex_lock(&merger->mutex);
    shuffle->state = MERGE_CLOSED;
    for (struct merged_partition *at = shuffle->partitions; at; at = at->next) {
        if (discard)
            at->files.failed = true;
        partition_flush(&merger->memory, at);
    }
    pthread_mutex_unlock(&merger->mutex);
}

/* Frees a closed shuffle's partitions, and gives it its next merge id and state. */
static void reset_shuffle(struct merger *merger, struct merge_shuffle *shuffle, int32_t merge,
                          enum merge_state state)
{
    merge_writer_await(&merger->memory.writer, &shuffle->pending_writes);
    pthread_mutex_lock(&merger->mutex);
    for (struct merged_partition *at; (at = shuffle->partitions);) {
        shuffle->partitions = at->next;
        partition_close(&merger->memory, at);
        entry_free(merger, &CONTAINER_OF(at, struct partition_entry, partition)->entry,
                   sizeof(struct partition_entry));
    }
    shuffle->merge = merge;
    shuffle->state = state;
    pthread_mutex_unlock(&merger->mutex);
}

struct merge_removal {
    struct blocking_task task;
    struct merger *merger;
    struct block_store *dirs;
    struct merge_id id;
};

static void run_removal(struct blocking_task *task, struct server_thread *thread)
{
    (void)thread;
    struct merge_removal *removal = CONTAINER_OF(task, struct merge_removal, task);
    merge_dirs_remove_files(removal->dirs, removal->id, removal->merger->registry->log);
    block_store_release(removal->dirs);
    budget_release(&removal->merger->tables, sizeof *removal);
    free(removal);
}

/* Large files take long to remove, and nothing will use their names again, so it need not wait. */
static void remove_files(struct merger *merger, struct block_store *dirs, struct merge_id id)
{
    struct merge_removal *removal = malloc(sizeof *removal);
    if (removal && budget_charge(&merger->tables, sizeof *removal) == FARO_OK) {
        *removal =
            (struct merge_removal){{.run = run_removal}, merger, block_store_retain(dirs), id};
        blocking_pool_submit(merger->removals, &removal->task);
    } else {
        free(removal);
        merge_dirs_remove_files(dirs, id, merger->registry->log);
    }
}

/* Drops what a shuffle has under merge ids before `id`'s, and opens that one. */
static void advance_shuffle(struct merger *merger, struct merge_app *app,
                            struct merge_shuffle *shuffle, struct merge_id id)
{
    close_shuffle(merger, shuffle, true);
    reset_shuffle(merger, shuffle, id.merge, MERGE_OPEN);
    id.merge--;
    remove_files(merger, app->dirs, id);
}

static void free_app(struct merger *merger, struct merge_app *app)
{
    pthread_mutex_lock(&merger->mutex);
    app->entry.number = -1; /* so that it is not found */
    pthread_mutex_unlock(&merger->mutex);
    for (struct merge_shuffle *shuffle; (shuffle = app->shuffles);) {
        app->shuffles = shuffle->next;
        close_shuffle(merger, shuffle, true);
        reset_shuffle(merger, shuffle, shuffle->merge, MERGE_CLOSED);
        pthread_mutex_lock(&merger->mutex);
        entry_free(merger, &shuffle->entry, sizeof *shuffle);
        pthread_mutex_unlock(&merger->mutex);
    }
    struct block_store *dirs = app->dirs;
    pthread_mutex_lock(&merger->mutex);
    entry_free(merger, &app->entry, sizeof *app);
    pthread_mutex_unlock(&merger->mutex);
    block_store_release(dirs);
}

static faro_status find_dirs(struct merger *merger, struct bytes app, struct block_store **dirs)
{
    if (registry_find(merger->registry, app, bytes_of_string(WIRE_MERGER), dirs) != FARO_OK)
        return fail(FARO_E_ARGUMENT, "no executor of %s has registered merge directories here",
                    quoted_text(app).text);
    return FARO_OK;
}

static void prune_apps(struct merger *merger)
{
    for (struct merge_app **link = &merger->apps, *app; (app = *link);) {
        struct block_store *now, *old = block_store_retain(app->dirs);
        int32_t attempt = app->attempt;
        if (find_dirs(merger, old->app, &now) == FARO_OK)
            merge_dirs_attempt(now, &attempt);
        if (now == old) {
            link = &app->next;
        } else {
            bool superseded = attempt > app->attempt;
            *link = app->next;
            free_app(merger, app);
            /* Its last writes may have come after merger_register() had its files removed. */
            if (superseded)
                remove_files(merger, old, (struct merge_id){.shuffle = MERGE_UNSPECIFIED});
        }
        block_store_release(now);
        block_store_release(old);
    }
}

struct app_loading {
    struct merger *merger;
    struct merge_app *app;
};

static faro_status load_marker(void *context, struct merge_id id)
{
    struct app_loading *loading = context;
    pthread_mutex_lock(&loading->merger->mutex);
    struct merge_shuffle *shuffle = get_shuffle(loading->merger, loading->app, id);
    if (shuffle) {
        shuffle->merge = MAX(shuffle->merge, id.merge);
        shuffle->state = MERGE_READABLE;
    }
    pthread_mutex_unlock(&loading->merger->mutex);
    return shuffle ? FARO_OK : FARO_E_MEMORY;
}

/* Learns from the markers which shuffles an earlier server has closed. */
static faro_status load_app(struct merger *merger, struct block_store *dirs)
{
    int32_t attempt;
    prune_apps(merger);
    TRY_AT(merge_dirs_attempt(dirs, &attempt), "%s cannot push", quoted_text(dirs->app).text);
    pthread_mutex_lock(&merger->mutex);
    struct merge_app *app = entry_add(merger, dirs, 0, sizeof *app);
    if (app)
        app->entry.number = -1; /* not to be found yet */
    pthread_mutex_unlock(&merger->mutex);
    if (!app)
        return FARO_E_MEMORY;
    app->dirs = block_store_retain(dirs);
    app->attempt = attempt;
    faro_status status = merge_markers_list(dirs, load_marker, &(struct app_loading){merger, app});
    if (status != FARO_OK) {
        free_app(merger, app);
        return status;
    }
    app->next = merger->apps;
    merger->apps = app;
    pthread_mutex_lock(&merger->mutex);
    app->entry.number = 0;
    pthread_mutex_unlock(&merger->mutex);
    return FARO_OK;
}

/* On success the mutex is held. Only on the merger's thread does *app last beyond it. */
static faro_status lock_app(struct merger *merger, struct bytes name, struct server_thread *thread,
                            struct merge_app **app)
{
    struct block_store *dirs;
    faro_status status = find_dirs(merger, name, &dirs);
    while (status == FARO_OK) {
        pthread_mutex_lock(&merger->mutex);
        if ((*app = entry_find(merger, dirs, 0)))
            break;
        pthread_mutex_unlock(&merger->mutex);
        status = require_pool(thread, &merger->pool) ?: load_app(merger, dirs);
    }
    block_store_release(dirs);
    return status;
}

/* Under the mutex. */
static enum push_code append(struct merger *merger, const struct merge_app *app,
                             struct merge_shuffle *shuffle, const struct rpc *push,
                             struct bytes block)
{
    if (!shuffle)
        return PUSH_UNMERGED;
    if (push->merge.merge < shuffle->merge)
        return PUSH_STALE;
    if (shuffle->state != MERGE_OPEN)
        return PUSH_TOO_LATE;
    struct merged_partition *partition = get_partition(merger, app, shuffle, push->reduce);
    if (!partition)
        return PUSH_UNMERGED;
    if (partition->files.failed || !block.size) {
        message_set(0, block.size ? "its partition's file could not be written" : "it is empty");
        return PUSH_UNMERGED;
    }
    if (partition_has(partition, push->map))
        return PUSH_ACCEPTED;
    if (partition_append(&merger->memory, partition, push->map, block) != FARO_OK)
        return PUSH_UNMERGED;
    merger->registry->log->metrics[METRIC_PUSHED_BYTES] += block.size;
    return PUSH_ACCEPTED;
}

faro_status merger_push(struct merger *merger, const struct rpc *push, struct bytes block,
                        struct server_thread *thread, enum push_code *code)
{
    struct partition_memory *memory = &merger->memory;
    if (memory->writer.queued_bytes > memory->buffer_bytes_max) {
        TRY(require_pool(thread, &merger->waiting));
        merge_writer_await_room(&memory->writer, memory->buffer_bytes_max / 2);
    }
    struct merge_app *app;
    TRY(lock_app(merger, push->app, thread, &app));
    *code = PUSH_WRONG_ATTEMPT;
    if (push->merge.attempt == app->attempt) {
        struct merge_shuffle *shuffle = get_shuffle(merger, app, push->merge);
        if (shuffle && shuffle->merge < push->merge.merge) {
            pthread_mutex_unlock(&merger->mutex);
            TRY(require_pool(thread, &merger->pool));
            advance_shuffle(merger, app, shuffle, push->merge);
            pthread_mutex_lock(&merger->mutex);
        }
        *code = append(merger, app, shuffle, push, block);
    }
    pthread_mutex_unlock(&merger->mutex);
    return FARO_OK;
}

/* Moves to the merger's thread, which alone changes a shuffle's merge id and state. */
static faro_status find_shuffle(struct merger *merger, struct bytes name, struct merge_id id,
                                struct server_thread *thread, struct merge_app **app,
                                struct merge_shuffle **shuffle)
{
    TRY(require_pool(thread, &merger->pool));
    TRY(lock_app(merger, name, thread, app));
    bool current = id.attempt == (*app)->attempt;
    *shuffle = current ? get_shuffle(merger, *app, id) : NULL;
    pthread_mutex_unlock(&merger->mutex);
    if (!current)
        return fail(FARO_E_ARGUMENT, "%s is at attempt %d, not %d", quoted_text(name).text,
                    (*app)->attempt, id.attempt);
    return *shuffle ? FARO_OK : FARO_E_MEMORY;
}

static faro_status fail_stale(int32_t shuffle, int32_t merge, int32_t current)
{
    return fail(FARO_E_ARGUMENT, "merge id %d of shuffle %d is stale: the current one is %d", merge,
                shuffle, current);
}

faro_status merger_finalize(struct merger *merger, const struct rpc *rpc,
                            struct server_thread *thread, merge_report_fn *report, void *context)
{
    struct merge_id id = rpc->merge;
    struct merge_app *app;
    struct merge_shuffle *shuffle;
    TRY(find_shuffle(merger, rpc->app, id, thread, &app, &shuffle));
    if (id.merge < shuffle->merge)
        return fail_stale(id.shuffle, id.merge, shuffle->merge);
    if (id.merge > shuffle->merge)
        advance_shuffle(merger, app, shuffle, id);
    if (shuffle->state != MERGE_OPEN)
        return fail(FARO_E_ARGUMENT, "shuffle %d is finalized already", id.shuffle);
    close_shuffle(merger, shuffle, false);
    partitions_finalize(&merger->memory, app->dirs, id, shuffle->partitions,
                        &shuffle->pending_writes);
    faro_status status = report(context, id, shuffle->partitions);
    reset_shuffle(merger, shuffle, id.merge, MERGE_READABLE);
    return status;
}

faro_status merger_remove(struct merger *merger, const struct rpc *rpc,
                          struct server_thread *thread)
{
    struct merge_id id = rpc->merge;
    struct merge_app *app;
    struct merge_shuffle *shuffle;
    id.merge = MAX(id.merge, 0);
    TRY(find_shuffle(merger, rpc->app, id, thread, &app, &shuffle));
    if (rpc->merge.merge == MERGE_UNSPECIFIED)
        id.merge = shuffle->merge;
    if (id.merge >= shuffle->merge) {
        close_shuffle(merger, shuffle, true);
        reset_shuffle(merger, shuffle, id.merge, MERGE_CLOSED);
        partitions_finalize(&merger->memory, app->dirs, id, NULL, &shuffle->pending_writes);
    }
    remove_files(merger, app->dirs, id);
    return FARO_OK;
}

/* Under the mutex. */
static faro_status check_readable(struct merger *merger, const struct merge_app *app,
                                  const struct block_id *block)
{
    const struct merge_shuffle *shuffle = entry_find(merger, app, block->group);
    int32_t merge = block_merge(block);
    if (shuffle && merge < shuffle->merge)
        return fail_stale(block->group, merge, shuffle->merge);
    if (!shuffle || merge > shuffle->merge || shuffle->state != MERGE_READABLE)
        return fail(FARO_E_ARGUMENT, "shuffle %d with merge id %d is not finalized, or is removed",
                    block->group, merge);
    return FARO_OK;
}

faro_status merger_check_readable(struct merger *merger, struct bytes name,
                                  const struct block_id *blocks, size_t count,
                                  struct server_thread *thread, struct block_store **dirs)
{
    struct merge_app *app;
    faro_status status = FARO_OK;
    TRY(lock_app(merger, name, thread, &app));
    for (size_t i = 0; i < count && status == FARO_OK; i++)
        status = check_readable(merger, app, &blocks[i]);
    *dirs = status == FARO_OK ? block_store_retain(app->dirs) : NULL;
    pthread_mutex_unlock(&merger->mutex);
    return status;
}

void merger_register(struct merger *merger, const struct rpc *registration)
{
    struct block_store *replaced;
    if (merge_dirs_register(merger->registry, registration, &replaced) != FARO_OK)
        log_limited(merger->registry->log, "%s cannot push: %s",
                    quoted_text(registration->app).text, message_get());
    if (replaced)
        remove_files(merger, replaced, (struct merge_id){.shuffle = MERGE_UNSPECIFIED});
    block_store_release(replaced);
}

static void run_pruning(struct blocking_task *task, struct server_thread *thread)
{
    (void)thread;
    struct merger *merger = CONTAINER_OF(task, struct merger, pruning);
    prune_apps(merger);
    merger->is_pruning = false;
}

void merger_tick(struct merger *merger)
{
    if (!atomic_exchange(&merger->is_pruning, true))
        blocking_pool_submit(&merger->pool, &merger->pruning);
}

static int acquire_from(void *budget, size_t bytes)
{
    return budget_charge(budget, bytes) == FARO_OK;
}

static void release_to(void *budget, size_t bytes)
{
    budget_release(budget, bytes);
}

faro_status merger_open(struct registry *registry, struct blocking_pool *removals,
                        const struct io_backend *backend, struct merger **opened)
{
    struct budget *budget = registry->budget;
    struct merger *merger = *opened = calloc(1, sizeof *merger);
    if (!merger)
        return fail_memory();
    merger->registry = registry;
    merger->removals = removals;
    merger->pruning.run = run_pruning;
    merger->tables.limit_bytes = budget->limit_bytes / 4;
    merger->tables.host = (struct memory_host){acquire_from, release_to, budget};
    merger->memory.tables = &merger->tables;
    merger->memory.buffer_bytes_max = MIN(budget->limit_bytes / 16, BUFFERS_BYTES_MAX);
    TAILQ_INIT(&merger->memory.filling);
    pthread_mutex_init(&merger->mutex, NULL);
    TRY(merge_writer_open(&merger->memory.writer, registry->roots, backend, budget, registry->log));
    TRY(blocking_pool_open(&merger->pool, budget, 1));
    return blocking_pool_open(&merger->waiting, budget, 1);
}

void merger_stop(struct merger *merger)
{
    if (!merger)
        return;
    blocking_pool_close(&merger->pool);
    blocking_pool_close(&merger->waiting);
}

void merger_close(struct merger *merger)
{
    if (!merger)
        return;
    for (struct merge_app *app; (app = merger->apps);) {
        merger->apps = app->next;
        free_app(merger, app);
    }
    merge_writer_close(&merger->memory.writer);
    free(merger);
}
