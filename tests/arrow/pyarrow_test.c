/* Runs checks.py, which compares the library with pyarrow. */
#include <stdlib.h>

#include "support/support.h"

SANDBOX_SUITE(arrow_pyarrow);

/* Python itself leaks, so stream_test.c is the one that looks for leaks. */
static void check(const char *names)
{
    require_python_packages();
    if (shell("ldd $FARO_BUILD/libfaro.so | grep -c libtsan") == 0 ||
        (sanitized() && shell("ldd $FARO_BUILD/libfaro.so | grep -c libasan") != 0))
        cr_skip_test("only gcc's AddressSanitizer can be loaded into Python");
    assert_shell("%s $FARO_PYTHON -B $FARO_SOURCE/tests/arrow/checks.py $FARO_BUILD/libfaro.so %s",
                 sanitized() ? "ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=\"$(ldd "
                               "$FARO_BUILD/libfaro.so | awk '/libasan/ {print $3}') "
                               "$(dirname $FARO_PYTHON)/../lib/libstdc++.so.6\""
                             : "",
                 names);
}

Test(arrow_pyarrow, every_layout_comes_out_as_it_went_in)
{
    check("layouts dictionaries spills");
}

Test(arrow_pyarrow, datasets_and_parquet_agree)
{
    check("datasets golden keys parquet changed_types");
}

Test(arrow_pyarrow, jobs_work_and_bad_input_is_refused)
{
    check("jobs refusals");
}

Test(arrow_pyarrow, a_key_keeps_its_meaning)
{
    check("outer_joins units intervals numbers_as_names");
}

Test(arrow_pyarrow, every_back_end_gives_the_same_rows)
{
    setenv("ARROW_SETTINGS", settings_as_arguments(), true);
    check("back_ends");
}
