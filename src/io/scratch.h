/*
 * Space on the local dirs, in extents of a small pool of nameless files: a kill leaves nothing,
 * and descriptors stay few. Files are made on first use. Released extents are reused, so a file
 * stays about as long as the most that it ever held at once. Safe from any thread.
 * For space that outlives a kill, see io/scratch_named.h.
 */
#ifndef IO_SCRATCH_H
#define IO_SCRATCH_H

#include "io/queue.h"

struct scratch;

struct scratch_options {
    const char *const *dirs; /* copied */
    unsigned dir_count;
    unsigned files_per_dir; /* buffered writes to one file take turns */
    uint64_t cached_bytes;  /* direct I/O begins once this much is held */
    void (*warn)(void *context, const char *message);
    void *warn_context;
};

struct extent {
    struct scratch_file *file;
    uint64_t offset;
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
faro_status scratch_allocate(struct scratch *scratch, unsigned worker_index, size_t size,
                             struct extent *extent);
/* Once for each extent, and with no write to it in flight: the space may be reused at once. */
void scratch_release(struct scratch *scratch, struct extent extent, size_t size);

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

#endif
