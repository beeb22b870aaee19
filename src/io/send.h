/*
 * Moves ranges of files to a pipe, socket or file without a copy through our buffers.
 *
 * The pages themselves may sit in the pipe or socket afterwards, so the files must never change.
 */
#ifndef IO_SEND_H
#define IO_SEND_H

#include "base/bytes.h"
#include "base/status.h"

/* In order of preference. Once the kernel refuses a method, the sender uses a later one. */
enum send_method {
    SEND_SPLICE,
    SEND_COPY_RANGE,
    SEND_FILE,
    SEND_WRITE
};

struct sender {
    int fd;
    const char *name;
    enum send_method method;
};

/* `fd` is written at its current position. It and `name` stay the caller's. */
struct sender sender_for(int fd, const char *name);
/* Sends all of the range, waiting if `fd` is non-blocking. A file that ends early is corrupt. */
faro_status sender_send(struct sender *sender, int from, const char *from_name, uint64_t offset,
                        uint64_t size);

#endif
