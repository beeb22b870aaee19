/*
 * What a loop asks of the kernel in bulk: readiness of sockets, and reads from the page cache.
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

/* Reports `tag` once, when `fd` is ready for POLLIN or POLLOUT or is shut. Close it only after. */
bool poller_arm(struct poller *poller, int fd, unsigned events, void *tag);
size_t poller_wait(struct poller *poller, void *tags[POLLER_BATCH]);

/* Whether all of it was read, with no wait for a disk. */
bool read_resident(int fd, void *data, size_t size, uint64_t offset);
/* The same for at most POLLER_BATCH reads. `poller` may be NULL. */
void poller_read(struct poller *poller, struct resident_read *reads, size_t count);

#endif
