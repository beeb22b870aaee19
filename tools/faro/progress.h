/*
 * Standard error while a job runs: its progress, and warnings, which must not land in the middle
 * of the progress line. A thread watches the job's counters, so workers do nothing for it.
 */
#ifndef FARO_PROGRESS_H
#define FARO_PROGRESS_H

#include "command.h"

/* Starts a thread only if there may be something to show. */
void progress_start(const struct invocation *invocation);
/* Erases the line. */
void progress_stop(void);

/* Makes warn_user() say nothing. */
void warnings_mute(void);

#endif
