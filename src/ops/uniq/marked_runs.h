/* A bit for each record of a set of runs, and the write phase that prints those that are marked. */
#ifndef OPS_UNIQ_MARKED_RUNS_H
#define OPS_UNIQ_MARKED_RUNS_H

#include "sink/sink.h"
#include "spill/runs.h"

/* An operand in which a run begins. */
struct marked_operand {
    uint64_t operand;
    uint64_t first_bit;
};

/* Starts as zeroes. */
struct marks {
    struct region bits, operands;
    size_t operand_count;
};

/*
 * For runs that are each one batch, as candidates_read() made it. Sets *fit unless the marks would
 * take more than `memory_bytes`. Free them in any case.
 */
faro_status marks_open(struct marks *marks, const struct runs *runs, size_t memory_bytes,
                       bool *fit);
void marks_free(struct marks *marks);

static inline uint64_t marks_bit(const struct marks *marks, struct position position)
{
    const struct marked_operand *at = (const struct marked_operand *)marks->operands.data;
    for (size_t count = marks->operand_count; count > 1; count -= count / 2)
        at += at[count / 2].operand <= position.input ? count / 2 : 0;
    return at->first_bit + position.record;
}

/* From any thread. The bits are read only once the workers that set them have ended. */
void marks_set(struct marks *marks, const uint64_t *bits, size_t count);

/* Writes the marked records in input order, a piece for each run. It uses the runs up. */
faro_status marked_runs_write(struct runs *runs, const struct marks *marks, struct sink *sink);

#endif
