/* Private to the input: nameless files in a local dir, for bytes that must wait. */
#ifndef JOBS_INPUT_SPOOL_H
#define JOBS_INPUT_SPOOL_H

#include "shuffle/engine.h"

#define SPOOL_NAME "a temporary file"

faro_status spool_open(struct faro_engine *engine, int *fd);
/* Copies to the end of `from`, from where each stands. The names are for messages. */
faro_status spool_copy(int from, const char *from_name, int to, const char *to_name);

#endif
