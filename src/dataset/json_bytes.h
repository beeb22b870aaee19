/* Any bytes as a value in JSON. */
#ifndef DATASET_JSON_BYTES_H
#define DATASET_JSON_BYTES_H

#include "base/record_buffer.h"

#define HEX_DIGITS "0123456789abcdef"

struct json_t;

/* A string if the bytes are UTF-8 without a NUL, else {"hex": ...}. NULL on failure. */
struct json_t *json_of_bytes(struct bytes bytes);
struct json_t *json_of_path(const char *path);
/* Decodes either form into a new record, and puts a NUL after it. `what` is for messages. */
faro_status bytes_of_json(struct record_buffer *buffer, const struct json_t *value,
                          const char *what);

#endif
