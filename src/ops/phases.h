/* The two phases that operators are made of: input to runs, and runs to a sink. */
#ifndef OPS_PHASES_H
#define OPS_PHASES_H

#include "base/pack.h"
#include "merge/merge.h"
#include "ops/operator.h"
#include "ops/read_rounds.h"
#include "sink/sink_writer.h"
#include "source/batch_reader.h"

/* Blames a bad record with batch_reader_reject(). */
typedef faro_status batch_fn(void *context, struct worker *worker, struct batch_reader *reader,
                             const struct input_batch *batch);

struct read_phase {
    const char *name; /* in the progress and the statistics */
    struct input *input;
    struct runs *runs;
    struct batch_options batches;
    /* Optional. `add` is given converted records, with the keys of those that were read. */
    struct conversion *conversion;
    bool is_preliminary; /* the records will be gone through again */
    bool builds_rows;    /* see struct merge_phase */
    void *context;       /* for all the functions, each of which is optional */

    batch_fn *add; /* default: the batch becomes a run */
    /* The memory for a worker's next batch. Default: what suits runs of `memory_bytes` in all. */
    size_t (*batch_bytes)(void *context);
    size_t memory_bytes;
    /* Called in place of read_batches(), by an operator that keeps buffers for each worker. */
    faro_status (*work)(struct read_phase *phase, struct worker *worker);
    /* For an operator that keeps its own runs: on `wants_pause`, workers stop and `pause` runs. */
    bool (*wants_pause)(void *context);
    faro_status (*pause)(void *context);
    /* For a checkpoint: whatever else the operator has learned from the records so far. */
    void (*save)(void *context, struct packer *packer);
    faro_status (*restore)(void *context, struct unpacker *unpacker);

    /* Private. */
    unsigned workers;
    bool on_trial;
    struct read_rounds rounds;
};

/* Reads the input, on as many workers as its size justifies. `checkpoints` may be NULL. */
faro_status read_phase_run(struct read_phase *phase, struct checkpoints *checkpoints);
/* The same on one worker, of an input that is its own, and with `context` as below. */
faro_status read_phase_run_alone(struct read_phase *phase, struct worker *worker, void *context);
/* One worker's part: gives `add` its batches, with `context` in place of the phase's. */
faro_status read_batches(struct read_phase *phase, struct worker *worker, void *context);

/* Writes what comes of a slice: as the slice's piece, unless the phase is unordered. */
typedef faro_status write_slice_fn(void *context, const struct slice *slice,
                                   struct sink_writer *writer);

struct merge_phase {
    struct runs *runs;
    struct sink *sink;
    size_t memory_bytes;   /* default: the job's */
    write_slice_fn *write; /* default: the records as they are */
    void *context;
    uint64_t first_ticket; /* if pieces have been written before */
    bool unordered;        /* what comes of the slices may be written in any order */
    bool builds_rows;      /* it makes rows of its own, which take more memory than the slice's */

    /* Private. */
    struct merge *merge;
    size_t writer_bytes;
};

faro_status merge_phase_run(struct merge_phase *phase);
/* The same on one worker, through its own writer. */
faro_status merge_phase_run_alone(const struct merge_phase *phase, struct sink_writer *writer);

#endif
