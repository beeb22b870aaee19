/* Writes a writer's records as a map output, in a dataset or in the caller's file. */
#ifndef OPS_PARTITION_MAP_COMMIT_H
#define OPS_PARTITION_MAP_COMMIT_H

#include "codec/checksum.h"
#include "dataset/map_output.h"
#include "ops/partition/map_writer.h"

/* Set the first two groups and zero the rest. */
struct map_commit {
    struct faro_writer *writer;

    /* Either a dataset's map, or a place in a file. */
    struct dataset_builder *builder;
    uint32_t map;
    int fd;
    uint64_t offset;
    uint64_t *lengths;
    struct segment_sums sums;

    struct map_output *output;
    uint64_t records;
    uint32_t next_buffer;
};

/* The writer is left without records, and committed, unless it fails before it begins to write. */
faro_status map_commit_run(struct map_commit *commit);

#endif
