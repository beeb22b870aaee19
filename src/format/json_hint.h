/* Guesses which member was meant by a JSON path that leads nowhere. */
#ifndef FORMAT_JSON_HINT_H
#define FORMAT_JSON_HINT_H

#include "base/text.h"

/* The member's path in `sample`, some lines of JSON, that is most like `path`; or "" if none is. */
struct short_text json_similar_path(struct bytes sample, const char *path);

#endif
