/*
 * One reader's access to the files of a dataset: descriptors, checksums and read-ahead.
 *
 * A reader goes through each data file from front to back, though it alternates between files. So
 * one offset for each file says how much member_files_check() may skip, however small the segments
 * are. Reads block and use the page cache, where splice needs the bytes anyway. The kernel is told
 * what comes next in every file, which keeps all the disks busy.
 *
 * The files are visited in a cycle, for which closing the least recently used is the worst policy.
 * The first files stay open instead, and the rest share one descriptor.
 *
 * A remote dataset gets the same reads, hints and checks. Bytes that fail a check are fetched
 * again, since the network may have damaged them.
 */
#ifndef DATASET_MEMBER_FILES_H
#define DATASET_MEMBER_FILES_H

#include "dataset/dataset.h"

struct member_options {
    size_t memory_bytes;
    unsigned descriptors; /* 0 is a quarter of the process's limit */
    bool skip_checks;
    bool sizes_only; /* no data will be read */
};

struct member_files {
    const struct dataset *dataset;
    bool checks;
    uint32_t first_map, map_count; /* none for a plain layout */
    uint32_t kept_count;           /* of those, how many stay open */
    struct region states;
    struct region buffer;
    size_t buffer_bytes;
    size_t ahead_bytes;
    int shared_fd;
    uint32_t shared_member;
    char name[MESSAGE_BYTES / 2];
};

/* Close `files` even after a failure. */
faro_status member_files_open(struct member_files *files, const struct dataset *dataset,
                              faro_range range, const struct member_options *options);
void member_files_close(struct member_files *files);

/* The data file's descriptor, if local, and its path. Each lasts until the next call. */
faro_status member_files_descriptor(struct member_files *files, uint32_t member, int *fd);
const char *member_files_name(struct member_files *files, uint32_t member);

/* A hint: member_files_index() will soon be called with these arguments. */
void member_files_expect_index(struct member_files *files, uint32_t map, uint32_t partition,
                               size_t count);
/* Reads `count` offsets from a map's index, from that of `partition` on, and validates them. */
faro_status member_files_index(struct member_files *files, uint32_t map, uint32_t partition,
                               size_t count, uint64_t *offsets);

/* A hint: the map will be read from `offset` up to `end`. */
void member_files_expect(struct member_files *files, uint32_t map, uint64_t offset, uint64_t end);

/* Reads and checks the first bytes of a range, a bufferful at most, until the next call. */
faro_status member_files_fetch(struct member_files *files, uint32_t member, uint64_t offset,
                               uint64_t size, struct bytes *bytes);
/* Checks the first bytes of a range, a bufferful at least, for a caller that reads it itself. */
faro_status member_files_check(struct member_files *files, uint32_t member, uint64_t offset,
                               uint64_t size, uint64_t *checked_size);

#endif
