/*
 * --resume: a job that turns its input into runs keeps them in a directory, and after a kill goes
 * on from them.
 *
 * The input is read in rounds. When a round's workers have ended, every record that was read is in
 * a run, every run is in the directory's files, and each open operand stands between two records.
 * One journal entry then records all three. Journalling each run as it ends would spare the workers
 * that pause, but runs end out of order, and the input would have holes to be read around.
 *
 * The merge is the usual one, and is done again after a kill: it just releases no space.
 *
 *     open; unless finished { read; merge; announce, then publish }; close
 */
#ifndef JOBS_RESUME_RESUME_H
#define JOBS_RESUME_RESUME_H

#include "io/atomic.h"
#include "jobs/resume/identity.h"
#include "shuffle/runs.h"

struct resume;

struct resume_options {
    const char *dir;       /* stays the caller's */
    struct bytes settings; /* from identity_note() */
    /* The file whose appearance publishes the result, or NULL for a stream. */
    const char *output;
    bool sync; /* checkpoints survive a loss of power */
    void (*warn)(const char *format, ...) PRINTF_LIKE(1);
};

/*
 * Locks the directory, refuses another job's, and makes it the engine's only local dir. Call it
 * before anything spills. *seed is recorded for a new job, and replaced by that of a resumed one.
 */
faro_status resume_open(struct input *input, const struct resume_options *options, uint64_t *seed,
                        struct resume **resume);
/*
 * Returns the job's `status`. Clears the directory, or warns that it cannot, after a success; and
 * clears it after a failure that leaves nothing worth keeping. Takes NULL.
 */
faro_status resume_close(struct resume *resume, faro_status status);

/* Whether an earlier run published the result, and was killed before it had tidied. Takes NULL. */
bool resume_is_finished(const struct resume *resume);
bool resume_has_checkpoint(const struct resume *resume);
/* For the output or the dataset to call before it is published. Takes NULL. */
struct announcer resume_announcer(struct resume *resume);

/* The phase of a job that reads the input. */
struct resumable {
    struct runs *runs;
    unsigned workers;
    worker_fn *read; /* draws on a feed until it is empty, and adds to the runs */
    void *context;   /* for all three functions */
    /* Optional: whatever else the job has learned from the records so far. */
    void (*save)(void *context, struct packer *packer);
    faro_status (*restore)(void *context, struct unpacker *unpacker);
};

/* Restores what earlier runs did, and reads the rest of the input. */
faro_status resume_read(struct resume *resume, const struct resumable *job);
/* Before resume_read(), and only without a checkpoint: keeps what an earlier pass has learned. */
faro_status resume_checkpoint(struct resume *resume, const struct resumable *job);

#endif
