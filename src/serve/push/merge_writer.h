/*
 * Writes merged files behind the threads that fill their buffers.
 *
 * Each root has a list of writes and an I/O queue, which one thread of the root's pool works
 * through in batches. A file is open only during a batch, so partitions hold no descriptors.
 * Safe from any thread.
 */
#ifndef SERVE_PUSH_MERGE_WRITER_H
#define SERVE_PUSH_MERGE_WRITER_H

#include "io/queue.h"
#include "serve/fetch/blocks.h"

#define MERGE_WRITER_BATCH 16
/* For each root: a batch's files, the ring, and two directories on the way to a file. */
#define MERGE_WRITER_DESCRIPTORS (MERGE_WRITER_BATCH + 3)

/* The files of one partition. It must outlast their writes. */
struct merged_files {
    const struct block_store *dirs;
    struct block_id block;
    size_t *pending;     /* counts unfinished writes, and may be shared; for merge_writer_await() */
    _Atomic bool failed; /* set by the writer or the owner; later writes are passed over */

    /* The writer's, to notice that somebody else has changed the data file. */
    ino_t inode;
    uint64_t written_bytes;
};

struct merge_write {
    STAILQ_ENTRY(merge_write) link;
    struct merged_files *files;
    const char *suffix;
    uint64_t offset; /* 0 replaces the file; others continue the data file, in order */
    size_t size, capacity;
    uint8_t data[];
};

struct merge_writer {
    const struct roots *roots;
    struct budget *budget;
    struct log *log;
    pthread_mutex_t mutex;
    pthread_cond_t progressed;
    _Atomic size_t queued_bytes;
    struct root_writer *by_root;
};

/* Close `writer` even after a failure. */
faro_status merge_writer_open(struct merge_writer *writer, const struct roots *roots,
                              const struct io_backend *backend, struct budget *budget,
                              struct log *log);
/* Waits for what is queued. Takes a zeroed writer. */
void merge_writer_close(struct merge_writer *writer);

/* An empty write, to fill and then submit or free. */
faro_status merge_write_create(struct merge_writer *writer, struct merged_files *files,
                               const char *suffix, uint64_t offset, size_t capacity,
                               struct merge_write **write);
void merge_write_free(struct merge_writer *writer, struct merge_write *write);
/* Never waits for a disk. The writer frees `write`. */
void merge_writer_submit(struct merge_writer *writer, struct merge_write *write);

/* Waits until *pending is 0. */
void merge_writer_await(struct merge_writer *writer, const size_t *pending);
/* Waits until no more than `bytes` are queued. */
void merge_writer_await_room(struct merge_writer *writer, size_t bytes);

#endif
