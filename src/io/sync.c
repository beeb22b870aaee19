/* The plain back end: each operation is done, with pread or pwrite, by the time it is queued. */
#include <stdlib.h>
#include <unistd.h>

#include "io/queue.h"

static faro_status sync_open(bool movable, struct io_queue **queue)
{
    (void)movable;
    *queue = calloc(1, sizeof **queue);
    if (!*queue)
        return fail_memory();
    (*queue)->backend = &io_sync_backend;
    return FARO_OK;
}

static void sync_close(struct io_queue *queue)
{
    free(queue);
}

static void sync_enqueue(struct io_queue *queue, struct io_op *op)
{
    uint8_t *data = (uint8_t *)op->data + op->done;
    size_t size = op->size - op->done;
    off_t offset = (off_t)(op->offset + op->done);
    ssize_t moved =
        op->write ? pwrite(op->fd, data, size, offset) : pread(op->fd, data, size, offset);
    io_complete(queue, op, moved < 0 ? -errno : moved);
}

static void sync_reap(struct io_queue *queue, bool wait)
{
    (void)queue, (void)wait;
}

const struct io_backend io_sync_backend = {
    .name = "sync",
    .open = sync_open,
    .close = sync_close,
    .enqueue = sync_enqueue,
    .reap = sync_reap,
};
