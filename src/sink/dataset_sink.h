/* A dataset as a job's result. Its map outputs are written to `builder` (dataset/map_output.h). */
#ifndef SINK_DATASET_SINK_H
#define SINK_DATASET_SINK_H

#include "sink/sink.h"

faro_status dataset_sink_open(struct job *job, struct sink_options *options, struct sink **sink);

/* For any sink that is a dataset. */
faro_status dataset_sink_open_builder(struct sink *sink);

#endif
