/*
 * Writes the buffers of merged files in the background.
 *
 * Each root has a list of writes and an I/O queue, which one thread of the root's pool works
 * through in batches. A file is open only during a batch, so partitions hold no descriptors.
 * Safe from any thread.
 */
#ifndef SERVE_PUSH_MERGED_WRITER_H
#define SERVE_PUSH_MERGED_WRITER_H

#include "io/queue.h"
#include "serve/fetch/blocks.h"

#define MERGED_WRITER_BATCH 16
/* For each root: a batch's files, the ring, and two directories on the way to a file. */
#define MERGED_WRITER_DESCRIPTORS (MERGED_WRITER_BATCH + 3)

/* The files of one partition. It must outlast their writes. */
struct merged_files {
    const struct block_store *dirs;
    struct block_id block;
    size_t *pending; /* counts unfinished writes, and may be shared; for merged_writer_await() */
    _Atomic bool failed; /* set by the writer or the owner; later writes are skipped */

    /* The writer's, to notice that somebody else has changed the data file. */
    ino_t inode;
    uint64_t written_bytes;
};

struct merged_write {
    STAILQ_ENTRY(merged_write) link;
    struct merged_files *files;
    const char *suffix;
    uint64_t offset; /* 0 replaces the file; others continue the data file, in order */
    size_t size, capacity;
    uint8_t data[];
};

struct merged_writer {
    const struct roots *roots;
    struct budget *budget;
    struct log *log;
    pthread_mutex_t mutex;
    pthread_cond_t progressed;
    _Atomic size_t queued_bytes;
    struct root_writer *by_root;

    /* Finished writes, by the log2 of their capacity. Reusing them saves page faults. */
    STAILQ_HEAD(, merged_write) spares[64];
    size_t spare_bytes, spare_bytes_max;
    _Atomic bool was_used; /* since the last tick */
};

/* Close `writer` even after a failure. */
faro_status merged_writer_open(struct merged_writer *writer, const struct roots *roots,
                               const struct io_backend *backend, struct budget *budget,
                               size_t spare_bytes_max, struct log *log);
/* Waits for what is queued. Does nothing to a zeroed writer. */
void merged_writer_close(struct merged_writer *writer);

/* Frees the spare buffers if nothing has been written since the last call. */
void merged_writer_tick(struct merged_writer *writer);

/* An empty write, to fill and then submit. Its capacity is rounded up to a power of two. */
faro_status merged_write_create(struct merged_writer *writer, struct merged_files *files,
                                const char *suffix, uint64_t offset, size_t capacity,
                                struct merged_write **write);
/* Never waits for a disk. The writer frees `write`. */
void merged_writer_submit(struct merged_writer *writer, struct merged_write *write);

/* Waits until *pending is 0. */
void merged_writer_await(struct merged_writer *writer, const size_t *pending);
/* Waits until no more than `bytes` are queued. */
void merged_writer_await_room(struct merged_writer *writer, size_t bytes);

#endif
