/*
 * What it takes for Criterion and the sanitizers to work together.
 *
 * Criterion ignores the exit status of a test that has reported its result, and that status is how
 * a leak or a race would be told. So both are made to crash the test.
 */
#include <criterion/hooks.h>
#include <stdbool.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

#ifdef __SANITIZE_ADDRESS__
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "abort_on_error=1";
}

/* The process that starts the tests runs none of our code, and Criterion sometimes leaks in it. */
static bool is_runner;

ReportHook(PRE_ALL)(struct criterion_test_set *tests)
{
    (void)tests;
    is_runner = true;
}

EXPORTED int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return is_runner;
}
#endif

#ifdef __SANITIZE_THREAD__
EXPORTED const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "halt_on_error=1:abort_on_error=1";
}

#ifdef __x86_64__
/*
 * Criterion shares memory with its tests at 0x200000000000 + (rand_r() << 24), and gives up after
 * a few addresses that are taken. ThreadSanitizer has taken nearly all of that range, so this leads
 * to the stretch that it leaves for programs, below where the kernel loads one. Nothing else here
 * calls rand_r().
 */
EXPORTED int rand_r(unsigned *seed)
{
    *seed = *seed * 1664525 + 1013904223;
    return (int)((0x550000000000 - 0x200000000000) >> 24) + (int)(*seed >> 18);
}
#endif
#endif
