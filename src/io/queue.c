#include "io/queue.h"

#include "io/write_behind.h"

faro_status io_backend_choose(faro_io choice, const struct io_backend **backend)
{
    *backend = &io_sync_backend;
    if (choice == FARO_IO_SYNC)
        return FARO_OK;
    faro_status status = io_uring_backend_probe();
    if (!status)
        *backend = &io_uring_backend;
    return choice == FARO_IO_URING ? status : FARO_OK;
}

faro_status io_queue_open(const struct io_backend *backend, bool movable, struct io_queue **queue)
{
    faro_status status = backend->open(movable, queue);
    /* If descriptors or locked memory run out, only this queue falls back to blocking calls. */
    if (status && backend == &io_uring_backend)
        status = io_sync_backend.open(movable, queue);
    return status;
}

void io_queue_close(struct io_queue *queue)
{
    if (!queue)
        return;
    while (queue->running)
        queue->backend->reap(queue, true);
    queue->backend->close(queue);
}

void io_register(struct io_queue *queue, const struct iovec *buffers, unsigned count)
{
    if (queue->backend->pin)
        queue->backend->pin(queue, buffers, count);
}

/* A read with a `load` is of a spill, so it waits for a disk. Other reads wait for input. */
static void resume_after(const struct io_op *op)
{
    profiler_resume(op->write || op->load ? WAIT_DISK : WAIT_INPUT, op->disk);
}

static void enqueue(struct io_queue *queue, struct io_op *op)
{
    op->done = 0;
    op->error = 0;
    op->busy = op->size > 0;
    if (!op->busy)
        return;
    if (op->load)
        *op->load += op->size;
    op->disk = profiled_transfer(op->fd);
    queue->running++;
    queue->backend->enqueue(queue, op);
}

void io_enqueue(struct io_queue *queue, struct io_op *op)
{
    profiler_pause();
    enqueue(queue, op);
    resume_after(op);
}

void io_complete(struct io_queue *queue, struct io_op *op, ssize_t result)
{
    bool again = result == -EINTR || result == -EAGAIN;
    if (result > 0) {
        op->done += result;
        again = op->done < op->size && (op->write || !op->direct || op->done % IO_ALIGN == 0);
    }
    /* The disk's blocks are larger than IO_ALIGN. The page cache takes any transfer. */
    if (result == -EINVAL && op->direct) {
        op->direct = false;
        again = file_set_direct(op->fd, false);
    }
    if (again) {
        queue->backend->enqueue(queue, op);
        return;
    }
    if (result < 0)
        op->error = (int)-result;
    else if (op->write && op->done < op->size)
        op->error = ENOSPC;
    else if (op->write && !op->direct)
        op->error = write_behind(op->fd, op->size);
    if (op->load)
        *op->load -= op->size;
    profiler_transfer_end(op->disk, op->write, op->done);
    op->busy = false;
    queue->running--;
}

void io_submit(struct io_queue *queue)
{
    if (queue->running)
        queue->backend->reap(queue, false);
}

void io_start(struct io_queue *queue, struct io_op *op)
{
    profiler_pause();
    enqueue(queue, op);
    io_submit(queue);
    resume_after(op);
}

void io_await(struct io_queue *queue, const struct io_op *oldest)
{
    profiler_pause();
    queue->backend->reap(queue, true);
    resume_after(oldest);
}

int io_finish(struct io_queue *queue, struct io_op *op)
{
    while (op->busy)
        io_await(queue, op);
    return op->error;
}
