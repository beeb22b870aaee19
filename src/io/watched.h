/* Tells base/watch.h about transfers. Nothing here makes a system call on an unwatched thread. */
#ifndef IO_WATCHED_H
#define IO_WATCHED_H

#include "base/watch.h"

/* The disk under `fd`, for watch_transfer_end(); NULL for a pipe, or when nobody watches. */
struct watched_disk *watched_transfer(int fd);

/* Around blocking reads of input, or blocking writes and syncs. Both leave errno alone. */
struct watched_disk *watched_call_begin(int fd);
void watched_call_end(struct watched_disk *disk, bool write, uint64_t bytes);

#endif
