/*
 * Numbers the records of an ordered result, to end it at a limit or to cut it into splits and
 * shards. Pieces take turns to be cut, so the cuts depend only on the records.
 *
 * Each function writes the whole of the writer's piece, which may be empty. Every value is one
 * record, and every piece of the result goes through the same function.
 */
#ifndef SINK_SHARDS_H
#define SINK_SHARDS_H

#include "sink/sink_writer.h"

faro_status sink_write_slice(struct sink_writer *writer, struct selection records);
/* Like sink_write_partitions(), but it cuts each partition if the sink limits its shards. */
faro_status sink_write_partition_shards(struct sink_writer *writer, const struct selection *sorted);

#endif
