/* Tries a local dir as spills would use it: nameless files, large transfers, several in flight. */
#ifndef FARO_DISK_TRIAL_H
#define FARO_DISK_TRIAL_H

#include "runtime/engine.h"

struct disk_trial {
    bool direct; /* the file system takes O_DIRECT */
    uint64_t bytes, write_ns, read_ns;
};

/* Writes one block, or up to `most_bytes` for about a second, and reads that back. */
faro_status disk_trial_run(struct faro_engine *engine, const char *dir, uint64_t most_bytes,
                           struct disk_trial *trial);

#endif
