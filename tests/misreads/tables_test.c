/* Random tables from Python's csv module; tables.py has the test. FARO_TABLE_SEED=N picks others.
 */
#include "support/support.h"

SANDBOX_SUITE(misreads_in_random_tables);

static void try_tables(const char *separator)
{
    assert_shell("python3 \"$FARO_SOURCE/tests/misreads/tables.py\" ${FARO_TABLE_SEED:-1} %s%s",
                 separator, settings_as_arguments());
}

Test(misreads_in_random_tables, commas)
{
    try_tables("comma");
}

Test(misreads_in_random_tables, semicolons)
{
    try_tables("semicolon");
}

Test(misreads_in_random_tables, tabs)
{
    try_tables("tab");
}

Test(misreads_in_random_tables, a_sep_line)
{
    try_tables("declared");
}
