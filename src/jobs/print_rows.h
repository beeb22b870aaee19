/* Prints an input's records in their order, converted as for any job's output, on all cores. */
#ifndef JOBS_PRINT_ROWS_H
#define JOBS_PRINT_ROWS_H

#include "jobs/output_plan.h"

/* Writes all of a sequential input to the operation's sink. */
faro_status send_rows(struct operation *operation, struct input *input);

/* `input` is sequential. The caller closes it, and `plan`, which has only its options set. */
faro_status print_rows(struct input *input, struct output_plan *plan, bool with_header, int fd);

#endif
