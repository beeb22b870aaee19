/* The read phase of a job that wants only the first records of an order. */
#ifndef OPS_SORT_TOP_H
#define OPS_SORT_TOP_H

#include "ops/phases.h"

/* Whether that many records, with keys as long, are picked out without a spill. */
bool top_fits(const struct job *job, uint64_t limit, uint64_t record_bytes);

/*
 * Like read_phase_run() for a phase that has no functions of its own. The runs then have the first
 * `limit` records of their order, and perhaps others. Every record's key is made, so a bad one is
 * reported as it would be without a limit.
 */
faro_status top_read(struct read_phase *phase, uint64_t limit, struct checkpoints *checkpoints);

#endif
