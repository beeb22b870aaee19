/*
 * One stream of results: the caller's descriptor, or a file that appears whole or not at all and is
 * compressed if its name says so. Nothing is written before the first records, or the commit.
 */
#ifndef SINK_FILE_SINK_H
#define SINK_FILE_SINK_H

#include "sink/sink.h"

faro_status file_sink_open(struct job *job, struct sink_options *options, struct sink **sink);

#endif
