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

#include "base/bytes.h"
#include "base/status.h"

/* O_DIRECT wants buffers, sizes and offsets in multiples of this. */
#define IO_ALIGN (4 * KIB)

struct io_op {
    bool write;
    bool direct; /* the descriptor has O_DIRECT, so an unaligned result is the end of the file */
    int fd;
    void *data;
    size_t size;
    uint64_t offset;
    _Atomic uint64_t *load; /* optional: holds `size` more while the operation runs */

    /* Results. */
    bool busy;
    int error; /* an errno value */
    size_t done;

    struct watched_disk *disk; /* the queue's, for base/watch.h */
};

struct io_queue;
struct io_backend;

extern const struct io_backend io_uring_backend, io_sync_backend;

/* Tries io_uring once, and falls back or fails as `choice` says. */
faro_status io_backend_choose(faro_io choice, const struct io_backend **backend);
const char *io_backend_name(const struct io_backend *backend);

/* `roaming` lets the queue pass between threads, while it is idle, at a small cost. */
faro_status io_queue_open(const struct io_backend *backend, bool roaming, struct io_queue **queue);
/* Waits for whatever still runs. Takes NULL. */
void io_queue_close(struct io_queue *queue);

/* Pins buffers for direct I/O, in place of earlier ones, if the host allows. None unpins. */
void io_register(struct io_queue *queue, const struct iovec *buffers, unsigned count);

/* Queues `op` without a system call; io_submit() or any wait sends it on. */
void io_enqueue(struct io_queue *queue, struct io_op *op);
/* Sends what is queued, and notices what has completed. Never waits. */
void io_submit(struct io_queue *queue);
void io_start(struct io_queue *queue, struct io_op *op);
/* Waits for any one transfer. `oldest` is busy, and takes the blame for the time. */
void io_await(struct io_queue *queue, const struct io_op *oldest);
/* Waits until `op` is not busy. Returns its errno value, or 0. */
int io_finish(struct io_queue *queue, struct io_op *op);

#endif
