#include "serve/fetch/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "io/atomic.h"
#include "io/directory.h"
#include "io/file.h"
#include "io/lock.h"
#include "serve/transport/request.h"

#define STATE_MAGIC "FAROREG1"
#define STATE_SUFFIX ".executor"
#define STATE_WORD_BYTES sizeof(uint64_t)

static XXH128_hash_t hash_of(struct bytes app, struct bytes executor)
{
    return XXH3_128bits_withSeed(executor.data, executor.size, XXH3_64bits(app.data, app.size));
}

/* The link that points to this executor, or else the one that ends its bucket. */
static struct block_store **link_of(struct registry *registry, struct bytes app,
                                    struct bytes executor)
{
    struct block_store **link = &registry->buckets[hash_of(app, executor).low64 % REGISTRY_BUCKETS];
    while (*link && !(bytes_equal((*link)->app, app) && bytes_equal((*link)->executor, executor)))
        link = &(*link)->next;
    return link;
}

static size_t bytes_of(const struct block_store *store)
{
    return store ? store->charged_bytes : 0;
}

/* Puts `store`, or nothing for NULL, in the place of whatever `link` points to. */
static void replace(struct registry *registry, struct block_store **link, struct block_store *store)
{
    pthread_mutex_lock(&registry->mutex);
    struct block_store *old = *link, *rest = old ? old->next : NULL;
    if (store)
        store->next = rest;
    *link = store ?: rest;
    pthread_mutex_unlock(&registry->mutex);
    registry->log->metrics[METRIC_REGISTRATIONS] += !!store - !!old;
    registry->charged_bytes += bytes_of(store) - bytes_of(old);
    block_store_release(old);
}

faro_status registry_find(struct registry *registry, struct bytes app, struct bytes executor,
                          struct block_store **store)
{
    pthread_mutex_lock(&registry->mutex);
    *store = block_store_retain(*link_of(registry, app, executor));
    pthread_mutex_unlock(&registry->mutex);
    if (!*store)
        return fail(FARO_E_ARGUMENT, "executor %s of %s is not registered",
                    quoted_text(executor).text, quoted_text(app).text);
    return FARO_OK;
}

/* Sets *made, for the caller to release, even on some failures. */
static faro_status make_store(struct registry *registry, struct bytes body,
                              struct block_store **made)
{
    struct rpc rpc;
    TRY(rpc_decode(body, &rpc));
    if (rpc.kind != RPC_REGISTER)
        return fail(FARO_E_CORRUPT, "it is not a registration");
    TRY(block_store_create(registry->budget, body, rpc.list.count, body.size, made));
    struct block_store *store = *made;
    TRY(rpc_decode(store->request, &rpc));
    store->app = rpc.app;
    store->executor = rpc.executor;
    store->subdirs = rpc.subdirs;
    for (uint32_t i = 0; i < store->dir_count; i++)
        TRY(roots_locate(registry->roots, wire_get_str(&rpc.list.items), NULL, &store->dirs[i]));
    return FARO_OK;
}

static struct short_text state_name(const struct block_store *store)
{
    struct short_text name;
    XXH128_hash_t hash = hash_of(store->app, store->executor);
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 STATE_SUFFIX, hash.high64,
             hash.low64);
    return name;
}

static faro_status save(struct registry *registry, const struct block_store *store)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", registry->state_path, state_name(store).text);
    struct bytes body = store->request;
    uint8_t head[2 * STATE_WORD_BYTES] = STATE_MAGIC;
    store_be64(head + STATE_WORD_BYTES, XXH3_64bits(body.data, body.size));

    struct atomic_file file = {0};
    faro_status status = atomic_open(&file, path);
    status = status ?: file_write(file.fd, path, head, sizeof head, 0);
    status = status ?: file_write(file.fd, path, body.data, body.size, sizeof head);
    status = status ?: atomic_commit(&file, true);
    atomic_close(&file);
    return status;
}

static faro_status admit(struct registry *registry, struct block_store *store)
{
    for (uint32_t i = 0; i < store->dir_count; i++) {
        int error = served_dir_probe(&store->dirs[i]);
        if (error)
            return fail_system(error, "cannot enter %s without following a symbolic link",
                               served_path(&store->dirs[i], "").text);
    }
    struct block_store **link = link_of(registry, store->app, store->executor);
    if (!*link && registry->log->metrics[METRIC_REGISTRATIONS] >= registry->count_max)
        return fail(FARO_E_LIMIT, "%zu executors are registered; raise {max-registrations}",
                    registry->count_max);
    /* Registrations outlast connections and restarts, so they must never fill the budget. */
    size_t most = registry->budget->limit_bytes / 4;
    if (registry->charged_bytes + bytes_of(store) - bytes_of(*link) > most)
        return fail(FARO_E_LIMIT,
                    "registrations have reached their limit of %s; raise the server's {memory}",
                    size_text(most).text);
    if (registry->state_path)
        TRY(save(registry, store));
    replace(registry, link, block_store_retain(store));
    log_event(registry->log, "registered executor %s of %s", quoted_text(store->executor).text,
              quoted_text(store->app).text);
    return FARO_OK;
}

