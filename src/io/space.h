/* How much more some directories can take, as far as their file systems will say. */
#ifndef IO_SPACE_H
#define IO_SPACE_H

#include "base/bytes.h"

/* Either size is UINT64_MAX if it cannot be told. */
struct space {
    uint64_t free_bytes; /* what `df` shows as available */
    /* A sure upper bound: some file systems compress, and root may use their reserve. */
    uint64_t most_bytes;
};

/* A file system counts once. A path that is missing or read-only has no space. */
struct space space_of(const char *const *paths, size_t count);

/* Whether files in `dir` are kept in memory, as on tmpfs. */
bool space_is_memory(const char *dir);

#endif
