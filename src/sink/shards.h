/* Numbers the records of an ordered result, to end it at a limit or to cut it into shards. */
#ifndef SINK_SHARDS_H
#define SINK_SHARDS_H

#include "sink/sink_writer.h"

/* Writes the whole of the writer's piece. */
faro_status sink_write_slice(struct sink_writer *writer, struct selection records);

#endif
