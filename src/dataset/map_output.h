/*
 * Writes map outputs, one after another, in Spark's data and index formats with our checksums.
 * Nothing is held for each partition: the index and the checksums are streamed too.
 *
 *     open, { begin or begin_fd, { append or write }, end }, close
 *
 * Within a map, partitions never decrease. After a failure, only close is allowed.
 */
#ifndef DATASET_MAP_OUTPUT_H
#define DATASET_MAP_OUTPUT_H

#include "dataset/dataset_builder.h"
#include "runtime/worker.h"
#include "sort/entry.h"

struct map_output;

struct map_output_options {
    uint32_t partitions;
    faro_codec codec;
    int level;
    size_t memory_bytes; /* for buffers; it takes 128 KiB at least and about 4 MiB at most */
    bool direct;         /* data files bypass the page cache where they can */
    /* Optional: sees every stored byte, in order, in pieces of any size. */
    void (*observe)(void *context, uint32_t partition, struct bytes stored);
    void *context;
};

/* Uses the worker's queue until it is closed. Adds to the engine's `bytes_out`. */
faro_status map_output_open(struct worker *worker, const struct map_output_options *options,
                            struct map_output **output);
/* An unfinished map is left out of its dataset. Takes NULL. */
void map_output_close(struct map_output *output);

/* Starts a map of a dataset. `expected_bytes`, or 0, helps to load the directories evenly. */
faro_status map_output_begin(struct map_output *output, struct dataset_builder *builder,
                             uint64_t expected_bytes);
/*
 * Starts a bare data file at `offset` in the caller's seekable descriptor. When the map has ended,
 * `lengths` holds the stored size of each partition's segment.
 */
void map_output_begin_fd(struct map_output *output, int fd, const char *name, uint64_t offset,
                         uint64_t *lengths);

/* Appends the values of a selection whose entries are in partition order. */
faro_status map_output_append(struct map_output *output, const struct selection *selection);
/* Appends a piece of a segment, cut anywhere. */
faro_status map_output_write(struct map_output *output, uint32_t partition, struct bytes piece);

/* Finishes the files. A dataset numbers its maps by `position`, and adds up their `records`. */
faro_status map_output_end(struct map_output *output, struct position position, uint64_t records);

#endif
