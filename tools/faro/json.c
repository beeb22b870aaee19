#include "json.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static _Atomic bool refused;

static void *allocate(size_t size)
{
    void *block = malloc(size);
    if (!block)
        refused = true;
    return block;
}

void json_note_refusals(void)
{
    json_set_alloc_funcs(allocate, free);
}

bool json_was_refused(void)
{
    return refused;
}

json_t *json_of_text(const char *text)
{
    json_t *json = json_string(text);
    if (json)
        return json;
    char ascii[PATH_MAX];
    snprintf(ascii, sizeof ascii, "%s", text);
    for (char *at = ascii; *at; at++)
        if (*at & 0x80)
            *at = '?';
    return json_string(ascii);
}

json_t *json_of_seconds(uint64_t ns)
{
    return json_real((double)ns / 1e9);
}
