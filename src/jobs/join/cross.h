/* Joins two sides that have only one key between them, however large they are, in two blocks. */
#ifndef JOBS_JOIN_CROSS_H
#define JOBS_JOIN_CROSS_H

#include "jobs/join/scatter.h"
#include "jobs/join/state.h"

/* Neither pile is empty. */
faro_status cross_join(const struct join *join, struct pile *piles[2], unsigned workers);

#endif
