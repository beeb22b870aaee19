/*
 * An event loop's batched system calls: polling sockets, and reading from the page cache.
 * With io_uring each is one system call for a whole batch; without, they are epoll and preadv2.
 * One thread uses a poller.
 */
#ifndef SERVE_TRANSPORT_POLLER_H
#define SERVE_TRANSPORT_POLLER_H

#include <poll.h>

#include "base/bytes.h"
#include "base/status.h"

#define POLLER_BATCH 64

struct poller;

struct resident_read {
    int fd;
    void *data;
    size_t size;
    uint64_t offset;
    bool done;
};

faro_status poller_open(bool uring, size_t descriptors_max, struct poller **poller);
/* Takes NULL. */
void poller_close(struct poller *poller);

/* Reports `tag` once, when `fd` has `events` or is shut down. Do not close `fd` before then. */
bool poller_arm(struct poller *poller, int fd, unsigned events, void *tag);
size_t poller_wait(struct poller *poller, void *tags[POLLER_BATCH]);

/* Reads from the page cache only. Returns whether all `size` bytes were there. */
bool read_resident(int fd, void *data, size_t size, uint64_t offset);
/* The same for at most POLLER_BATCH reads. `poller` may be NULL. */
void poller_read(struct poller *poller, struct resident_read *reads, size_t count);

#endif
