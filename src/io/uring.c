/* The io_uring back end: one ring for each queue. */
#include <liburing.h>
#include <sched.h>
#include <stdlib.h>

#include "io/queue.h"

#define RING_ENTRIES 64
#define PINNED_MAX 16

struct ring {
    struct io_queue queue;
    struct io_uring uring;
    unsigned in_kernel; /* transfers that have a slot; at most RING_ENTRIES, so none overflows */
    struct iovec pinned[PINNED_MAX];
    unsigned pinned_count;
};

static struct ring *ring_of(struct io_queue *queue)
{
    return (struct ring *)queue;
}

static faro_status ring_open(bool movable, struct io_queue **queue)
{
    struct ring *ring = calloc(1, sizeof *ring);
    if (!ring)
        return fail_memory();
    /*
     * IORING_SETUP_COOP_TASKRUN, from Linux 5.19, saves an interrupt for each completion. So would
     * IORING_SETUP_DEFER_TASKRUN, but it ties the ring to one thread, and the kernel would not
     * retry a transfer until we next entered the ring, perhaps after a long sort.
     */
    unsigned flags = movable ? 0 : IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG;
    int result = io_uring_queue_init(RING_ENTRIES, &ring->uring, flags);
    if (result == -EINVAL)
        result = io_uring_queue_init(RING_ENTRIES, &ring->uring, 0);
    if (result < 0) {
        free(ring);
        return fail_system(-result, "io_uring is refused here; use {io sync}");
    }
    /* The kernel's helper threads copy buffered writes. That is fastest on the writer's core. */
    cpu_set_t cores;
    if (!movable && sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1)
        io_uring_register_iowq_aff(&ring->uring, sizeof cores, &cores);
    ring->queue.backend = &io_uring_backend;
    *queue = &ring->queue;
    return FARO_OK;
}

static void ring_close(struct io_queue *queue)
{
    io_uring_queue_exit(&ring_of(queue)->uring);
    free(queue);
}

faro_status io_uring_backend_probe(void)
{
    struct io_queue *queue = NULL;
    TRY(ring_open(true, &queue));
    struct io_uring *uring = &ring_of(queue)->uring;
    /* A filter may allow the set-up and refuse the rest. Plain reads came with RW_CUR_POS. */
    io_uring_prep_nop(io_uring_get_sqe(uring));
    int result = uring->features & IORING_FEAT_RW_CUR_POS ? io_uring_submit(uring) : -ENOSYS;
    ring_close(queue);
    return result < 0 ? fail_system(-result, "io_uring is refused here; use {io sync}") : FARO_OK;
}

static void ring_reap(struct io_queue *queue, bool wait)
{
    struct ring *ring = ring_of(queue);
    /* On a working ring this fails only for a signal or a passing shortage; callers loop. */
    if (io_uring_submit_and_wait(&ring->uring, wait) < 0)
        sched_yield();
    struct io_uring_cqe *completion;
    while (io_uring_peek_cqe(&ring->uring, &completion) == 0) {
        struct io_op *op = io_uring_cqe_get_data(completion);
        int result = completion->res;
        io_uring_cqe_seen(&ring->uring, completion);
        ring->in_kernel--;
        io_complete(queue, op, result);
    }
}

static int pinned_index(const struct ring *ring, const uint8_t *data, size_t size)
{
    for (unsigned i = 0; i < ring->pinned_count; i++) {
        const uint8_t *start = ring->pinned[i].iov_base;
        if (data >= start && data + size <= start + ring->pinned[i].iov_len)
            return (int)i;
    }
    return -1;
}

static void ring_enqueue(struct io_queue *queue, struct io_op *op)
{
    struct ring *ring = ring_of(queue);
    while (ring->in_kernel == RING_ENTRIES)
        ring_reap(queue, true);
    struct io_uring_sqe *request = io_uring_get_sqe(&ring->uring);
    uint8_t *data = (uint8_t *)op->data + op->done;
    unsigned size = MIN(op->size - op->done, GIB);
    int pinned = pinned_index(ring, data, size);
    int fixed = op->write ? IORING_OP_WRITE_FIXED : IORING_OP_READ_FIXED;
    int plain = op->write ? IORING_OP_WRITE : IORING_OP_READ;
    io_uring_prep_rw(pinned < 0 ? plain : fixed, request, op->fd, data, size,
                     op->offset + op->done);
    request->buf_index = MAX(pinned, 0);
    io_uring_sqe_set_data(request, op);
    ring->in_kernel++;
}

static void ring_pin(struct io_queue *queue, const struct iovec *buffers, unsigned count)
{
    struct ring *ring = ring_of(queue);
    while (queue->running)
        ring_reap(queue, true);
    if (ring->pinned_count)
        io_uring_unregister_buffers(&ring->uring);
    count = MIN(count, PINNED_MAX);
    /* RLIMIT_MEMLOCK may refuse; the buffers then work unpinned. */
    if (count && io_uring_register_buffers(&ring->uring, buffers, count) < 0)
        count = 0;
    for (unsigned i = 0; i < count; i++)
        ring->pinned[i] = buffers[i];
    ring->pinned_count = count;
}

const struct io_backend io_uring_backend = {
    .name = "uring",
    .open = ring_open,
    .close = ring_close,
    .enqueue = ring_enqueue,
    .reap = ring_reap,
    .pin = ring_pin,
};
