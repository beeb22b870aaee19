/*
 * Looks at an input's first records for signs that it is being misread. The checks never change how
 * it is read: they refuse if the reading is plainly wrong, and warn if it may be.
 */
#ifndef SOURCE_SAMPLE_CHECKS_H
#define SOURCE_SAMPLE_CHECKS_H

#include "source/input_info.h"

faro_status sample_check(const struct input *input);

/*
 * Improves the error message about the bad record that `rest` starts with. If the record seems to
 * be a comment, a header or quoted, the remedy for that replaces the message's own. Else it adds
 * --rejects.
 */
void sample_advise(const struct input *input, struct position position, struct bytes rest);

#endif
