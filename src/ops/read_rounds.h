/*
 * Keeps a read phase's runs few enough for one merge pass, however long its input is.
 *
 * Larger batches come first (runs_batch_bytes()). When those would not do, batches shrink again and
 * stay in memory as short runs. Whenever they fill the budget, the workers stop reading and merge
 * them into one run on the disks. If there come to be twice as many runs as one pass takes, some
 * are merged at once, so that their lists need no more memory.
 *
 *     rounds_open(); { the workers read until rounds_due(); rounds_end() }
 */
#ifndef OPS_READ_ROUNDS_H
#define OPS_READ_ROUNDS_H

#include "source/input.h"
#include "spill/runs.h"

/* Set the first group and zero the rest. */
struct read_rounds {
    struct runs *runs;
    const struct input *input;
    size_t merge_bytes; /* the memory that their merge will have */
    unsigned workers;

    uint64_t began_bytes; /* of the runs, when this round began */
    uint64_t count;
    _Atomic bool due;
};

/* Before the job spills anything: chooses the size of its blocks. */
void rounds_open(struct read_rounds *rounds);
/* Whether a worker should stop after a batch, for which it has `batch_bytes`. */
bool rounds_due(struct read_rounds *rounds, size_t batch_bytes);
/* Once the workers have stopped, for whatever reason. */
faro_status rounds_end(struct read_rounds *rounds);

/* Two of those steps by themselves, for an operator that has several sets of runs. */
void rounds_fit_blocks(struct job *job, size_t merge_bytes, uint64_t runs);
faro_status rounds_merge_early(struct runs *runs, const struct input *input, size_t runs_left);

#endif
