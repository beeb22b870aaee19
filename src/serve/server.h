/*
 * The segment server: Spark's external shuffle service, and byte ranges of our own datasets.
 *
 *     caller's thread   accepts, and once a second sweeps the caches
 *     event loops       one for each core: sockets, and whatever the page cache has
 *     blocking pools    wait for disks: one for each root, the registry, maintenance, the merger
 *
 * The caller ignores or blocks SIGPIPE, which sendfile() cannot be told not to raise.
 */
#ifndef SERVE_SERVER_H
#define SERVE_SERVER_H

#include "runtime/engine.h"
#include "serve/auth/security.h"

struct server;

/* Its strings must last until the server is closed. Zero or NULL asks for the default. */
struct server_options {
    const char *const *roots;
    size_t root_count;
    const char *listen; /* HOST:PORT */
    const char *state_path, *metrics_path;
    uint64_t connections_max, registrations_max;
    uint64_t idle_seconds, drain_seconds;
    void (*log)(void *context, const char *line); /* required; called from any thread */
    void *log_context;
    struct security_options security;
    bool push;
};

/* Restores the state, then listens, and logs the address. */
faro_status server_open(struct faro_engine *engine, const struct server_options *options,
                        struct server **server);
/* Serves until `stop_fd` is readable. Then lets open fetches end, unless it is readable again. */
faro_status server_run(struct server *server, int stop_fd);
/* Takes NULL. */
void server_close(struct server *server);

/* For tests. */
struct service *server_service(struct server *server);

#endif
