/*
 * Errors: a function returns a status, and leaves a message in a thread-local buffer. A message
 * names the place, the cause and the remedy. It has no "faro:" and no full stop.
 */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H

#include <errno.h>

#include "base/text.h"
#include "faro.h"

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        faro_status tried = (call);                                                                \
        if (UNLIKELY(tried != FARO_OK))                                                            \
            return tried;                                                                          \
    } while (0)

/* Each sets the message and yields the status. Macros, so that analysers see it is not FARO_OK. */
#define fail(status, ...) (message_set(0, __VA_ARGS__), (status))
#define fail_memory() fail(FARO_E_MEMORY, "out of memory")
/* Appends ": " and the system's words for `number`, an errno value. */
#define fail_system(number, ...) status_of_errno(message_set((number), __VA_ARGS__))
#define fail_errno(...) fail_system(errno, __VA_ARGS__)
/* Puts a place and ": " before the present message. */
#define fail_at(status, ...) (message_prefix(__VA_ARGS__), (status))

/* Like TRY(), and puts a place before the message as fail_at() does. */
#define TRY_AT(call, ...)                                                                          \
    do {                                                                                           \
        faro_status tried = (call);                                                                \
        if (UNLIKELY(tried != FARO_OK))                                                            \
            return fail_at(tried, __VA_ARGS__);                                                    \
    } while (0)

/* The arguments may include message_get(). Returns `number`. */
int message_set(int number, const char *format, ...) PRINTF_LIKE(2) __attribute__((cold));
void message_prefix(const char *format, ...) PRINTF_LIKE(1) __attribute__((cold));
const char *message_get(void);

static inline faro_status status_of_errno(int number)
{
    if (number == ENOSPC || number == EDQUOT)
        return FARO_E_NO_SPACE;
    if (number == EPIPE)
        return FARO_E_CANCELLED;
    return number == ENOMEM ? FARO_E_MEMORY : FARO_E_IO;
}

/* A status with its message, for crossing threads and for a handle's first failure. */
struct failure {
    faro_status status;
    char message[MESSAGE_BYTES];
};

/* Stores `status` and this thread's message unless a failure is stored. Returns `status`. */
faro_status failure_keep(struct failure *failure, faro_status status);
/* Makes a stored failure this thread's. Returns its status, or FARO_OK. */
faro_status failure_raise(const struct failure *failure);

#endif
