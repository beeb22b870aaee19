/*
 * Typed rows as Parquet, in the file or the plain files of another sink. Every file is valid, even
 * if it gets no rows. A file's rows should come together, as a merge gives them, or its row groups
 * will be small.
 */
#ifndef SINK_PARQUET_SINK_H
#define SINK_PARQUET_SINK_H

#include "sink/sink.h"

/* Puts a new sink in the place of *sink, which it then owns as its `target`. */
faro_status parquet_sink_open(struct sink **sink);

#endif
