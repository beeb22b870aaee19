/* Private to the input and its readers: names the option that would get past a bad record. */
#ifndef SOURCE_RECORD_ADVICE_H
#define SOURCE_RECORD_ADVICE_H

#include "source/input_info.h"

/*
 * Improves the error message about the bad record that `rest` starts with. If the record seems to
 * be a comment, a header or quoted, the remedy for that replaces the message's own. Else it adds
 * --rejects.
 */
void advise_on_record(const struct input *input, struct position position, struct bytes rest);

#endif
