/* The two halves of a job that puts its input in order: input to runs, and runs to output. */
#ifndef JOBS_SORT_PHASES_H
#define JOBS_SORT_PHASES_H

#include "jobs/feed.h"
#include "jobs/output.h"
#include "jobs/resume/resume.h"
#include "shuffle/merge.h"

/* Adds a batch to the runs. `space` is the worker's own, and lasts from call to call. */
typedef faro_status batch_fn(void *context, struct worker *worker, const struct feed_batch *batch,
                             struct region *space);

struct read_phase {
    struct input *input;
    struct runs *runs;
    struct feed_options feed;
    size_t memory_bytes; /* for the batches of all the workers */
    batch_fn *add;       /* NULL adds each batch as it is */
    void *context;
    struct resume *resume; /* optional */
};

faro_status read_phase_run(const struct read_phase *phase);

/* A merge, with what each of its workers may spend on output. */
struct merge_plan {
    struct merge *merge;
    unsigned workers;
    size_t output_bytes;
};

/* Opens the merge and begins its phase. The caller closes plan->merge. */
faro_status merge_plan_open(struct runs *runs, size_t memory_bytes, struct merge_plan *plan);

/* Writes a slice's records, or some of them, into a piece that has been begun. */
typedef faro_status slice_fn(void *context, struct worker *worker, const struct slice *slice,
                             struct port *port);

struct write_phase {
    const struct input *input;
    struct runs *runs;
    struct output *output;
    size_t memory_bytes;
    slice_fn *write; /* NULL writes every record */
    void *context;
};

/* Writes the input's top and the merged runs, and commits the output. */
faro_status write_phase_run(const struct write_phase *phase);

#endif
