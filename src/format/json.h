/*
 * Finds values in a JSON text by path, and checks all of the text against RFC 8259 on the way.
 * NaN, Infinity and -Infinity are numbers too.
 */
#ifndef FORMAT_JSON_H
#define FORMAT_JSON_H

#include "base/status.h"
#include "format/field.h"

#define JSON_DEPTH_MAX 1024
#define JSON_PATHS_MAX 64

struct json_step {
    struct bytes name; /* of an object's member */
    size_t index;      /* of an array's element, from 0, if the name is a number; else SIZE_MAX */
};

/* With no steps, it names the whole text. */
struct json_path {
    struct json_step *steps;
    size_t count;
};

/*
 * Sets fields[i] to the value at paths[i], or to a missing one. Of members with one name, the last
 * counts. `text` is followed by SLACK_BYTES readable bytes.
 */
faro_status json_find(struct bytes text, const struct json_path *paths, size_t count,
                      struct field *fields);

/* Decodes what stands between a valid string's quotes into no more bytes. Returns how many. */
size_t json_unescape(struct bytes inside, uint8_t *out);
/* Writes a string, with its quotes, in 6 * value.size + 2 bytes at most. Returns how many. */
size_t json_quote(struct bytes value, uint8_t *out);

#endif
