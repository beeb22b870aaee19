/*
 * An operand of sort -m as a run that is in order, even if the operand is not.
 *
 * GNU sort merges by writing the least of its inputs' next lines. A line that is below the greatest
 * before it in its input is then below every other input's next line too, and so is written at
 * once. Here such a line is joined to the record before it, and the two merge as one.
 *
 * A joined value cannot be compared, so where the order falls back on the line, the run's keys
 * end with the line.
 *
 * Merging such runs is the same as sorting all their records stably. So operands that are too many
 * or too small to stream are read in batches and sorted, with the same result.
 */
#ifndef OPS_SORT_PRESORTED_H
#define OPS_SORT_PRESORTED_H

#include "ops/phases.h"
#include "ops/sort/settings.h"
#include "source/input_runs.h"

/* Set the first group of fields and zero the rest. */
struct presorted {
    const struct sort *sort;
    struct input_runs *inputs;
    size_t operand;

    uint64_t joined; /* how many records were joined to the one before */

    /* Private. */
    struct region staging; /* of spill_load_bytes(), from the first read to the last */
    struct records staged;
    uint32_t staged_at;
    struct bytes greatest; /* of the keys so far; without data if there is none */
    struct region greatest_memory;
};

struct order presorted_order(const struct sort *sort);
struct run presorted_run(struct presorted *presorted);
void presorted_free(struct presorted *presorted);

/* Reads all of a sequential input into `runs`. *joined is as in struct presorted. */
faro_status presorted_read_all(const struct sort *sort, struct runs *runs, uint64_t *joined);

#endif
