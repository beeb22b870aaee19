/* Runs in named scratch space (io/scratch_named.h), as a journal lists them. */
#ifndef JOBS_RESUME_KEPT_RUNS_H
#define JOBS_RESUME_KEPT_RUNS_H

#include "base/pack.h"
#include "spill/runs.h"

/* Lists the runs that no earlier call has listed. All are on the disk. */
void kept_runs_save(struct runs *runs, struct packer *packer);
/* Adds the listed runs, after scratch_recall(). */
faro_status kept_runs_restore(struct runs *runs, struct unpacker *unpacker);

#endif
