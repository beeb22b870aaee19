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
