/* Unnamed temporary files, for a pipe that is read twice and for rejects that are written later. */
#ifndef SOURCE_SPOOL_H
#define SOURCE_SPOOL_H

#include "runtime/job.h"

#define SPOOL_NAME "a temporary file"

faro_status spool_open(struct job *job, int *fd);
/* Copies the rest of `from` at each file's own position, unless the job is cancelled. */
faro_status spool_copy(const struct job *job, int from, const char *from_name, int to,
                       const char *to_name);

#endif
