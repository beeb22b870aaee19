/*
 * Linux places a page on the NUMA node of the thread that first touches it, and a worker maps and
 * fills its own regions. So its memory is local as long as it stays on one node.
 */
#ifndef BASE_NUMA_H
#define BASE_NUMA_H

#include <sched.h>

#include "base/bytes.h"

/*
 * Narrows `cores` to the node of worker `index` of `count`. Nodes get workers in proportion to
 * their share of `cores`. False if that changes nothing. `root` is put before /sys.
 */
bool numa_narrow(const char *root, unsigned index, unsigned count, cpu_set_t *cores);
/* Keeps the calling thread on that node. */
void numa_bind_thread(unsigned index, unsigned count);

#endif
