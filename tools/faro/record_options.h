/* The options of the commands that read records. */
#ifndef FARO_RECORD_OPTIONS_H
#define FARO_RECORD_OPTIONS_H

#include "options.h"

/* For a struct input_options. */
extern const struct option_spec record_options[];

/* One byte, or "\0" for a NUL. */
faro_status parse_separator(const char *text, uint8_t *separator);

#endif
