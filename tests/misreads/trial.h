/* Runs a command on an unusual input, checks what it says, and types the remedy that it names. */
#ifndef TESTS_MISREADS_TRIAL_H
#define TESTS_MISREADS_TRIAL_H

#include "support/support.h"

enum verdict {
    READS, /* and says nothing */
    WARNS,
    REFUSES,
    WARNS_OR_REFUSES,
    REJECTS, /* succeeds, and reports what --rejects set aside */
};

/* Patterns for a number on its own, a line number, and an option with its value. */
#define NUMBER(digits) "(^|[^0-9:])" #digits "([^0-9:]|$)"
#define LINE(digits) "(:|line )" #digits "([^0-9]|$)"
#define WITH_VALUE(option) option " (\\$?'[^']*'|[^ \n]*[^ \n,;.)])"

struct reaction {
    enum verdict verdict;
    /* Extended regular expressions that the message must match. */
    const char *says[3];
    /* Likewise, and what they match is added to the command for a second, silent run. */
    const char *remedy[2];
};

struct trial {
    const char *directory;       /* of the inputs, which the command sees under their own names */
    bool piped;                  /* those names lead to pipes */
    const char *flags, *options; /* for each `faro` in the command, but not for `command faro` */
    const char *command;
};

/* Returns the status, and leaves what was printed in shell_out() and shell_err(). */
int trial_run(const struct trial *trial, const char *more_options);

/* `prints` is the output of the first run, or NULL for any; `remedied` is that of the second. */
void assert_reaction(const struct trial *trial, const struct reaction *reaction, const char *prints,
                     const char *remedied);

#endif
