/* Values for the command's JSON reports. */
#ifndef FARO_JSON_H
#define FARO_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* JSON has no way to hold a name that is not UTF-8, so its high bytes become '?'. */
json_t *json_of_text(const char *text);
json_t *json_of_seconds(uint64_t ns);

/* Refused memory, jansson leaves fields out and goes on. After the first call, the second tells. */
void json_note_refusals(void);
bool json_was_refused(void);

#endif
