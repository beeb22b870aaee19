/* A relay on loopback, for one client at a time, that harms what passes through it. */
#ifndef TESTS_SERVE_PROXY_H
#define TESTS_SERVE_PROXY_H

#include <pthread.h>

#include "support/support.h"

/* Places count the bytes of one direction from 1, over all connections. 0 is never. */
struct mischief {
    uint64_t cut_within; /* each connection ends after a random number of reply bytes up to this */
    uint64_t seed;
    uint64_t flip_replies_at[2], flip_request_at;
    uint64_t silent_at; /* that connection passes nothing more, but stays open */
    uint64_t dead_at;   /* that connection is cut, and so is every later one */
};

/* Set `mischief` and zero the rest. The counts may be read once it has stopped. */
struct proxy {
    struct mischief mischief;
    uint64_t connections, reply_bytes, request_bytes;
    int listener;
    pthread_t thread;
};

/* Sets $PROXY to its address. For each connection, it reads the server's port from "port". */
void proxy_start(struct proxy *proxy);
/* The client must have ended. */
void proxy_stop(struct proxy *proxy);

#endif
