/*
 * What the parts of the partition job share.
 *
 * A batch is assigned its partitions, and is put in their order. If that gives segments
 * long enough to read well, the batch is written straight out: as a map output, or onto the ends of
 * the plain files. Otherwise it is deferred as a run, and the runs are merged into longer segments.
 */
#ifndef JOBS_PARTITION_JOB_H
#define JOBS_PARTITION_JOB_H

#include "jobs/part_files.h"
#include "jobs/partition/partition.h"
#include "jobs/partition/ranges.h"
#include "shuffle/map_output.h"
#include "shuffle/runs.h"

struct partition_job {
    struct faro_engine *engine;
    struct input *input;
    const struct partition_options *options;
    struct key_spec *sort_key; /* or NULL */
    struct dataset_builder *builder;
    struct part_files *files; /* NULL for map outputs */
    struct bytes column_names[COLUMNS_MAX];
    struct ranges ranges;

    bool deferring; /* for plain files it may turn true on the way, in `turn` */
    struct runs deferred;
    struct turn turn; /* by serial number: gives the batches for plain files their tickets */
    uint64_t tickets;
};

faro_status destination_open(struct partition_job *job);
faro_status destination_commit(struct partition_job *job);
/* Also after a failure to open. Without a commit, nothing is left. */
void destination_close(struct partition_job *job);

/* One worker's way to the output, opened on first use. Set the first three and zero the rest. */
struct outlet {
    struct partition_job *job;
    struct worker *worker;
    size_t memory_bytes;
    struct map_output *map;
    bool direct; /* as `map` was opened */
    struct part_port *port;
};

/* `space` is as segments_scatter() left it. */
faro_status outlet_write_scattered(struct outlet *outlet, const struct records *batch,
                                   const void *space, struct position position);
/* `sorted` is in partition order, here and below. */
faro_status outlet_write_map(struct outlet *outlet, const struct selection *sorted,
                             struct position position);
faro_status outlet_write_files(struct outlet *outlet, const struct selection *sorted,
                               uint64_t ticket, bool fragments);
/* Completes the writes if `status` is good, and frees the outlet. */
faro_status outlet_close(struct outlet *outlet, faro_status status);

/* Merges the deferred runs into the output. */
faro_status outlet_write_deferred(struct partition_job *job);

/* One worker's means of finding partitions. Set the first and zero the rest. */
struct assigner {
    struct partition_job *job;
    struct key_buffer keys;
    struct region known_values;
    struct arena values;
    struct region spare;
};

/*
 * Sets partitions[i] for each record. `serial` is the first one's number in the whole input. After
 * a failure *done is the bad record's ordinal.
 */
faro_status assign_partitions(struct assigner *assigner, const struct records *records,
                              uint64_t serial, uint32_t *partitions, uint32_t *done);
void assigner_free(struct assigner *assigner);

typedef faro_status keys_fn(struct assigner *assigner, const struct records *keyed, uint32_t first,
                            void *context, uint32_t *done);
/*
 * Encodes the partitioning keys a cacheful at a time, and shows each lot to `visit` with the
 * ordinal of its first record. If that fails, it sets *done to the record's place in the lot.
 */
faro_status assigner_visit_keys(struct assigner *assigner, const struct records *records,
                                keys_fn *visit, void *context, uint32_t *done);

#endif
