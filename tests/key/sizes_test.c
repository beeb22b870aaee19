/* The flag h on sizes whose numbers have a decimal comma or a thousands separator. */
#include "support/support.h"

SANDBOX_SUITE(key_sizes);

#define WRITE_SIZES "printf '%%s\\n' '%s' 2 > in; "

Test(key_sizes, a_column_that_is_read_in_part_gets_a_warning)
{
    static const char *const sizes[] = {"1,5K", "1,024", " -1,5GiB ", "1,5 KB", "1.234.567M"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_shell(WRITE_SIZES "faro sort --format lines --by 1:h in", sizes[i]);
        cr_assert(strstr(shell_err(), "read only the start of 1 number") &&
                      strstr(shell_err(), "--number-format"),
                  "%s: %s", sizes[i], shell_err());
    }
}

Test(key_sizes, the_number_format_mends_it)
{
    assert_prints("2\n1,5K\n",
                  WRITE_SIZES "faro sort --format lines --by 1:h --number-format 1.234,5 in 2>&1",
                  "1,5K");
}

Test(key_sizes, other_sizes_and_gnu_keys_get_none)
{
    static const char *const sizes[] = {"1.5K", "3 K", "a,K", "4K,5K"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_prints("", WRITE_SIZES "faro sort --format lines --by 1:h in 2>&1 > out", sizes[i]);
    assert_prints("", WRITE_SIZES "faro sort -h in 2>&1 | cmp - <(sort -h in)", "1,5K");
}
