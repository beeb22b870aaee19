#include "serve/fetch/file_cache.h"

#include <stdlib.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/machine.h"
#include "io/file.h"
#include "serve/transport/poller.h"

/* Of a larger index, each request reads the words that it needs from the page cache. */
#define INDEX_BYTES_MAX (32 * KIB)
#define CONTENT_BYTES_MAX (32 * MIB)
/* fstat() does not show that a directory above was renamed, so no file is kept for long. */
#define SWEEPS_MAX 60
/* From Linux 6.5, with this number on every architecture that we build for. */
#define SYSTEM_CALL_CACHESTAT 451

static size_t bucket_of(struct file_key key)
{
    return XXH3_64bits(&key, sizeof key) % FILE_CACHE_BUCKETS;
}

static bool is_current(const struct open_file *file)
{
    struct stat now;
    return fstat(file->fd, &now) == 0 && file_unchanged(&file->about, &now);
}

static void destroy(struct blocking_task *task, struct server_thread *thread)
{
    (void)thread;
    struct open_file *file = CONTAINER_OF(task, struct open_file, closing);
    struct file_cache *cache = file->cache;
    size_t content_bytes = file->contents ? file->about.st_size : 0;
    close(file->fd);
    free(file->contents);
    free(file);
    cache->content_bytes -= content_bytes;
    budget_release(cache->budget, sizeof *file + content_bytes);
    cache->log->metrics[METRIC_OPEN_FILES]--;
}

void open_file_release(struct open_file *file)
{
    if (!file || --file->references)
        return;
    /* The last close of a deleted file frees its blocks, which waits for the disk. */
    if (is_current(file))
        destroy(&file->closing, NULL);
    else
        blocking_pool_submit(&file->root->pool, &file->closing);
}

/* Under the mutex. */
static void evict(struct open_file *file)
{
    LIST_REMOVE(file, in_bucket);
    TAILQ_REMOVE(&file->cache->by_use, file, by_use);
    file->cache->count--;
    open_file_release(file);
}

/* Under the mutex. */
static struct open_file *look_up(struct file_cache *cache, struct file_key key)
{
    struct open_file *file = LIST_FIRST(&cache->buckets[bucket_of(key)]);
    while (file && memcmp(&file->key, &key, sizeof key) != 0)
        file = LIST_NEXT(file, in_bucket);
    return file;
}

struct open_file *file_cache_find(struct file_cache *cache, struct file_key key,
                                  uint64_t arrived_ns)
{
    pthread_mutex_lock(&cache->mutex);
    struct open_file *file = look_up(cache, key);
    if (file) {
        file->references++;
        TAILQ_REMOVE(&cache->by_use, file, by_use);
        TAILQ_INSERT_TAIL(&cache->by_use, file, by_use);
    }
    pthread_mutex_unlock(&cache->mutex);
    if (!file || file->checked_ns > arrived_ns)
        return file;
    uint64_t now_ns = machine_now_ns();
    if (is_current(file)) {
        atomic_store_explicit(&file->checked_ns, now_ns, memory_order_relaxed);
        return file;
    }
    open_file_release(file); /* its replacement or the sweep evicts it */
    return NULL;
}

void file_cache_insert(struct open_file *file, struct file_key key)
{
    struct file_cache *cache = file->cache;
    file->key = key;
    file->references++;
    pthread_mutex_lock(&cache->mutex);
    struct open_file *old = look_up(cache, key);
    if (!old && cache->count >= cache->files_max)
        old = TAILQ_FIRST(&cache->by_use);
    if (old)
        evict(old);
    LIST_INSERT_HEAD(&cache->buckets[bucket_of(key)], file, in_bucket);
    TAILQ_INSERT_TAIL(&cache->by_use, file, by_use);
    cache->count++;
    pthread_mutex_unlock(&cache->mutex);
}

