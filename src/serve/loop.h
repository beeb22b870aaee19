/* One core's thread. It gives turns to its connections as they become ready, and never waits. */
#ifndef SERVE_LOOP_H
#define SERVE_LOOP_H

#include "serve/connection.h"

/* In rising order: each closes all that the one before it does. */
enum cull {
    CULL_NONE,
    CULL_IDLE,
    CULL_QUIET,
    CULL_ALL, /* and then the loop ends */
};

struct loop {
    struct service *service;
    uint64_t idle_ns;
    struct runner runner;
    bool ending;
    int wake_fd;
    LIST_HEAD(, connection) connections;

    pthread_mutex_t mutex;
    struct task *inbox;
    enum cull cull;
};

/* Close `loop` even after a failure. */
faro_status loop_open(struct loop *loop, struct service *service, bool uring,
                      size_t connections_max, uint64_t idle_ns);
/* Closes its connections first. Takes a zeroed loop. */
void loop_close(struct loop *loop);

/* These are for any thread. */
void loop_adopt(struct loop *loop, struct connection *connection);
void loop_cull(struct loop *loop, enum cull cull);

#endif
