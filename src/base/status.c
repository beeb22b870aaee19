#include "base/status.h"

#include <string.h>

static _Thread_local char message[MESSAGE_BYTES];

__attribute__((format(printf, 2, 0))) static void compose(const char *cause, const char *format,
                                                          va_list arguments)
{
    char text[MESSAGE_BYTES];
    text_vprint(text, sizeof text, format, arguments);
    if (cause) {
        /* If a very long path leaves no room, cut the path and keep the cause. */
        size_t room = sizeof text - strnlen(cause, sizeof text / 2) - sizeof ": ";
        size_t used = strlen(text) > room ? utf8_cut(text, room) : strlen(text);
        text_print(text + used, sizeof text - used, ": %s", cause);
    }
    memcpy(message, text, strlen(text) + 1);
}

int message_set(int number, const char *format, ...)
{
    char words[128];
    va_list arguments;
    va_start(arguments, format);
    compose(number ? strerror_r(number, words, sizeof words) : NULL, format, arguments);
    va_end(arguments);
    return number;
}

void message_prefix(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(message, format, arguments);
    va_end(arguments);
}

const char *message_get(void)
{
    return message;
}

faro_status failure_keep(struct failure *failure, faro_status status)
{
    if (status && !failure->status) {
        failure->status = status;
        memcpy(failure->message, message, sizeof message);
    }
    return status;
}

faro_status failure_raise(const struct failure *failure)
{
    if (failure->status)
        memcpy(message, failure->message, sizeof message);
    return failure->status;
}
