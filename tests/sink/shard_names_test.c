#include "sink/shard_names.h"
#include "support/support.h"

Test(shard_names, numbers_widen_and_keep_clear_of_the_suffix)
{
    char path[PATH_MAX] = "a-1/part-00003-000421-x.csv";
    cr_assert_eq(shard_name_number(path, "1-x.csv"), 42);
    shard_name_renumber(path, "1-x.csv", 43, shard_digits(99999));
    cr_assert_str_eq(path, "a-1/part-00003-000431-x.csv");
    shard_name_renumber(path, "1-x.csv", 43, shard_digits(100000));
    cr_assert_str_eq(path, "a-1/part-00003-0000431-x.csv");
}
