/* One side's rows in one partition, until they are joined. */
#ifndef OPS_JOIN_SPILLED_ROWS_H
#define OPS_JOIN_SPILLED_ROWS_H

#include <stdlib.h>

#include "ops/join/join_table.h"
#include "spill/spill.h"

/* All zeroes is empty. */
struct spilled_rows {
    struct spill spill;
    uint64_t row_bytes; /* as table_row_bytes() counts them */
};

static inline uint64_t spilled_rows_table_bytes(const struct spilled_rows *rows)
{
    return join_table_bytes(rows->spill.record_count, rows->row_bytes);
}

/* Moves the rows of `tail` to the end of `rows`. */
static inline faro_status spilled_rows_splice(struct job *job, struct spilled_rows *rows,
                                              struct spilled_rows *tail)
{
    rows->row_bytes += tail->row_bytes;
    tail->row_bytes = 0;
    return spill_splice(job, &rows->spill, &tail->spill);
}

/* Frees the rows of `count` partitions, and the array. Takes NULL. */
static inline void spilled_rows_free(struct job *job, struct spilled_rows *spilled, uint32_t count)
{
    for (uint32_t i = 0; spilled && i < count; i++)
        spill_free(job, &spilled[i].spill);
    free(spilled);
}

#endif
