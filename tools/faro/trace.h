/* The timeline of --trace, in the Trace Event format. Spans go to the file as they end. */
#ifndef FARO_TRACE_H
#define FARO_TRACE_H

#include <stdio.h>

#include "base/profiler.h"
#include "runtime/job.h"

struct trace {
    const struct profiler *profiler;
    FILE *file;
};

/* Takes `fd`, even when it fails. */
faro_status trace_begin(struct trace *trace, int fd, const struct profiler *profiler);
/* Its context is the trace. */
span_fn trace_span;
/* After profiler_stop(). Names the tracks and closes the file. */
faro_status trace_end(struct trace *trace, const char *path, const struct job *job);

#endif
