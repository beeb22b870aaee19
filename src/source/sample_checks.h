/*
 * Looks at an input's first records for signs that it is being misread. The checks never change how
 * it is read: they refuse if the reading is plainly wrong, and warn if it may be.
 */
#ifndef SOURCE_SAMPLE_CHECKS_H
#define SOURCE_SAMPLE_CHECKS_H

#include "source/input_info.h"

faro_status sample_check(const struct input *input);

#endif
