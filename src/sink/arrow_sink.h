/*
 * Typed rows as Arrow's batches, for the library's caller, who pulls them while the job runs on a
 * team of its own. A worker waits until its batch has been taken, so a slow caller holds the job
 * up.
 */
#ifndef SINK_ARROW_SINK_H
#define SINK_ARROW_SINK_H

#include "format/arrow/fields.h"
#include "sink/sink.h"

/* `fields` are those of the options' schema. Lowers the job's `work_bytes`. */
faro_status arrow_sink_open(struct job *job, struct sink_options *options,
                            const struct arrow_fields *fields, struct team *team,
                            struct sink **sink);

/* For the team's owner: moves the next batch to `batch`, whose `release` is NULL at the end. */
faro_status arrow_sink_next(struct team *team, struct ArrowArray *batch);

#endif
