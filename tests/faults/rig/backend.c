/*
 * What `--io auto` means in this build: a back end that completes transfers in a random order, and
 * moves their bytes only then. So a buffer that is reused or read too soon spoils the output.
 */
#include "rig.h"

#include <stdlib.h>
#include <unistd.h>

#include "io/backend.h"

#define PENDING_MAX 64

struct late_queue {
    struct io_queue queue;
    struct io_op *pending[PENDING_MAX];
    unsigned count;
};

static const struct io_backend late_backend;

static faro_status late_open(bool roaming, struct io_queue **queue)
{
    (void)roaming;
    struct late_queue *late = calloc(1, sizeof *late);
    if (!late)
        return fail_memory();
    late->queue.backend = &late_backend;
    *queue = &late->queue;
    return FARO_OK;
}

static void late_close(struct io_queue *queue)
{
    free(queue);
}

static void late_reap(struct io_queue *queue, bool wait)
{
    struct late_queue *late = (struct late_queue *)queue;
    if (!late->count || (!wait && fault_random() % 4))
        return;
    unsigned chosen = fault_random() % late->count;
    struct io_op *op = late->pending[chosen];
    overtakings += chosen > 0;
    late->count--;
    for (unsigned i = chosen; i < late->count; i++)
        late->pending[i] = late->pending[i + 1];
    io_sync_backend.enqueue(queue, op);
}

static void late_enqueue(struct io_queue *queue, struct io_op *op)
{
    struct late_queue *late = (struct late_queue *)queue;
    while (late->count == PENDING_MAX)
        late_reap(queue, true);
    late->pending[late->count++] = op;
}

static const struct io_backend late_backend = {
    .name = "late",
    .open = late_open,
    .close = late_close,
    .enqueue = late_enqueue,
    .reap = late_reap,
};

WRAPPER(faro_status, io_backend_choose, (faro_io choice, const struct io_backend **backend))
{
    *backend = &late_backend;
    /* A host that refuses rings gets the fall-back, as with the real `auto`. */
    if (choice != FARO_IO_AUTO)
        return real_io_backend_choose(choice == FARO_IO_URING ? FARO_IO_AUTO : choice, backend);
    return FARO_OK;
}
