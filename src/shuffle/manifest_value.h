/* Parses one JSON value with jansson, in a way that is safe when memory is refused. */
#ifndef SHUFFLE_MANIFEST_VALUE_H
#define SHUFFLE_MANIFEST_VALUE_H

#include <jansson.h>

#include "base/status.h"

/* Fails with FARO_E_CORRUPT or FARO_E_MEMORY. The caller releases *value. */
faro_status manifest_parse_value(const char *text, json_t **value);

#endif
