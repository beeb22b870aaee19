/*
 * A partition that is being merged: which maps it has, where its chunks end, and its latest bytes.
 *
 * A block is appended whole or not at all. The index and the bitmaps stay in memory until every
 * byte of the data has been written, and if a write fails the whole partition is dropped. So
 * no file ever lists a map whose bytes are not there. The caller locks.
 */
#ifndef SERVE_PUSH_PARTITION_H
#define SERVE_PUSH_PARTITION_H

#include "serve/push/merged_writer.h"

/* A partition keeps two bits for each map, up to the highest that it has. */
#define PARTITION_MAPS_MAX (1 << 24)

/* What all of a server's partitions share. */
struct partition_memory {
    struct merged_writer writer;
    struct budget *tables;   /* for everything but the buffers */
    size_t buffer_bytes_max; /* for buffers that are filling; as much again may be queued */
    size_t buffer_bytes, partition_count;
    TAILQ_HEAD(, merged_partition) filling; /* the oldest buffer first */
};

/* A growing array of bytes. New bytes are zero. */
struct merge_table {
    uint8_t *data;
    size_t size, capacity;
};

static inline struct bytes merge_table_bytes(const struct merge_table *table)
{
    return (struct bytes){table->data, table->size};
}

/* Starts zeroed, except for `next` and `files`. */
struct merged_partition {
    struct merged_partition *next; /* in its shuffle */
    struct merged_files files;
    uint64_t size, chunk_start;
    struct merge_table maps, chunk_maps; /* as roaring_put() takes them */
    struct merge_table index, meta;      /* of the chunks that have ended */
    struct merged_write *buffer;
    TAILQ_ENTRY(merged_partition) in_filling;
};

/* Fails if a push that took `bytes` more would leave too little of the budget to other requests. */
faro_status merge_check_room(const struct budget *budget, size_t bytes);

void partition_free_tables(struct partition_memory *memory, struct merged_partition *partition);

bool partition_has(const struct merged_partition *partition, int32_t map);
/* `block` is not empty. After a failure the partition is as it was. */
faro_status partition_append(struct partition_memory *memory, struct merged_partition *partition,
                             int32_t map, struct bytes block);
/* Hands its buffer to the writer. */
void partition_flush(struct partition_memory *memory, struct merged_partition *partition);

/* Queue the other two files of a flushed partition, waiting for room. These need no lock. */
faro_status partition_write_meta(struct partition_memory *memory,
                                 struct merged_partition *partition);
faro_status partition_write_index(struct partition_memory *memory,
                                  struct merged_partition *partition);

#endif
