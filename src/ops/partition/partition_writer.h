/* Writes batches that are in partition order, and the merge of the deferred runs, to the sink. */
#ifndef OPS_PARTITION_PARTITION_WRITER_H
#define OPS_PARTITION_PARTITION_WRITER_H

#include "dataset/map_output.h"
#include "ops/partition/state.h"
#include "sink/sink_writer.h"

/* One worker's, opened on first use. Set the first three fields and zero the rest. */
struct partition_writer {
    struct partition *partition;
    struct worker *worker;
    size_t memory_bytes;

    struct map_output *map;
    bool direct; /* as `map` was opened */
    struct sink_writer files;
};

/* Each of these makes one map. `space` is as segments_scatter() left it. */
faro_status partition_write_scattered(struct partition_writer *writer, const struct records *batch,
                                      const void *space, struct position position);
faro_status partition_write_map(struct partition_writer *writer, const struct selection *sorted,
                                struct position position);

faro_status partition_write_files(struct partition_writer *writer, const struct selection *sorted,
                                  uint64_t ticket);
faro_status partition_write_scattered_files(struct partition_writer *writer, const void *space,
                                            uint64_t ticket);
/* Completes the writes if `status` is good. Returns the outcome of both. */
faro_status partition_writer_close(struct partition_writer *writer, faro_status status);

faro_status partition_write_deferred(struct partition *partition);

#endif
