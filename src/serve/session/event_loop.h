/* One core's thread. It serves its connections in turns as they become ready, and never blocks. */
#ifndef SERVE_SESSION_EVENT_LOOP_H
#define SERVE_SESSION_EVENT_LOOP_H

#include "serve/session/connection.h"

/* Which connections to close. Each includes the one before it. */
enum close_scope {
    CLOSE_NONE,
    CLOSE_TIMED_OUT,
    CLOSE_QUIET,
    CLOSE_ALL, /* and then the loop ends */
};

struct event_loop {
    struct service *service;
    uint64_t idle_ns;
    struct server_thread thread;
    bool ending;
    int wake_fd;
    LIST_HEAD(, connection) connections;

    pthread_mutex_t mutex;
    struct blocking_task *inbox;
    enum close_scope scope;
};

/* Close `loop` even after a failure. */
faro_status event_loop_open(struct event_loop *loop, struct service *service, bool uring,
                            size_t connections_max, uint64_t idle_ns);
/* Closes its connections first. Does nothing to a zeroed loop. */
void event_loop_close(struct event_loop *loop);

/* These are for any thread. */
void event_loop_add(struct event_loop *loop, struct connection *connection);
void event_loop_close_connections(struct event_loop *loop, enum close_scope scope);

#endif