faro_status registry_add(struct registry *registry, struct bytes body)
{
    if (body.size > REGISTRY_BODY_BYTES_MAX)
        return fail(FARO_E_LIMIT, "a registration is beyond the limit of %s",
                    size_text(REGISTRY_BODY_BYTES_MAX).text);
    struct block_store *store = NULL;
    faro_status status = make_store(registry, body, &store) ?: admit(registry, store);
    block_store_release(store);
    return status;
}

/* Other errors do not count as gone, since a failing disk may come back. */
static bool is_gone(const struct block_store *store)
{
    for (uint32_t i = 0; i < store->dir_count; i++) {
        int error = served_dir_probe(&store->dirs[i]);
        if (error != ENOENT && error != ENOTDIR)
            return false;
    }
    return true;
}

void registry_prune(struct registry *registry, size_t most)
{
    for (size_t buckets = 0, seen = 0; buckets < REGISTRY_BUCKETS && seen < most; buckets++) {
        struct block_store **link = &registry->buckets[registry->prune_from++ % REGISTRY_BUCKETS];
        for (struct block_store *store; (store = *link); seen++) {
            if (!is_gone(store)) {
                link = &store->next;
                continue;
            }
            if (registry->state_path)
                unlinkat(registry->state_fd, state_name(store).text, 0);
            log_event(registry->log, "dropped executor %s of %s: its directories are gone",
                      quoted_text(store->executor).text, quoted_text(store->app).text);
            replace(registry, link, NULL);
        }
    }
}

static faro_status restore(struct registry *registry, struct bytes content)
{
    struct wire_reader reader = {.rest = content};
    struct bytes magic = wire_get_bytes(&reader, STATE_WORD_BYTES);
    uint64_t checksum = wire_get_i64(&reader);
    if (reader.bad || !bytes_equal(magic, bytes_of_string(STATE_MAGIC)) ||
        checksum != XXH3_64bits(reader.rest.data, reader.rest.size))
        return fail(FARO_E_CORRUPT, "it is damaged, or from a later release");
    struct block_store *store = NULL;
    faro_status status = make_store(registry, reader.rest, &store);
    if (status == FARO_OK)
        replace(registry, link_of(registry, store->app, store->executor),
                block_store_retain(store));
    block_store_release(store);
    return status;
}

/* Logs and skips a bad file, so that the other executors are still served. */
static faro_status load_entry(void *context, int dir_fd, const char *name, bool is_dir)
{
    struct registry *registry = context;
    const char *suffix = strrchr(name, '.');
    if (is_dir || !suffix || strcmp(suffix, STATE_SUFFIX) != 0)
        return FARO_OK;
    uint8_t content[2 * STATE_WORD_BYTES + REGISTRY_BODY_BYTES_MAX];
    size_t size = 0;
    int fd = directory_open(dir_fd, name, O_RDONLY | O_NONBLOCK);
    faro_status status = fd < 0 ? fail_errno("cannot open it")
                                : file_read(fd, name, content, sizeof content, 0, &size);
    if (fd >= 0)
        close(fd);
    status = status ?: restore(registry, (struct bytes){content, size});
    if (status != FARO_OK && status != FARO_E_MEMORY)
        log_event(registry->log, "passing over %s/%s: %s", registry->state_path, name,
                  message_get());
    return status == FARO_E_MEMORY ? status : FARO_OK;
}

faro_status registry_open(struct registry *registry)
{
    const char *path = registry->state_path;
    pthread_mutex_init(&registry->mutex, NULL);
    registry->state_fd = registry->lock_fd = -1;
    if (!path)
        return FARO_OK;
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return fail_errno("cannot make the state directory %s", path);
    registry->state_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (registry->state_fd < 0 || access(path, W_OK) != 0)
        return fail_errno("cannot use the state directory %s", path);
    registry->lock_fd = lock_take(registry->state_fd);
    if (registry->lock_fd < 0)
        return errno == EWOULDBLOCK
                   ? fail(FARO_E_ARGUMENT, "another server keeps its state in %s", path)
                   : fail_errno("cannot lock %s", path);
    TRY(directory_list(registry->state_fd, ".", load_entry, registry));
    registry_prune(registry, SIZE_MAX);
    log_event(registry->log, "registrations restored from %s: %" PRIu64, path,
              atomic_load(&registry->log->metrics[METRIC_REGISTRATIONS]));
    return FARO_OK;
}

void registry_close(struct registry *registry)
{
    if (!registry->roots)
        return;
    for (size_t i = 0; i < REGISTRY_BUCKETS; i++)
        while (registry->buckets[i])
            replace(registry, &registry->buckets[i], NULL);
    lock_drop(registry->state_fd, &registry->lock_fd);
    if (registry->state_fd >= 0)
        close(registry->state_fd);
}
