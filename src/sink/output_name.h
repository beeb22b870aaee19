/* A file's name promises a format, and other programs go by it. */
#ifndef SINK_OUTPUT_NAME_H
#define SINK_OUTPUT_NAME_H

#include "base/status.h"

/* Fails if `name`, a path or a suffix, promises one that faro cannot write. Takes NULL. */
faro_status output_check_name(const char *name);

#endif
