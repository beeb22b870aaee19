/* Runs a command and kills it as it enters a chosen system call, so no test depends on timing. */
#ifndef TESTS_RESUME_KILLER_H
#define TESTS_RESUME_KILLER_H

#include "support/support.h"

#define NEVER UINT64_MAX

enum kill_calls {
    KILL_AT_TRANSFER, /* counts the calls that read or write at an offset, or enter a ring */
    KILL_AT_NAMING,   /* counts those that make, move or remove a name */
    KILL_AT_OFFSET,   /* the first pread() that starts there or beyond */
};

struct outcome {
    bool killed;    /* otherwise it succeeded */
    uint64_t calls; /* that were counted */
};

/* The command is one program, with its arguments and redirections as for the shell. */
struct outcome run_killed(enum kill_calls calls, uint64_t at, const char *format, ...)
    PRINTF_LIKE(3);

#endif
