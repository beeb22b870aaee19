/*
 * The columns and the format of a job's output: {select} and {output-format}.
 *
 * An operator describes its result as if neither existed. This then rewrites that description, and
 * has the records converted: by the operator as it reads, as far as its plan allows, and else by
 * the sink's writers.
 */
#ifndef JOBS_OUTPUT_PLAN_H
#define JOBS_OUTPUT_PLAN_H

#include "format/conversion.h"
#include "ops/operator.h"

/* Starts as zeroes, and does not move. */
struct output_plan {
    const char *select, *format; /* the options, or NULL */

    /* Private. */
    struct format from;
    struct projection projection;
    struct row_text text;
    struct conversion early, late;
    struct record_buffer header;
    struct key_spec *partition_key, *sort_key;
};

/* Refuses a `format` that no input could be written in. */
faro_status output_plan_check(const struct output_plan *plan);
/* After the operator's plan(). `name` is the output's name or suffix, or NULL. */
faro_status output_plan_open(struct output_plan *plan, struct operation *operation,
                             const char *name);
/* After the operator's run(). */
void output_plan_warn(const struct output_plan *plan, struct job *job);
void output_plan_close(struct output_plan *plan);

#endif
