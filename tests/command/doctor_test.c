#include "support/support.h"

SANDBOX_SUITE(doctor);

/* Prints a Python expression over the report in the file "report", which is `r`. */
#define FROM_REPORT(expression)                                                                    \
    "python3 -c 'import json; r = json.load(open(\"report\")); print(" expression ")'"

Test(doctor, agrees_with_the_system_tools)
{
    assert_shell("faro doctor --json --no-speed >report && diff <(%s) <(echo $(uname -r) "
                 "$(getconf _NPROCESSORS_ONLN) $(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE))) "
                 "$(ulimit -n) $(df -B1 --output=size tmp | tail -1))",
                 FROM_REPORT("r[\"kernel\"], r[\"cores\"], r[\"ram_bytes\"], "
                             "r[\"descriptor_limit\"], r[\"local_dirs\"][0][\"size_bytes\"]"));
    assert_prints("None\n", "%s", FROM_REPORT("r[\"local_dirs\"][0][\"write_bytes_per_second\"]"));
}

Test(doctor, measures_within_the_file_size_limit_and_leaves_nothing)
{
    assert_shell("ulimit -f 8192; faro doctor --json --io sync >report");
    assert_prints("True 8388608\n", "%s",
                  FROM_REPORT("r[\"local_dirs\"][0][\"read_bytes_per_second\"] > 0, "
                              "r[\"file_size_limit_bytes\"]"));
    assert_prints("", "grep -q 'raise ulimit -f' report && ls -A tmp");
}

Test(doctor, advises_on_limits_and_shared_disks)
{
    assert_shell("mkdir a b; ulimit -n 100; faro doctor --no-speed --local-dir a,b");
    cr_assert(strstr(shell_out(), "advice: b shares a disk with a"), "%s", shell_out());
    cr_assert(strstr(shell_out(), "advice: with 100 descriptors"), "%s", shell_out());
}

Test(doctor, reports_the_rest_when_a_dir_is_unusable)
{
    assert_refused("cannot use mis\"sing",
                   "faro doctor --json --no-speed -T 'mis\"sing' -T tmp >report");
    assert_prints("[True, False]\n", "%s",
                  FROM_REPORT("[\"error\" in d for d in r[\"local_dirs\"]]"));
    assert_refused("Not a directory", "faro doctor -T report");
    assert_refused("name it with -T", "faro doctor tmp");
}
