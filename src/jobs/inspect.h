/* Examines a dataset: how its bytes are spread, its heaviest keys, and whether it is intact. */
#ifndef JOBS_INSPECT_H
#define JOBS_INSPECT_H

#include "dataset/reader.h"

#define INSPECT_LARGEST 64
#define INSPECT_KEYS 10

struct partition_size {
    uint32_t partition;
    uint64_t bytes;
};

/* Sizes are of stored bytes, without a plain file's header. */
struct size_survey {
    uint64_t bytes, smallest_bytes;
    uint32_t histogram[65]; /* partitions by the bit width of their size; the empty come first */
    struct partition_size largest[INSPECT_LARGEST]; /* none empty; ties go to the earlier */
    unsigned largest_count;
    uint64_t dir_bytes[MANIFEST_DIRS_MAX];
};

typedef void partition_size_fn(void *context, struct partition_size size);

/* Visits every partition in order, in bounded memory. */
faro_status inspect_each_size(const struct dataset *dataset, partition_size_fn *visit,
                              void *context);
faro_status inspect_sizes(const struct dataset *dataset, struct size_survey *survey);

struct heavy_key {
    uint32_t partition;
    uint64_t records;
    uint32_t first_value; /* in the survey's `values` */
};

struct key_survey {
    struct heavy_key keys[INSPECT_KEYS]; /* heaviest first; each occurs twice or more */
    unsigned key_count;
    unsigned column_count;
    struct record_buffer values; /* for each key, its columns, cut short if they are long */
    unsigned partitions_searched;
    bool estimated; /* from some of the maps */
};

/*
 * Searches the largest partitions, as far as a bounded read goes. It finds nothing unless the
 * dataset is partitioned by a key that faro can extract. Free `values` even after a failure.
 */
faro_status inspect_keys(struct job *job, const struct dataset *dataset,
                         const struct size_survey *sizes, struct key_survey *survey);

/* Reads everything: checks the checksums, decodes, and counts the records. */
faro_status inspect_verify(struct job *job, const struct dataset *dataset);

/* Is given each batch of records. */
typedef faro_status inspect_records_fn(void *context, const struct selection *records,
                                       uint32_t partition);
/* Visits a range's records map by map, on the calling thread. */
faro_status inspect_records(struct job *job, const struct dataset *dataset, faro_range range,
                            inspect_records_fn *visit, void *context);

#endif
