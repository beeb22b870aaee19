/* The layers below word their remedies for the command. The library's callers have other knobs. */
#include "base/bytes.h"
#include "base/status.h"

static const struct {
    const char *words, *replacement;
} remedies[] = {
    {"raise --memory", "raise `memory_bytes`"},
    {"decompress it into a pipe, or use --memory", "raise `memory_bytes` to"},
    {"lower --memory", "lower `memory_bytes`"},
    {"lower --parallel", "lower `threads`"},
    {"use --io sync", "set `io` to FARO_IO_SYNC"},
    {"use --force to replace it", "set `replace` to replace it"},
    {"name a directory with -T", "name a directory in `local_dirs`"},
};

const char *faro_message(void)
{
    const char *message = message_get();
    for (size_t i = 0; i < COUNT_OF(remedies); i++) {
        const char *at = strstr(message, remedies[i].words);
        if (at) {
            message_set(0, "%.*s%s%s", (int)(at - message), message, remedies[i].replacement,
                        at + strlen(remedies[i].words));
            break;
        }
    }
    return message_get();
}
