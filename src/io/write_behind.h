/*
 * Keeps this process's dirty page cache within a small cgroup. The kernel throttles writers by the
 * host's memory, and under cgroup v1 it kills a group that fills with dirty pages.
 *
 * Nothing is done for the first bytes. After those, writeback starts with each write, and now and
 * then a writer syncs its file, which also waits for the writes queued before it on that disk. The
 * setting is for the whole process, as the cgroup is. Safe from any thread.
 */
#ifndef IO_WRITE_BEHIND_H
#define IO_WRITE_BEHIND_H

#include "base/bytes.h"

/* Until this is called, nothing is done. */
void write_behind_start(uint64_t dirty_bytes_max);

/* Follows a buffered write of `size` bytes. Returns an errno value if earlier ones have failed. */
int write_behind(int fd, size_t size);

#endif
