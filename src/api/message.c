/* The layers below word their remedies for the command. The library's callers have other knobs. */
#include "base/bytes.h"
#include "base/status.h"

static const struct {
    const char *ending, *replacement;
} remedies[] = {
    {"raise --memory", "raise `memory_bytes`"},
    {"raise --memory, or decompress it into a pipe", "raise `memory_bytes`"},
    {"lower --memory", "lower `memory_bytes`"},
    {"lower --parallel", "lower `threads`"},
    {"use --io sync", "set `io` to FARO_IO_SYNC"},
    {"use --force to replace it", "set `replace` to replace it"},
    {"name a directory with -T", "name a directory in `local_dirs`"},
};

const char *faro_message(void)
{
    const char *message = message_get();
    size_t size = strlen(message);
    for (size_t i = 0; i < COUNT_OF(remedies); i++) {
        size_t kept = size - MIN(size, strlen(remedies[i].ending));
        if (strcmp(message + kept, remedies[i].ending) == 0) {
            message_set(0, "%.*s%s", (int)kept, message, remedies[i].replacement);
            break;
        }
    }
    return message_get();
}
