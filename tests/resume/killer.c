#include "resume/killer.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "support/supervisor.h"

static uint64_t least_offset;

static int kill_if_far_enough(struct supervisor *supervisor, const struct seccomp_notif *call)
{
    supervisor->kill.call = call->data.args[3] >= least_offset ? supervisor->calls + 1 : 0;
    return 0;
}

struct outcome run_killed(enum kill_calls calls, uint64_t at, const char *format, ...)
{
    char command[1024] = "exec ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command + strlen(command), sizeof command - strlen(command), format, arguments);
    va_end(arguments);

    const struct calls watched[] = {
        [KILL_AT_TRANSFER] = CALLS(SYS_pread64, SYS_pwrite64, SYS_io_uring_enter),
        [KILL_AT_NAMING] = CALLS(NAMING_CALLS),
        [KILL_AT_OFFSET] = CALLS(SYS_pread64),
    };
    least_offset = at;
    struct supervisor supervisor = {.watched = watched[calls],
                                    .inspect = calls == KILL_AT_OFFSET ? kill_if_far_enough : NULL,
                                    .kill = {SIGKILL, at == NEVER ? 0 : at + 1}};
    int status = supervise(&supervisor, execute_words, (char *[]){"sh", "-c", command, NULL});
    if (status == NO_SECCOMP)
        cr_skip_test(NO_SECCOMP_REASON);
    bool killed = status == 128 + SIGKILL;
    cr_assert(killed || status == 0, "%s ended with %d", command, status);
    return (struct outcome){killed, supervisor.calls};
}
