#include "support/wrap/deferred.h"

#include <stdlib.h>
#include <unistd.h>

/* As deep as a ring. */
#define PENDING_MAX 64

struct deferred_queue {
    struct io_queue queue;
    struct pending {
        struct io_op *op;
        uint64_t turn;
        ssize_t result;
    } pending[PENDING_MAX]; /* oldest first */
    unsigned count;
};

_Atomic uint64_t deferred_overtakings;

static faro_status deferred_open(bool movable, struct io_queue **queue)
{
    (void)movable;
    struct deferred_queue *deferred = calloc(1, sizeof *deferred);
    if (!deferred)
        return fail_memory();
    deferred->queue.backend = &deferred_backend;
    *queue = &deferred->queue;
    return FARO_OK;
}

static void deferred_close(struct io_queue *queue)
{
    free(queue);
}

static ssize_t transfer(const struct io_op *op)
{
    uint8_t *data = (uint8_t *)op->data + op->done;
    size_t size = op->size - op->done;
    off_t offset = (off_t)(op->offset + op->done);
    ssize_t moved =
        op->write ? pwrite(op->fd, data, size, offset) : pread(op->fd, data, size, offset);
    return moved < 0 ? -errno : moved;
}

static void deferred_reap(struct io_queue *queue, bool wait)
{
    struct deferred_queue *deferred = (struct deferred_queue *)queue;
    struct pending *all = deferred->pending;
    for (; deferred->count; wait = false) {
        unsigned least = 0;
        for (unsigned i = 1; i < deferred->count; i++)
            least = all[i].turn < all[least].turn ? i : least;
        struct pending next = all[least];
        if (!deferred_is_due(next.turn, wait))
            return;
        deferred_overtakings += least > 0;
        memmove(all + least, all + least + 1, (--deferred->count - least) * sizeof *all);
        io_complete(queue, next.op, deferred_moves_at_once ? next.result : transfer(next.op));
    }
}

static void deferred_enqueue(struct io_queue *queue, struct io_op *op)
{
    struct deferred_queue *deferred = (struct deferred_queue *)queue;
    while (deferred->count == PENDING_MAX)
        deferred_reap(queue, true);
    uint64_t turn = deferred_turn(op);
    deferred->pending[deferred->count++] =
        (struct pending){op, turn, deferred_moves_at_once ? transfer(op) : 0};
}

const struct io_backend deferred_backend = {
    .name = deferred_name,
    .open = deferred_open,
    .close = deferred_close,
    .enqueue = deferred_enqueue,
    .reap = deferred_reap,
};
