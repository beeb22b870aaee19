/* Private to io/scratch.c and io/scratch_named.c. */
#ifndef IO_SCRATCH_FILES_H
#define IO_SCRATCH_FILES_H

#include <pthread.h>

#include "io/scratch.h"

#define FILES_PER_DIR_MAX 8
/* 64 KiB a file. A merge refills gaps as fast as it makes them, so few exist at once. */
#define GAPS_MAX 4096

/* Released space, to be allocated again. */
struct scratch_gap {
    uint64_t offset, size;
};

struct scratch_file {
    struct scratch_dir *dir;
    int fd; /* -1 until it is needed */
    bool direct;
    uint64_t end;       /* nothing is held from here on */
    uint64_t allocated; /* the size to which a direct file has been preallocated */
    uint64_t held_bytes;
    struct scratch_gap *gaps; /* by offset; none touches another, or `end` */
    size_t gap_count;
    uint64_t kept_end; /* of a named file: no extent before this is ever released */
};

struct scratch_dir {
    char *path;
    int error;        /* why it was set aside */
    bool gained_room; /* since then */
    bool warned_lost;
    _Atomic uint64_t queued_bytes;
    _Atomic uint64_t written_bytes;
    struct scratch_file cached[FILES_PER_DIR_MAX], direct;
};

struct scratch {
    pthread_mutex_t mutex;
    struct scratch_options options;
    char stem[32];         /* of the files' names; empty if they have none */
    struct extent damaged; /* one that came back wrong, if any did */
    uint64_t held_bytes, expected_bytes;
    bool is_large;
    unsigned rotation;
    const struct scratch_dir *last_lost;
    struct scratch_dir dirs[];
};

/* Makes the file if need be. Like open(), fails with -1 and errno. */
int scratch_open_named_file(struct scratch *scratch, const struct scratch_file *file);

#endif
