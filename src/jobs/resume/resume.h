/*
 * Resuming: a job that turns its input into runs keeps them in a directory, and after a kill goes
 * on from them.
 *
 * The input is read in rounds. When a round's workers have ended, every record that was read is in
 * a run, every run is in the directory's files, and each open operand stands between two records.
 * One journal entry then records all three. Journalling each run as it ends would spare the workers
 * that pause, but runs end out of order, and the input would have holes to be read around.
 *
 * The merge is the usual one, except that it frees no scratch space. After a kill it starts again.
 *
 *     open; unless finished { read; merge; publish }; close
 */
#ifndef JOBS_RESUME_RESUME_H
#define JOBS_RESUME_RESUME_H

#include "jobs/resume/identity.h"
#include "ops/operator.h"

struct resume;

/*
 * Locks `dir`, refuses another job's, and makes it the job's only local dir. Gives the operation
 * its checkpoints, its publish_hook and, if it was begun before, its seed. `settings` are from
 * identity_note(). Call it before anything spills.
 */
faro_status resume_open(struct operation *operation, const char *dir, struct bytes settings,
                        struct resume **resume);
/*
 * Returns the job's `status`. Clears the directory, or warns that it cannot, after a success; and
 * clears it after a failure that leaves nothing worth keeping. Takes NULL.
 */
faro_status resume_close(struct resume *resume, faro_status status);

/* Whether an earlier run published the result, and was killed before it had tidied. Takes NULL. */
bool resume_is_finished(const struct resume *resume);

#endif
