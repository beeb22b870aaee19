/*
 * The registered executors, in memory and in the state directory (docs/serve.md has the format).
 *
 * Any thread may look one up. Changes wait for disks, and are made by one thread at a time.
 */
#ifndef SERVE_FETCH_REGISTRY_H
#define SERVE_FETCH_REGISTRY_H

#include "serve/fetch/block_store.h"
#include "serve/log.h"

#define REGISTRY_BUCKETS 4096
#define REGISTRY_BODY_BYTES_MAX (128 * KIB)

/* Set the fields above the blank line, and zero the rest. */
struct registry {
    const struct roots *roots;
    struct budget *budget;
    struct log *log;
    size_t count_max;
    const char *state_path; /* optional */

    pthread_mutex_t mutex;
    int state_fd, lock_fd;
    size_t prune_from;
    size_t charged_bytes;
    struct block_store *buckets[REGISTRY_BUCKETS];
};

/* Locks the state directory, making it if need be, and loads it. Close even after a failure. */
faro_status registry_open(struct registry *registry);
void registry_close(struct registry *registry);

/* `body` is an RPC_REGISTER. On success it has reached the disk. */
faro_status registry_add(struct registry *registry, struct bytes body);
/* The caller releases *store, which is NULL after a failure. */
faro_status registry_find(struct registry *registry, struct bytes app, struct bytes executor,
                          struct block_store **store);
/* Checks about `most` more executors, and drops those whose directories are all gone. */
void registry_prune(struct registry *registry, size_t most);

#endif
