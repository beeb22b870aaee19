/* Other programs take a file's format from its name, so the name must fit what faro writes. */
#ifndef SINK_OUTPUT_NAME_H
#define SINK_OUTPUT_NAME_H

#include "sink/sink.h"

/* Fails if `name`, a path or a suffix, is that of a format that faro cannot write. Takes NULL. */
faro_status output_check_name(const char *name);
/* Once the result's format is known: fails if the name, or an option, is for another. */
faro_status output_check_format(const char *name, const struct sink_options *options);

#endif
