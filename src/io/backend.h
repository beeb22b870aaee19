/*
 * What a back end provides to io/queue.c. It moves an operation's remaining bytes once, reports
 * the result with io_complete(), and leaves retrying to the queue.
 */
#ifndef IO_BACKEND_H
#define IO_BACKEND_H

#include "io/queue.h"

/* A back end's own queue begins with this. */
struct io_queue {
    const struct io_backend *backend;
    unsigned running;
};

struct io_backend {
    const char *name;
    faro_status (*open)(bool roaming, struct io_queue **queue);
    void (*close)(struct io_queue *queue);
    void (*enqueue)(struct io_queue *queue, struct io_op *op);
    /* Submits, and completes what it can; with `wait`, one transfer at least. */
    void (*reap)(struct io_queue *queue, bool wait);
    /* Optional. */
    void (*pin)(struct io_queue *queue, const struct iovec *buffers, unsigned count);
};

/* Whether this host lets us make a ring that reads and writes. */
faro_status io_uring_backend_probe(void);

/* `result` is a count of bytes or a negated errno value. May enqueue `op` again. */
void io_complete(struct io_queue *queue, struct io_op *op, ssize_t result);

#endif
