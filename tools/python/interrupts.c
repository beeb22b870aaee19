/*
 * Python tells only its main thread of Ctrl-C, and DuckDB has that thread wait for the one that is
 * reading our stream. While such a read lasts, a handler counts the signals before passing them on.
 */
#include "native.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_uint interrupts;
/* The GIL guards these. */
static struct sigaction earlier;
static unsigned watchers;
static bool installed;

static void count_interrupt(int number, siginfo_t *about, void *context)
{
    interrupts++;
    if (earlier.sa_flags & SA_SIGINFO)
        earlier.sa_sigaction(number, about, context);
    else
        earlier.sa_handler(number);
}

static void install(void)
{
    sigaction(SIGINT, NULL, &earlier);
    if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN)
        return;
    struct sigaction ours = earlier;
    ours.sa_sigaction = count_interrupt;
    ours.sa_flags |= SA_SIGINFO;
    installed = sigaction(SIGINT, &ours, NULL) == 0;
}

/* A handler that has taken the place of ours may call it, so ours then counts as installed. */
static void uninstall(void)
{
    struct sigaction current;
    if (sigaction(SIGINT, NULL, &current) == 0 && current.sa_sigaction == count_interrupt)
        installed = sigaction(SIGINT, &earlier, NULL) != 0;
}

PyObject *watch_interrupts(PyObject *Py_UNUSED(module), PyObject *begins)
{
    watchers += begins == Py_True ? 1 : -1;
    if (watchers && !installed)
        install();
    else if (!watchers && installed)
        uninstall();
    return Py_NewRef(Py_None);
}

PyObject *count_interrupts(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    return PyLong_FromUnsignedLong(interrupts);
}
