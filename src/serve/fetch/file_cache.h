/*
 * Open files, and the contents of small indexes, shared by all threads.
 *
 * A file is checked with fstat() between a request and its reply, so no request gets one that had
 * been deleted, replaced, renamed or resized. One check serves all the requests that came before
 * it. The sweep closes files that nobody asks for again, which gives their space back. inotify
 * would save the call, but has a limit on watches for each user.
 */
#ifndef SERVE_FETCH_FILE_CACHE_H
#define SERVE_FETCH_FILE_CACHE_H

#include <sys/queue.h>

#include "serve/fetch/roots.h"
#include "serve/log.h"

#define FILE_CACHE_BUCKETS 16384

struct file_key {
    uint64_t store;
    int64_t item;
    int32_t group;
    uint32_t kind;
};

struct open_file {
    int fd;
    struct stat about;
    struct root *root;
    uint8_t *contents; /* all of it, or NULL */

    /* Private. */
    struct file_cache *cache;
    struct file_key key;
    _Atomic size_t references; /* the cache is one, while it has the file */
    _Atomic uint64_t checked_ns;
    _Atomic bool was_cold; /* a read has missed the cache, so read-ahead may be running */
    unsigned sweeps;
    LIST_ENTRY(open_file) in_bucket;
    TAILQ_ENTRY(open_file) by_use;
    struct blocking_task closing;
};

struct file_cache {
    struct budget *budget;
    struct log *log;
    size_t files_max, count;
    _Atomic size_t content_bytes;
    pthread_mutex_t mutex;
    TAILQ_HEAD(, open_file) by_use; /* the least recent first */
    LIST_HEAD(, open_file) buckets[FILE_CACHE_BUCKETS];
};

/* `cache` is zeroed. Close it before the roots. */
void file_cache_open(struct file_cache *cache, struct budget *budget, struct log *log,
                     size_t files_max);
void file_cache_close(struct file_cache *cache);
void file_cache_sweep(struct file_cache *cache);

/* Returns a file that was found unchanged after `arrived_ns`, or NULL. The caller releases it. */
struct open_file *file_cache_find(struct file_cache *cache, struct file_key key,
                                  uint64_t arrived_ns);
/* Opens a file, which the caller releases. It is not in the cache yet. May be DEFERRED. */
faro_status file_cache_load(struct file_cache *cache, const struct served_dir *dir,
                            const char *name, bool is_index, struct server_thread *thread,
                            struct open_file **file);
void file_cache_insert(struct open_file *file, struct file_key key);

/* Takes NULL. */
void open_file_release(struct open_file *file);
/* Reads all of `size`, or fails. `thread` may be NULL. May be DEFERRED. */
faro_status open_file_read(struct open_file *file, void *data, size_t size, uint64_t offset,
                           struct server_thread *thread);
/* Whether sending this range would not wait for the disk. */
bool open_file_is_resident(struct open_file *file, uint64_t offset, size_t size);

#endif
