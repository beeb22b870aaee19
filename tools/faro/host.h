/* What the kernel says of this host, for people to read. Unknown is "" or 0. */
#ifndef FARO_HOST_H
#define FARO_HOST_H

#include <sys/types.h>

#include "base/text.h"

struct host {
    struct short_text processor, kernel, architecture;
    struct short_text huge_pages; /* "always", "madvise" or "never" */
    unsigned online_cores, numa_nodes;
    uint64_t ram_bytes;
    uint64_t locked_bytes, file_size_bytes; /* soft limits; UINT64_MAX for none */
};

struct host host_probe(void);

/* What lies under a file system. */
struct volume {
    struct short_text file_system, mount_point;
    struct short_text device;      /* like "nvme0n1p2" */
    struct short_text disk, model; /* of the whole device */
    bool rotational;
};

struct volume volume_probe(dev_t device);

#endif
