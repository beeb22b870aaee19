/* Paths in Hive's layout, such as city=Oslo/year=2020/part-00000.csv. */
#ifndef SINK_HIVE_PATH_H
#define SINK_HIVE_PATH_H

#include <limits.h>

#include "base/bytes.h"
#include "base/status.h"

/* FARO_E_INPUT if a value is too long for a file name. */
faro_status hive_path(const struct bytes *columns, const struct bytes *values, unsigned count,
                      const char *suffix, char path[PATH_MAX]);

#endif
