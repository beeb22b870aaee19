/*
 * Keeps this process's dirty page cache within a small cgroup. The kernel holds writers back by the
 * size of the host, and under cgroup v1 a group that fills with dirty pages is killed.
 *
 * The first bytes cost nothing. After them, each write is sent on to its disk at once, and every so
 * often a writer waits for its own file, which is behind all the others in that disk's queue.
 * The setting is the process's, as its cgroup is. Safe from any thread.
 */
#ifndef IO_WRITE_BEHIND_H
#define IO_WRITE_BEHIND_H

#include "base/bytes.h"

/* Until this is called, nothing is done. */
void write_behind_start(uint64_t dirty_bytes_max);

/* Follows a buffered write of `size` bytes. Returns an errno value if earlier ones have failed. */
int write_behind(int fd, size_t size);

#endif
