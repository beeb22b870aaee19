/* The file that --rejects names. One thread writes at a time, in input order. */
#ifndef SOURCE_REJECTS_H
#define SOURCE_REJECTS_H

#include "source/input_state.h"

/* Refuses a file that the job also reads or writes. */
faro_status rejects_check(const struct input *input);
/* Call it just before the first record is read, so that --explain leaves no file. */
faro_status rejects_open(const struct input *input);
faro_status rejects_add(const struct input *input, struct bytes record);
/* Leaves the file complete, if only as an empty one, and reports the count. */
faro_status rejects_finish(const struct input *input);
void rejects_close(struct rejects *rejects);

#endif
