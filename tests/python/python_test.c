/* The Python package, as built in place. The checks are in the Python files beside this one. */
#include "support/support.h"

SANDBOX_SUITE(python);

static void run_checks(const char *python, const char *module)
{
    if (sanitized())
        cr_skip_test("an ordinary Python cannot load a module that was built with a sanitizer");
    assert_shell(
        "PYTHONPATH=$FARO_BUILD/python:$FARO_SOURCE/tests/python PYTHONDONTWRITEBYTECODE=1 "
        "%s -m unittest --quiet %s 2>&1 | tail -c 2000",
        python, module);
}

Test(python, jobs_on_paths_agree_with_the_command)
{
    run_checks("python3", "check_paths");
}

Test(python, jobs_live_with_signals_threads_forks_and_exit)
{
    run_checks("python3", "check_process");
}

Test(python, other_libraries_feed_and_read_jobs)
{
    require_python_packages();
    run_checks("$FARO_PYTHON", "check_arrow");
}
