/* Brings one spill block back, and checks it. */
#ifndef SPILL_SPILL_LOAD_H
#define SPILL_SPILL_LOAD_H

#include "runtime/worker.h"
#include "spill/spill_block.h"

/* A buffer of this size loads any of the job's blocks. A large record needs more. */
static inline size_t spill_load_bytes(const struct job *job)
{
    return block_load_bytes(job->block_bytes);
}

/* A block on its way into `buffer`, which grows if it must and stays the caller's. */
struct spill_load {
    struct spill_block block;
    struct region *buffer;
    struct io_op op;
};

/* Set the first two fields. io_submit() starts the read early. Wait for `op` in any case. */
faro_status spill_load_start(struct worker *worker, struct spill_load *load);
faro_status spill_load_finish(struct worker *worker, struct spill_load *load,
                              struct records *records);
/* Both at once. */
faro_status spill_load(struct worker *worker, const struct spill_block *block,
                       struct region *buffer, struct records *records);

#endif
