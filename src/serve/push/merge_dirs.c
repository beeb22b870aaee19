#include "serve/push/merge_dirs.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/directory.h"
#include "serve/fetch/blocks.h"

/* The number is the version of the markers' format. */
#define MARKERS_DIR "faro-finalized-1"
#define MARKER_PREFIX "shuffle_"

/* Spark hashes a file's name as UTF-16. Our hash of its bytes agrees only for ASCII. */
static faro_status check_app(struct bytes app)
{
    bool plain = app.size <= MERGE_APP_BYTES_MAX;
    for (size_t i = 0; i < app.size; i++)
        plain &= app.data[i] >= ' ' && app.data[i] <= '~' && app.data[i] != '/';
    if (!plain)
        return fail(FARO_E_ARGUMENT,
                    "its id must be at most %d bytes of printable ASCII, with no '/'",
                    MERGE_APP_BYTES_MAX);
    return FARO_OK;
}

faro_status merge_dirs_attempt(const struct block_store *dirs, int32_t *attempt)
{
    struct rpc rpc;
    struct merge_settings settings;
    TRY(check_app(dirs->app));
    TRY(rpc_decode(dirs->request, &rpc));
    TRY(merge_settings_decode(rpc.manager, &settings));
    *attempt = settings.attempt;
    return settings.dir[0] ? FARO_OK : fail(FARO_E_ARGUMENT, "it has no merge directories");
}

/* The result ends with a slash. */
static struct bytes parent_of(struct bytes dir)
{
    while (dir.size && dir.data[dir.size - 1] == '/')
        dir.size--;
    while (dir.size && dir.data[dir.size - 1] != '/')
        dir.size--;
    return dir;
}

static void put_registration(struct wire_writer *out, const struct rpc *rpc, struct bytes name)
{
    struct wire_reader dirs = rpc->list.items;
    wire_put_u8(out, RPC_REGISTER);
    wire_put_str(out, rpc->app);
    wire_put_str(out, bytes_of_string(WIRE_MERGER));
    wire_put_i32(out, rpc->list.count);
    for (uint32_t i = 0; i < rpc->list.count; i++) {
        struct bytes parent = parent_of(wire_get_str(&dirs));
        wire_put_i32(out, parent.size + name.size);
        wire_put_bytes(out, parent);
        wire_put_bytes(out, name);
    }
    wire_put_i32(out, rpc->subdirs);
    wire_put_str(out, rpc->manager);
}

static faro_status add_registration(struct registry *registry, const struct rpc *rpc,
                                    struct bytes name)
{
    struct wire_writer measure = {0};
    struct region body = {0};
    put_registration(&measure, rpc, name);
    TRY(region_reserve(&body, registry->budget, measure.size));
    put_registration(&(struct wire_writer){body.data, measure.size, 0}, rpc, name);
    faro_status status = registry_add(registry, (struct bytes){body.data, measure.size});
    region_free(&body);
    return status;
}

faro_status merge_dirs_register(struct registry *registry, const struct rpc *registration,
                                struct block_store **replaced)
{
    struct merge_settings settings;
    *replaced = NULL;
    TRY(merge_settings_decode(registration->manager, &settings));
    if (!settings.dir[0])
        return FARO_OK;
    TRY(check_app(registration->app));

    struct block_store *old;
    int32_t attempt;
    bool known =
        registry_find(registry, registration->app, bytes_of_string(WIRE_MERGER), &old) == FARO_OK &&
        merge_dirs_attempt(old, &attempt) == FARO_OK;
    faro_status status = FARO_OK;
    if (!known || settings.attempt > attempt) {
        status = add_registration(registry, registration, bytes_of_string(settings.dir));
        *replaced = known && status == FARO_OK ? block_store_retain(old) : NULL;
    }
    block_store_release(old);
    return status;
}

