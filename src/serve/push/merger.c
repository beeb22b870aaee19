#include "serve/push/merger.h"

#include <stdlib.h>

#include "serve/push/catalog.h"
#include "serve/push/finalize.h"
#include "serve/push/merge_dirs.h"

struct merger {
    struct registry *registry;
    struct blocking_pool *removals;
    struct blocking_pool pool;    /* the merger's own thread */
    struct blocking_pool waiting; /* where a push waits for the disks to catch up */
    struct periodic_task pruning;
    struct merge_catalog catalog;
};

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
    budget_release(&removal->merger->catalog.tables, sizeof *removal);
    free(removal);
}

/* In the background if possible: large files are slow to remove, and no name is used again. */
static void remove_files(struct merger *merger, struct block_store *dirs, struct merge_id id)
{
    struct merge_removal *removal = malloc(sizeof *removal);
    if (removal && budget_charge(&merger->catalog.tables, sizeof *removal) == FARO_OK) {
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
    catalog_close_shuffle(&merger->catalog, shuffle, true);
    catalog_reset_shuffle(&merger->catalog, shuffle, id.merge, MERGE_OPEN);
    id.merge--;
    remove_files(merger, app->dirs, id);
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
    for (struct merge_app **link = &merger->catalog.apps, *app; (app = *link);) {
        struct block_store *now, *old = block_store_retain(app->dirs);
        int32_t attempt = app->attempt;
        if (find_dirs(merger, old->app, &now) == FARO_OK)
            merge_dirs_attempt(now, &attempt);
        if (now == old) {
            link = &app->next;
        } else {
            bool superseded = attempt > app->attempt;
            *link = app->next;
            catalog_free_app(&merger->catalog, app);
            /* Its last writes may have come after merger_register() had its files removed. */
            if (superseded)
                remove_files(merger, old, (struct merge_id){.shuffle = MERGE_UNSPECIFIED});
        }
        block_store_release(now);
        block_store_release(old);
    }
}

static faro_status load_app(struct merger *merger, struct block_store *dirs)
{
    prune_apps(merger);
    return catalog_load_app(&merger->catalog, dirs);
}

/* On success the mutex is held. Only the merger's thread may use *app after unlocking. */
static faro_status lock_app(struct merger *merger, struct bytes name, struct server_thread *thread,
                            struct merge_app **app)
{
    struct block_store *dirs;
    faro_status status = find_dirs(merger, name, &dirs);
    while (status == FARO_OK) {
        pthread_mutex_lock(&merger->catalog.mutex);
        if ((*app = catalog_find_app(&merger->catalog, dirs)))
            break;
        pthread_mutex_unlock(&merger->catalog.mutex);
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
    struct merged_partition *partition =
        catalog_get_partition(&merger->catalog, app, shuffle, push->reduce);
    if (!partition)
        return PUSH_UNMERGED;
    if (partition->files.failed || !block.size) {
        message_set(0, block.size ? "its partition's file could not be written" : "it is empty");
        return PUSH_UNMERGED;
    }
    if (partition_has(partition, push->map))
        return PUSH_ACCEPTED;
    if (partition_append(&merger->catalog.memory, partition, push->map, block) != FARO_OK)
        return PUSH_UNMERGED;
    merger->registry->log->metrics[METRIC_PUSHED_BYTES] += block.size;
    return PUSH_ACCEPTED;
}

faro_status merger_push(struct merger *merger, const struct rpc *push, struct bytes block,
                        struct server_thread *thread, enum push_code *code)
{
    struct partition_memory *memory = &merger->catalog.memory;
    if (memory->writer.queued_bytes > memory->buffer_bytes_max) {
        /* On the merger's thread, wait here, or a push could move between the two for ever. */
        if (thread->pool != &merger->pool)
            TRY(require_pool(thread, &merger->waiting));
        merged_writer_await_room(&memory->writer, memory->buffer_bytes_max / 2);
    }
    struct merge_app *app;
    TRY(lock_app(merger, push->app, thread, &app));
    *code = PUSH_WRONG_ATTEMPT;
    if (push->merge.attempt == app->attempt) {
        struct merge_shuffle *shuffle = catalog_get_shuffle(&merger->catalog, app, push->merge);
        if (shuffle && shuffle->merge < push->merge.merge) {
            pthread_mutex_unlock(&merger->catalog.mutex);
            TRY(require_pool(thread, &merger->pool));
            advance_shuffle(merger, app, shuffle, push->merge);
            pthread_mutex_lock(&merger->catalog.mutex);
        }
        *code = append(merger, app, shuffle, push, block);
    }
    pthread_mutex_unlock(&merger->catalog.mutex);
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
    *shuffle = current ? catalog_get_shuffle(&merger->catalog, *app, id) : NULL;
    pthread_mutex_unlock(&merger->catalog.mutex);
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
    catalog_close_shuffle(&merger->catalog, shuffle, false);
    partitions_finalize(&merger->catalog.memory, app->dirs, id, shuffle->partitions,
                        &shuffle->pending_writes);
    faro_status status = report(context, id, shuffle->partitions);
    catalog_reset_shuffle(&merger->catalog, shuffle, id.merge, MERGE_READABLE);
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
        catalog_close_shuffle(&merger->catalog, shuffle, true);
        catalog_reset_shuffle(&merger->catalog, shuffle, id.merge, MERGE_CLOSED);
        partitions_finalize(&merger->catalog.memory, app->dirs, id, NULL, &shuffle->pending_writes);
    }
    /* An earlier server may have left files under a later merge id. */
    if (rpc->merge.merge == MERGE_UNSPECIFIED)
        id.merge = INT32_MAX;
    remove_files(merger, app->dirs, id);
    return FARO_OK;
}

/* Under the mutex. */
static faro_status check_readable(struct merger *merger, const struct merge_app *app,
                                  const struct block_id *block)
{
    const struct merge_shuffle *shuffle = catalog_find_shuffle(&merger->catalog, app, block->group);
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
    pthread_mutex_unlock(&merger->catalog.mutex);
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
    struct merger *merger = CONTAINER_OF(task, struct merger, pruning.task);
    prune_apps(merger);
    merged_writer_tick(&merger->catalog.memory.writer);
    merger->pruning.pending = false;
}

void merger_tick(struct merger *merger)
{
    periodic_task_schedule(&merger->pruning, &merger->pool);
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
    merger->pruning.task.run = run_pruning;
    TRY(catalog_open(&merger->catalog, registry, backend));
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
    catalog_close(&merger->catalog);
    free(merger);
}
