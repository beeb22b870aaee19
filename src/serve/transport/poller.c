#include "serve/transport/poller.h"

#include <liburing.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define POLL_ENTRIES 256

struct poller {
    int epoll_fd; /* -1 with io_uring */
    /* Reads have their own ring, so that waiting for them never consumes a poll's completion. */
    struct io_uring polls, reads;
};

static faro_status open_ring(struct io_uring *ring, unsigned entries, size_t completions)
{
    /* Room for every completion at once, so that none overflows. COOP_TASKRUN is from 5.19. */
    struct io_uring_params plain = {.flags = IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP,
                                    .cq_entries = MAX(entries, completions)};
    struct io_uring_params cooperative = plain;
    cooperative.flags |= IORING_SETUP_COOP_TASKRUN;
    int result = io_uring_queue_init_params(entries, ring, &cooperative);
    if (result == -EINVAL)
        result = io_uring_queue_init_params(entries, ring, &plain);
    return result < 0 ? fail_system(-result, "io_uring is refused here; use {io sync}") : FARO_OK;
}

static faro_status open_rings(struct poller *poller, size_t descriptors_max)
{
    TRY(open_ring(&poller->polls, POLL_ENTRIES, descriptors_max));
    faro_status status = open_ring(&poller->reads, POLLER_BATCH, POLLER_BATCH);
    if (status != FARO_OK)
        io_uring_queue_exit(&poller->polls);
    return status;
}

faro_status poller_open(bool uring, size_t descriptors_max, struct poller **opened)
{
    struct poller *poller = calloc(1, sizeof *poller);
    if (!poller)
        return fail_memory();
    poller->epoll_fd = uring ? -1 : epoll_create1(EPOLL_CLOEXEC);
    faro_status status = FARO_OK;
    if (uring)
        status = open_rings(poller, descriptors_max);
    else if (poller->epoll_fd < 0)
        status = fail_errno("cannot use epoll");
    if (status == FARO_OK)
        *opened = poller;
    else
        free(poller);
    return status;
}

void poller_close(struct poller *poller)
{
    if (!poller)
        return;
    if (poller->epoll_fd >= 0) {
        close(poller->epoll_fd);
    } else {
        io_uring_queue_exit(&poller->polls);
        io_uring_queue_exit(&poller->reads);
    }
    free(poller);
}

bool poller_arm(struct poller *poller, int fd, unsigned events, void *tag)
{
    if (poller->epoll_fd >= 0) {
        struct epoll_event event = {events | EPOLLONESHOT, {.ptr = tag}};
        return epoll_ctl(poller->epoll_fd, EPOLL_CTL_MOD, fd, &event) == 0 ||
               epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
    }
    if (!io_uring_sq_space_left(&poller->polls))
        io_uring_submit(&poller->polls);
    struct io_uring_sqe *request = io_uring_get_sqe(&poller->polls);
    if (!request)
        return false;
    io_uring_prep_poll_add(request, fd, events);
    io_uring_sqe_set_data(request, tag);
    return true;
}

size_t poller_wait(struct poller *poller, void *tags[POLLER_BATCH])
{
    if (poller->epoll_fd >= 0) {
        struct epoll_event events[POLLER_BATCH];
        int count = epoll_wait(poller->epoll_fd, events, POLLER_BATCH, -1);
        for (int i = 0; i < count; i++)
            tags[i] = events[i].data.ptr;
        return MAX(count, 0);
    }
    struct io_uring_cqe *completions[POLLER_BATCH];
    io_uring_submit_and_wait(&poller->polls, 1);
    unsigned count = io_uring_peek_batch_cqe(&poller->polls, completions, POLLER_BATCH);
    for (unsigned i = 0; i < count; i++)
        tags[i] = io_uring_cqe_get_data(completions[i]);
    io_uring_cq_advance(&poller->polls, count);
    return count;
}

static void read_by_ring(struct io_uring *ring, struct resident_read *reads, size_t count)
{
    for (struct resident_read *read = reads; read < reads + count; read++) {
        struct io_uring_sqe *request = io_uring_get_sqe(ring);
        io_uring_prep_read(request, read->fd, read->data, read->size, read->offset);
        request->rw_flags = RWF_NOWAIT;
        io_uring_sqe_set_data(request, read);
    }
    while (count) {
        io_uring_submit_and_wait(ring, 1); /* fails only for a signal or a temporary shortage */
        for (struct io_uring_cqe *completion; io_uring_peek_cqe(ring, &completion) == 0; count--) {
            struct resident_read *read = io_uring_cqe_get_data(completion);
            read->done = completion->res == (int)read->size;
            io_uring_cqe_seen(ring, completion);
        }
    }
}

bool read_resident(int fd, void *data, size_t size, uint64_t offset)
{
    return preadv2(fd, &(struct iovec){data, size}, 1, offset, RWF_NOWAIT) == (ssize_t)size;
}

void poller_read(struct poller *poller, struct resident_read *reads, size_t count)
{
    if (poller && poller->epoll_fd < 0 && count > 1) {
        read_by_ring(&poller->reads, reads, count);
        return;
    }
    for (struct resident_read *read = reads; read < reads + count; read++)
        read->done = read_resident(read->fd, read->data, read->size, read->offset);
}
