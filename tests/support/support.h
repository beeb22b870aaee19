/* What most tests share: seeded randomness, a scratch directory, engines, and the command. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <criterion/criterion.h>

#include "runtime/job.h"

#define assert_ok(call) cr_assert((call) == FARO_OK, "%s: %s", #call, message_get())

/* Asserts that `call` fails with `status` and a message that holds `words`. */
#define assert_fails(call, status, words)                                                          \
    cr_assert((call) == (status) && strstr(message_get(), (words)), "%s: %s", #call, message_get())

uint64_t random_next(uint64_t *seed);
uint64_t random_below(uint64_t *seed, uint64_t bound);

/*
 * Use as a suite's .init and .fini. The test runs in a new directory, with TMPDIR at its empty
 * subdirectory "tmp", the built faro first on PATH, and LC_ALL=C.
 */
void sandbox_enter(void);
void sandbox_leave(void);
#define SANDBOX_SUITE(name)                                                                        \
    TestSuite(name, .init = sandbox_enter, .fini = sandbox_leave, .timeout = 600)

void write_file(const char *path, const void *data, size_t size);
void write_text(const char *path, const char *text);
/* Ends with a NUL that *size, if wanted, does not count. The caller frees it. */
char *read_file(const char *path, size_t *size);

/* Runs bash with pipefail and returns its status. $FARO_SOURCE is the project's root. */
int shell(const char *format, ...) PRINTF_LIKE(1);
/* What the last shell() printed. */
const char *shell_out(void);
const char *shell_err(void);

#define assert_shell(...)                                                                          \
    cr_assert(shell(__VA_ARGS__) == 0, "%s\n%.2000s%.2000s", shell_command(), shell_out(),         \
              shell_err())
/* Asserts that the command succeeds and prints exactly `expected`. */
#define assert_prints(expected, ...)                                                               \
    cr_assert(shell(__VA_ARGS__) == 0 && strcmp(shell_out(), (expected)) == 0,                     \
              "%s\nprinted: %.2000s%.2000s", shell_command(), shell_out(), shell_err())
/* Asserts exit status 2, with `words` on standard error. */
#define assert_refused(words, ...)                                                                 \
    cr_assert(shell(__VA_ARGS__) == 2 && strstr(shell_err(), (words)), "%s\nsaid: %.2000s",        \
              shell_command(), shell_err())
const char *shell_command(void);

/* Skips the test unless $FARO_PYTHON has pyarrow, DuckDB, Polars and pandas. */
void require_python_packages(void);

/* A job that has an engine to itself, and words its messages as the command does. */
struct job *test_job_open(const struct engine_options *options);
void test_job_close(struct job *job);

/* A number from a --stats file. */
uint64_t stats_number(const char *path, const char *field);

/*
 * Ways to run one behaviour: in memory and with forced spills, on each back end, with and without
 * direct I/O and codecs. Those with io_uring are left out, with a warning, where it is refused.
 */
struct setting {
    const char *flags; /* for the command */
    struct engine_options options;
    bool spills; /* for any input of a megabyte */
};
const struct setting *settings(size_t *count);
/* For a script: the flags of each, in quotes and after a space. */
const char *settings_as_arguments(void);

/* Whether the build has a sanitizer, whose own memory makes resident size meaningless. */
bool sanitized(void);

/* The step through a list of slow cases: ThreadSanitizer has time for one in three. */
size_t case_stride(void);

#endif