static faro_status load_contents(struct open_file *file, struct server_thread *thread)
{
    struct file_cache *cache = file->cache;
    size_t size = file->about.st_size;
    size_t most = MIN(CONTENT_BYTES_MAX, cache->budget->limit_bytes / 8);
    if (!size || size > INDEX_BYTES_MAX || cache->content_bytes + size > most ||
        budget_charge(cache->budget, size) != FARO_OK)
        return FARO_OK;
    uint8_t *contents = malloc(size);
    faro_status status = contents ? open_file_read(file, contents, size, 0, thread) : fail_memory();
    if (status != FARO_OK) {
        free(contents);
        budget_release(cache->budget, size);
        return status;
    }
    file->contents = contents;
    cache->content_bytes += size;
    return FARO_OK;
}

faro_status file_cache_load(struct file_cache *cache, const struct served_dir *dir,
                            const char *name, bool is_index, struct server_thread *thread,
                            struct open_file **loaded)
{
    TRY(budget_charge(cache->budget, sizeof **loaded));
    struct open_file *file = calloc(1, sizeof *file);
    uint64_t now_ns = machine_now_ns();
    faro_status status =
        file ? served_dir_open_file(dir, name, thread, &file->fd, &file->about) : fail_memory();
    if (status != FARO_OK) {
        free(file);
        budget_release(cache->budget, sizeof *file);
        return status;
    }
    file->root = dir->root;
    file->cache = cache;
    file->references = 1;
    file->checked_ns = now_ns;
    file->closing.run = destroy;
    cache->log->metrics[METRIC_OPEN_FILES]++;
    status = is_index ? load_contents(file, thread) : FARO_OK;
    if (status == FARO_OK)
        *loaded = file;
    else
        open_file_release(file);
    return status;
}

void file_cache_open(struct file_cache *cache, struct budget *budget, struct log *log,
                     size_t files_max)
{
    cache->budget = budget;
    cache->log = log;
    cache->files_max = files_max;
    pthread_mutex_init(&cache->mutex, NULL);
    TAILQ_INIT(&cache->by_use);
}

static void sweep(struct file_cache *cache, unsigned sweeps_max)
{
    for (size_t i = 0; i < FILE_CACHE_BUCKETS; i++) {
        pthread_mutex_lock(&cache->mutex);
        for (struct open_file *file = LIST_FIRST(&cache->buckets[i]), *next; file; file = next) {
            next = LIST_NEXT(file, in_bucket);
            if (++file->sweeps > sweeps_max || !is_current(file))
                evict(file);
        }
        pthread_mutex_unlock(&cache->mutex);
    }
}

void file_cache_sweep(struct file_cache *cache)
{
    if (cache->log->metrics[METRIC_OPEN_FILES])
        sweep(cache, SWEEPS_MAX);
}

void file_cache_close(struct file_cache *cache)
{
    if (cache->budget)
        sweep(cache, 0);
}

faro_status open_file_read(struct open_file *file, void *data, size_t size, uint64_t offset,
                           struct server_thread *thread)
{
    if (file->contents && offset + size <= (uint64_t)file->about.st_size) {
        memcpy(data, file->contents + offset, size);
        return FARO_OK;
    }
    if (read_resident(file->fd, data, size, offset))
        return FARO_OK;
    file->was_cold = true;
    if (!root_may_block(file->root, thread))
        return defer_to_pool(thread, &file->root->pool);
    size_t done;
    TRY(file_read(file->fd, "its file", data, size, offset, &done));
    return done == size ? FARO_OK : fail(FARO_E_CORRUPT, "its file ends too soon");
}

bool open_file_is_resident(struct open_file *file, uint64_t offset, size_t size)
{
    uint64_t range[2] = {offset, size}, counts[5] = {0}, last = offset + size - 1;
    uint64_t pages = last / getpagesize() - offset / getpagesize() + 1;
    uint8_t byte;
    bool counted = syscall(SYSTEM_CALL_CACHESTAT, file->fd, range, counts, 0) == 0;
    bool resident = counted ? counts[0] >= pages : read_resident(file->fd, &byte, 1, offset);
    /* cachestat also counts pages that are still being read ahead, so try the last byte. */
    if (resident && (!counted || file->was_cold))
        resident = read_resident(file->fd, &byte, 1, last);
    if (!resident)
        file->was_cold = true;
    return resident;
}
