/* A file's name promises a format, and other programs go by it. */
#ifndef SINK_OUTPUT_NAME_H
#define SINK_OUTPUT_NAME_H

#include "sink/sink.h"

/* Fails if `name`, a path or a suffix, promises one that faro cannot write. Takes NULL. */
faro_status output_check_name(const char *name);
/* Once the result's format is known: fails if the name, or an option, is for another. */
faro_status output_check_format(const char *name, const struct sink_options *options);

#endif
