/* Private to the input: nameless files in a local dir, for bytes that must wait. */
#ifndef SOURCE_SPOOL_H
#define SOURCE_SPOOL_H

#include "runtime/job.h"

#define SPOOL_NAME "a temporary file"

faro_status spool_open(struct job *job, int *fd);
/* Copies to the end of `from`, from where each stands. The names are for messages. */
faro_status spool_copy(int from, const char *from_name, int to, const char *to_name);

#endif
