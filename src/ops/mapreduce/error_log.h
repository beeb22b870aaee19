/* A command's standard error: its lines become warnings, and the last are kept for a failure. */
#ifndef OPS_MAPREDUCE_ERROR_LOG_H
#define OPS_MAPREDUCE_ERROR_LOG_H

#include "ops/mapreduce/counters.h"

/* Set the first group and zero the rest. Both texts fit in a message, beside what names them. */
struct error_log {
    const struct job *job;
    struct counters *counters;
    const char *name; /* goes before each warning */

    char line[MESSAGE_BYTES - 128]; /* a longer one is cut into several */
    char tail[MESSAGE_BYTES / 2];   /* lines, each after a newline */
    size_t line_bytes, tail_bytes;
};

void error_log_add(struct error_log *log, struct bytes bytes);
/* Takes a last line that has no newline. */
void error_log_end(struct error_log *log);

#endif
