/* The files of --stats and --trace. The job is profiled only if one of them is wanted. */
#ifndef FARO_STATS_FILES_H
#define FARO_STATS_FILES_H

#include "command.h"
#include "trace.h"

struct stats_files {
    const char *path, *trace_path; /* NULL for none */
    int fd;
    struct trace trace;
    struct profiler profiler;
};

/* Opens the files before the job, so that a bad path costs no work. Only the trace is emptied. */
faro_status stats_files_begin(struct stats_files *files, const struct invocation *invocation);
/* Completes the files and closes them. */
faro_status stats_files_end(struct stats_files *files, struct faro_job *handle);

#endif
