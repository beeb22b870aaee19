/* Stored datasets with each optional setting: they still open, and are still made the same. */
#include "support/support.h"

SANDBOX_SUITE(golden_settings);

Test(golden_settings, samples_are_read_and_new_datasets_match_them)
{
    assert_prints("8\n",
                  "cp -r \"$FARO_SOURCE\"/tests/data/golden-settings/. . && "
                  "while read -r name options; do "
                  "faro inspect --verify $name >log && faro cat $name | cmp - $name.expected && "
                  "faro partition -n 3 -o $name.new $options || exit; "
                  "for p in 0 1 2; do "
                  "cmp <(faro cat -p $p $name) <(faro cat -p $p $name.new) || exit; done; "
                  "echo $name; done <options | wc -l");
}

/* As a kill leaves it, when it has moved in some of the files that replace it. */
Test(golden_settings, parquet_is_read_from_the_kept_copy)
{
    assert_shell("cp -r \"$FARO_SOURCE\"/tests/data/golden-settings/. . && mkdir out && "
                 "mv parquet out/.faro-kept && cp input.parquet out/part-00000.parquet && "
                 "faro cat out | cmp - parquet.expected && faro inspect --verify out");
}
