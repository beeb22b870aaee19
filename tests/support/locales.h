/* The locales that mk/locales.mk compiles for the tests. */
#ifndef TESTS_LOCALES_H
#define TESTS_LOCALES_H

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/support.h"

/* With a decimal comma; with "ch" as one letter; with accents compared backwards; of one byte. */
static const char *const test_locales[] = {"en_US.UTF-8", "de_DE.UTF-8", "cs_CZ.UTF-8",
                                           "fr_CA.UTF-8", "de_DE.ISO-8859-1"};

/* Lets this process and its children find them, or skips the test. */
static inline void require_locales(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/locales", getenv("FARO_BUILD"));
    if (access(path, F_OK) != 0)
        cr_skip_test("no locales were compiled; install the package locales");
    setenv("LOCPATH", path, 1);
    char options[PATH_MAX];
    snprintf(options, sizeof options, "print_suppressions=0:suppressions=%s/%s",
             getenv("FARO_SOURCE") ?: ".", "tests/support/locales.supp");
    setenv("LSAN_OPTIONS", options, 1);
}

#endif
