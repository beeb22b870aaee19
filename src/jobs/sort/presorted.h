/*
 * An operand of sort -m as a run that is in order, even if the operand is not.
 *
 * GNU sort merges by writing the least of its inputs' next lines. A line that is below the greatest
 * before it in its input is then below every other input's next line too, and so is written at
 * once. Here such a straggler is joined to the record before it, and the two merge as one.
 *
 * A joined value cannot be compared, so where the order falls back on the line, the run's keys
 * end with the line.
 */
#ifndef JOBS_SORT_PRESORTED_H
#define JOBS_SORT_PRESORTED_H

#include "jobs/input_runs.h"
#include "jobs/sort/sort.h"

/* Set the first group of fields and zero the rest. */
struct presorted {
    const struct sort_job *job;
    struct input_runs *inputs;
    size_t operand;

    uint64_t joined; /* how many records were joined to the one before */

    /* Private. */
    struct region staging; /* of spill_load_bytes(), from the first read to the last */
    struct records staged;
    uint32_t staged_at;
    struct region peak; /* the greatest key so far */
    size_t peak_bytes;
};

struct order presorted_order(const struct sort_job *job);
struct run presorted_run(struct presorted *presorted);
void presorted_free(struct presorted *presorted);

#endif
