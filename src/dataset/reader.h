/*
 * Reads a range of a dataset: partition by partition, and within a partition map by map, or merged
 * in key order if the dataset is sorted. The header (schema.header) is never included.
 *
 * Bytes are checked before anybody sees them. Use only one of the four ways to read on a reader.
 * It may move between threads, one at a time. After a failure, only close is allowed.
 */
#ifndef DATASET_READER_H
#define DATASET_READER_H

#include "dataset/dataset.h"
#include "runtime/job.h"
#include "sort/order.h"

struct reader;

struct reader_options {
    faro_range range;
    bool skip_checks;
    bool unmerged;       /* map by map, even if the dataset is sorted */
    size_t memory_bytes; /* for buffers and index windows; small values are raised to what works */
    /* The most files to hold open; 0 is a quarter of the process's limit. */
    unsigned descriptors;
    struct order order; /* the comparator, for SORTING_BY_COMPARE */
};

/* Stored bytes: still compressed if the dataset is. `fd` is the reader's, until the next call. */
struct segment {
    int fd;
    const char *name;
    uint64_t offset, size;
    uint32_t partition, map;
};

/* The dataset must outlast the reader. */
faro_status reader_open(struct job *job, const struct dataset *dataset,
                        const struct reader_options *options, struct reader **reader);
/* Takes NULL. */
void reader_close(struct reader *reader);

/* The next segment that is not empty; a size of 0 is the end. Never merges. Local only. */
faro_status reader_next_segment(struct reader *reader, struct segment *segment);

/* The records as one stream of bytes. *done is less than `size` only at the end. */
faro_status reader_read(struct reader *reader, void *data, size_t size, size_t *done);

/* Writes that stream to a pipe, socket or file, with no copy unless it must decode or merge. */
faro_status reader_send(struct reader *reader, int fd, const char *name, uint64_t *sent_bytes);

/*
 * The next records, all of one partition, or none at the end. They last until the next call.
 * Values are whole records with their framing; keys are unspecified. Not for raw datasets.
 */
faro_status reader_next_records(struct reader *reader, struct selection *records,
                                uint32_t *partition);

#endif
