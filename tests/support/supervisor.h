/*
 * Runs a child whose chosen system calls come to this process first, through a seccomp filter. It
 * counts them, may fail them, and signals the child at the Nth. Unlike a timer, that does not
 * depend on the machine's load.
 */
#ifndef TESTS_SUPPORT_SUPERVISOR_H
#define TESTS_SUPPORT_SUPERVISOR_H

#include <stdint.h>

#include "support/seccomp.h"

#define NO_SECCOMP 77
#define NO_SECCOMP_REASON "this host lets no process answer for its child's system calls"

/* The calls that make, move or remove a name, other than by opening a file. */
#define NEWER_NAMING_CALLS SYS_mkdirat, SYS_linkat, SYS_unlinkat, SYS_renameat2
#if defined(SYS_rename)
#define NAMING_CALLS NEWER_NAMING_CALLS, SYS_renameat, SYS_rename, SYS_mkdir, SYS_unlink, SYS_rmdir
#elif defined(SYS_renameat)
#define NAMING_CALLS NEWER_NAMING_CALLS, SYS_renameat
#else
#define NAMING_CALLS NEWER_NAMING_CALLS
#endif

struct supervisor {
    struct calls watched; /* only those that matter: each costs two trips through the scheduler */
    /* Optional. Sees a call before it is counted, and returns an errno value to fail it, or 0. */
    int (*inspect)(struct supervisor *supervisor, const struct seccomp_notif *call);
    struct {
        int signal;
        uint64_t call;     /* from 1; 0 is never */
        unsigned delay_us; /* with none, SIGKILL comes before the call has any effect */
    } kill;
    uint64_t calls; /* so far */
};

/* The child exits with what `run` returns. Gives its status as a shell does, or NO_SECCOMP. */
int supervise(struct supervisor *supervisor, int (*run)(void *context), void *context);

/* A `run` that executes an array of words, ended by NULL. */
int execute_words(void *words);

#endif
