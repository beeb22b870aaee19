/*
 * Space on the local dirs, in extents of a small pool of nameless files: a kill leaves nothing,
 * and descriptors stay few. Files are made on first use. Released extents are reused, so a file
 * stays about as long as the most that it ever held at once. Safe from any thread.
 */
#ifndef IO_SCRATCH_H
#define IO_SCRATCH_H

#include "io/queue.h"

/* 64 KiB a file. A merge refills gaps as fast as it makes them, so few exist at once. */
#define SCRATCH_GAPS_MAX 4096

struct scratch;

struct scratch_options {
    const char *const *dirs; /* copied */
    unsigned dir_count;
    unsigned files_per_dir; /* the kernel serializes buffered writes to one file */
    uint64_t cached_bytes;  /* direct I/O begins once this much is held */
    void (*warn)(void *context, const char *message);
    void *warn_context;
};

/* Released space, to be allocated again. */
struct scratch_gap {
    uint64_t offset, size;
};

/* Private to scratch.c. */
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

/*
 * Named scratch space survives a kill: it has one dir, whose files have names. A mark gives each
 * file's length at a moment when all its extents were written, and a later process can go back to
 * it. No other thread may use the scratch space during these calls.
 *
 *     open_named; [ recall ]; { extents as usual; keep }; [ cut_damage | remove ]; close
 */
#define SCRATCH_NAMED_FILES 9

struct scratch_mark {
    uint64_t ends[SCRATCH_NAMED_FILES];
};

/* Opens scratch space like `model`, but in `dir`, whose files are `stem` and a digit. */
faro_status scratch_open_named(const struct scratch *model, const char *dir, const char *stem,
                               struct scratch **scratch);

struct scratch_mark scratch_mark_now(struct scratch *scratch);
/* From now on, releasing an extent that exists gives up no space. `sync` flushes the files. */
faro_status scratch_keep(struct scratch *scratch, bool sync);
/* Whether the extent existed at the last keep or recall. */
bool scratch_is_kept(struct extent extent);

/* Whether the files that a mark needs are there, and long enough. */
bool scratch_reaches(struct scratch *scratch, const struct scratch_mark *mark);
/* Opens the files, and drops what was written after the mark. */
faro_status scratch_recall(struct scratch *scratch, const struct scratch_mark *mark);

/* A file as a number below SCRATCH_NAMED_FILES, and back. */
unsigned scratch_file_number(const struct scratch_file *file);
struct extent scratch_extent(struct scratch *scratch, unsigned file, uint64_t offset);

/* Truncates a file where it was found damaged, so that marks beyond there are not reached. */
void scratch_cut_damage(struct scratch *scratch);
faro_status scratch_remove(struct scratch *scratch);

#endif