faro_status merge_marker_create(const struct block_store *dirs, uint32_t dir, struct merge_id id)
{
    char name[2 * NAME_MAX];
    snprintf(name, sizeof name, MARKERS_DIR "/" MARKER_PREFIX "%.*s_%d_%d", (int)dirs->app.size,
             (const char *)dirs->app.data, id.shuffle, id.merge);
    int fd = served_dir_open(&dirs->dirs[dir], name, O_WRONLY | O_CREAT | O_EXCL);
    if (fd >= 0)
        close(fd);
    else if (errno != EEXIST)
        return fail_errno("cannot create %s", served_path(&dirs->dirs[dir], name).text);
    return FARO_OK;
}

/* A visit to each of one application's files in a subdirectory. */
struct merged_listing {
    char prefix[NAME_MAX + 1];
    bool of_partitions;
    merge_marker_fn *visit; /* NULL to remove the files, up to `upto` */
    void *context;
    struct merge_id upto;
    struct log *log;
};

static faro_status visit_entry(void *context, int dir_fd, const char *name, bool is_dir)
{
    const struct merged_listing *listing = context;
    struct merge_id id = {0}, upto = listing->upto;
    if (is_dir ||
        !merged_name_decode(bytes_of_string(name), listing->prefix, listing->of_partitions, &id))
        return FARO_OK;
    if (listing->visit)
        return listing->visit(listing->context, id);
    if (upto.shuffle != MERGE_UNSPECIFIED && (id.shuffle != upto.shuffle || id.merge > upto.merge))
        return FARO_OK;
    if (unlinkat(dir_fd, name, 0) == 0)
        listing->log->metrics[METRIC_REMOVED_FILES] += listing->of_partitions;
    else if (errno != ENOENT)
        log_limited(listing->log, "cannot remove %s: %m", name);
    return FARO_OK;
}

static void set_prefix(struct merged_listing *listing, const char *prefix, struct bytes app)
{
    snprintf(listing->prefix, sizeof listing->prefix, "%s%.*s", prefix, (int)app.size,
             (const char *)app.data);
}

static faro_status list_subdir(const struct served_dir *dir, const char *name,
                               directory_entry_fn *visit, struct merged_listing *listing)
{
    int fd = served_dir_open(dir, name, O_PATH | O_DIRECTORY);
    if (fd < 0)
        return errno == ENOENT ? FARO_OK
                               : fail_errno("cannot list %s", served_path(dir, name).text);
    faro_status status = directory_list(fd, ".", visit, listing);
    close(fd);
    return status;
}

faro_status merge_markers_list(const struct block_store *dirs, merge_marker_fn *visit,
                               void *context)
{
    struct merged_listing listing = {.visit = visit, .context = context};
    set_prefix(&listing, MARKER_PREFIX, dirs->app);
    for (uint32_t i = 0; i < dirs->dir_count; i++)
        TRY(list_subdir(&dirs->dirs[i], MARKERS_DIR, visit_entry, &listing));
    return FARO_OK;
}

static faro_status visit_subdir(void *context, int dir_fd, const char *name, bool is_dir)
{
    const struct merged_listing *listing = context;
    if (is_dir && !name[strspn(name, "0123456789abcdef")] &&
        directory_list(dir_fd, name, visit_entry, context) != FARO_OK)
        log_limited(listing->log, "%s", message_get());
    return FARO_OK;
}

void merge_dirs_remove_files(const struct block_store *dirs, struct merge_id id, struct log *log)
{
    struct merged_listing files = {.of_partitions = true, .upto = id, .log = log};
    struct merged_listing markers = {.upto = id, .log = log};
    set_prefix(&files, MERGED_PREFIX, dirs->app);
    set_prefix(&markers, MARKER_PREFIX, dirs->app);
    for (uint32_t i = 0; i < dirs->dir_count; i++) {
        faro_status status = list_subdir(&dirs->dirs[i], ".", visit_subdir, &files);
        if (status == FARO_OK && id.shuffle == MERGE_UNSPECIFIED)
            status = list_subdir(&dirs->dirs[i], MARKERS_DIR, visit_entry, &markers);
        if (status != FARO_OK)
            log_limited(log, "%s", message_get());
    }
}
