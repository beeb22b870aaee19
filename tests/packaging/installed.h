/* For tests of what `make install` leaves. */
#ifndef TESTS_INSTALLED_H
#define TESTS_INSTALLED_H

#include "support/support.h"

/* Without the caller's MAKEFLAGS, whose directories would be real ones. */
#define MAKE "MAKEFLAGS= make -s -C \"$FARO_SOURCE\" LDCONFIG=: DESTDIR= "

/* A suite's .init: enters a sandbox, and installs in its subdirectory "usr". */
static inline void sandbox_install(void)
{
    sandbox_enter();
    assert_shell(MAKE "install PREFIX=\"$PWD/usr\"");
}

#define INSTALLED_SUITE(name)                                                                      \
    TestSuite(name, .init = sandbox_install, .fini = sandbox_leave, .timeout = 600)

#endif
