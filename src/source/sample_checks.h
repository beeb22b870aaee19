/*
 * Private to the input: what its first records suggest. They never change how it is read. Where
 * that is plainly wrong they refuse, and where it may be wrong they warn.
 */
#ifndef SOURCE_SAMPLE_CHECKS_H
#define SOURCE_SAMPLE_CHECKS_H

#include "source/input.h"

faro_status sample_check(const struct input *input);

/*
 * For a bad record, which `rest` starts with: mends the remedy in the present message if the record
 * is likely to be a comment or a header, and else adds --rejects.
 */
void sample_advise(const struct input *input, struct position position, struct bytes rest);

#endif
