/* The files of --stats and --trace. The job is watched only if one of them is wanted. */
#ifndef FARO_REPORT_H
#define FARO_REPORT_H

#include "command.h"
#include "trace.h"

struct report {
    const char *path, *trace_path; /* NULL for none */
    int fd;
    struct trace trace;
    struct watch watch;
};

/* Opens the files before the job, so that a bad path costs no work. Only the trace is emptied. */
faro_status report_begin(struct report *report, const struct invocation *invocation);
/* Completes the files and closes them. */
faro_status report_end(struct report *report, const char *command, struct faro_engine *engine);

#endif
