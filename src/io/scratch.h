/*
 * Space on the local dirs, in extents of a small pool of nameless files: a kill leaves nothing,
 * and descriptors stay few. Files are made on first use. Released space is reused, so a file
 * stays about as long as the most that it ever held at once. Safe from any thread.
 */
#ifndef IO_SCRATCH_H
#define IO_SCRATCH_H

#include <limits.h>
#include <pthread.h>

#include "io/queue.h"
#include "io/scratch_chunks.h"

/* A dir's last file is for direct I/O, and the others go through the page cache. */
#define FILES_PER_DIR 9
#define DIRECT_FILE (FILES_PER_DIR - 1)

struct scratch_options {
    const char *const *dirs; /* copied */
    unsigned dir_count;
    unsigned files_per_dir; /* the kernel serializes buffered writes to one file */
    size_t extent_bytes_max;
    uint64_t cached_bytes; /* direct I/O begins once this much is held */
    void (*warn)(void *context, const char *message);
    void *warn_context;
};

struct scratch_file {
    struct scratch_dir *dir;
    unsigned number;
    int fd; /* -1 until it is needed */
    bool direct;
    struct chunk_table chunks;
    uint64_t end;       /* of the furthest extent there has been */
    uint64_t allocated; /* the size to which a direct file has been preallocated */
    uint64_t kept_end;  /* of a named file: no extent before this is ever released */
};

struct extent {
    struct scratch_file *file;
    uint64_t offset;
};

struct scratch_dir {
    char *path;
    int error;        /* the errno value that took it out of use, or 0 */
    bool gained_room; /* space has been freed in it since that error */
    bool warned;
    _Atomic uint64_t queued_bytes;
    _Atomic uint64_t written_bytes;
    struct scratch_file files[FILES_PER_DIR];
};

/* Private to src/io. */
struct scratch {
    pthread_mutex_t mutex;
    struct scratch_options options;
    char stem[32];         /* of the files' names; empty if they have none */
    struct extent damaged; /* one that came back wrong, if any did */
    uint64_t held_bytes, expected_bytes;
    bool is_large;
    unsigned rotation;
    const struct scratch_dir *last_failed;
    struct scratch_dir dirs[];
};

/* One job's extents. They share no chunk with another job's. Starts as zeroes. */
struct scratch_user {
    struct open_chunk *open; /* those being filled, by dir and by worker */
    size_t chunk_count;
};

faro_status scratch_open(const struct scratch_options *options, struct scratch **scratch);
void scratch_close(struct scratch *scratch);

/*
 * Before a job starts: about how much it will spill, for warnings and errors. If it is `certain` to
 * spill, every dir is tried now, and not once the memory has filled.
 */
faro_status scratch_expect(struct scratch *scratch, uint64_t bytes, bool certain);

/*
 * Finds `size` bytes, a multiple of IO_ALIGN, on the dir with the least work queued; ties rotate.
 * Different workers get different files, as far as there are any.
 */
faro_status scratch_allocate(struct scratch *scratch, struct scratch_user *user,
                             unsigned worker_index, size_t size, struct extent *extent);
/* Keeps the space for one more release. `extent` may point anywhere within an allocated one. */
void scratch_retain(struct scratch *scratch, struct extent extent);
/* With no write to the extent in flight: the space may be reused at once. */
void scratch_release(struct scratch *scratch, struct extent extent);
/* Releases whatever the user still has. */
void scratch_release_user(struct scratch *scratch, struct scratch_user *user);

/* An operation on `size` bytes from `offset` within the extent. */
struct io_op scratch_op(struct extent extent, bool write, void *data, size_t size, size_t offset);
/* Reports how a write ended. An error releases the extent and sets its dir aside: start again. */
void scratch_wrote(struct scratch *scratch, struct extent extent, size_t size, int error);
/* Reports an extent that was read back wrong, and sets the message. */
faro_status scratch_refuse_damaged(struct scratch *scratch, struct extent extent);
const char *scratch_dir_of(struct extent extent);

unsigned scratch_dir_count(const struct scratch *scratch);
const char *scratch_dir_path(const struct scratch *scratch, unsigned dir);
uint64_t scratch_dir_bytes_written(const struct scratch *scratch, unsigned dir);

/* An extent's file as a number, and back. */
unsigned scratch_file_number(struct extent extent);
struct extent scratch_extent(struct scratch *scratch, unsigned file, uint64_t offset);

/* For io/scratch_named.h. Opening makes the file if need be, and fails with -1 and errno. */
struct scratch_path {
    char text[PATH_MAX];
};

struct scratch_path scratch_named_path(const struct scratch *scratch, unsigned file);
int scratch_open_named_file(const struct scratch *scratch, unsigned file);

#endif
