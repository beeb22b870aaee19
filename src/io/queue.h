/*
 * Reads and writes that run while their owner works. One thread uses a queue at a time.
 *
 * io_start() an operation, then io_finish() it. In between, the operation and its buffer belong
 * to the queue. Short transfers and interruptions are continued here, so a finished write is
 * whole, and a finished read is whole unless the file ended. A file that rejects a direct transfer
 * goes on through the page cache.
 *
 * This is for files with offsets. Pipes and sockets use the blocking calls in io/file.h.
 */
#ifndef IO_QUEUE_H
#define IO_QUEUE_H

#include <stdatomic.h>
#include <sys/uio.h>

#include "io/file.h"

struct io_op {
    bool write;
    bool direct; /* the descriptor has O_DIRECT, so an unaligned result is the end of the file */
    int fd;
    void *data;
    size_t size;
    uint64_t offset;
    _Atomic uint64_t
        *load; /* optional: a count of bytes in flight, which includes `size` while busy */

    /* Results. */
    bool busy;
    int error; /* an errno value */
    size_t done;

    struct profiled_disk *disk; /* the queue's, for base/profiler.h */
};

/* A back end's own queue begins with this. */
struct io_queue {
    const struct io_backend *backend;
    unsigned running;
};

/* Each transfer is tried once and reported with io_complete(). The queue does any retrying. */
struct io_backend {
    const char *name;
    faro_status (*open)(bool movable, struct io_queue **queue);
    void (*close)(struct io_queue *queue);
    void (*enqueue)(struct io_queue *queue, struct io_op *op);
    /* Submits, and completes what it can; with `wait`, one transfer at least. */
    void (*reap)(struct io_queue *queue, bool wait);
    /* Optional. */
    void (*pin)(struct io_queue *queue, const struct iovec *buffers, unsigned count);
};

extern const struct io_backend io_uring_backend, io_sync_backend;

/* Tries io_uring once, and falls back or fails as `choice` says. */
faro_status io_backend_choose(faro_io choice, const struct io_backend **backend);

/* `movable` lets the queue pass between threads, while it is idle, at a small cost. */
faro_status io_queue_open(const struct io_backend *backend, bool movable, struct io_queue **queue);
/* Waits for whatever still runs. Takes NULL. */
void io_queue_close(struct io_queue *queue);

/* Pins buffers for direct I/O, in place of earlier ones, if the host allows. None unpins. */
void io_register(struct io_queue *queue, const struct iovec *buffers, unsigned count);

/* Queues `op` without a system call; io_submit() or any wait sends it on. */
void io_enqueue(struct io_queue *queue, struct io_op *op);
/* Sends what is queued, and notices what has completed. Never waits. */
void io_submit(struct io_queue *queue);
void io_start(struct io_queue *queue, struct io_op *op);
/* Waits for any one transfer. The profiler charges the wait to `oldest`, which is busy. */
void io_await(struct io_queue *queue, const struct io_op *oldest);
/* Waits until `op` is not busy. Returns its errno value, or 0. */
int io_finish(struct io_queue *queue, struct io_op *op);

/* For the back ends. */
/* Whether this host lets us make a ring that reads and writes. */
faro_status io_uring_backend_probe(void);

/* `result` is a count of bytes or a negated errno value. May enqueue `op` again. */
void io_complete(struct io_queue *queue, struct io_op *op, ssize_t result);

#endif
