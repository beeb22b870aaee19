/* The JSON of --stats. */
#ifndef FARO_REPORT_H
#define FARO_REPORT_H

#include "command.h"

struct report {
    const char *path; /* NULL for no report */
    int fd;
    uint64_t began_ns;
};

/* Opens the file before the job, so that a bad path costs no work, but does not yet change it. */
faro_status report_begin(struct report *report, const char *path);
/* Writes the file and closes it. */
faro_status report_end(struct report *report, const char *command, struct faro_engine *engine);

#endif
