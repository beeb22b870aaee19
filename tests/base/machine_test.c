#include "support/support.h"

SANDBOX_SUITE(machine);

Test(machine, follows_cgroup_v2_up_to_the_tightest_ancestor)
{
    assert_shell(
        "mkdir -p proc/self sys/fs/cgroup/jobs/one/leaf && cd sys/fs/cgroup &&"
        "echo 0::/jobs/one/leaf > ../../../proc/self/cgroup &&"
        "echo max > jobs/one/leaf/memory.max && echo 'max 100000' > jobs/one/leaf/cpu.max &&"
        "echo 900000000 > jobs/one/memory.max && echo 300000000 > jobs/memory.max &&"
        "echo 'anon 100000000' > jobs/memory.stat && echo '50000 100000' > jobs/cpu.max");
    struct machine machine = machine_probe(".");
    cr_assert_eq(machine.memory_bytes, 300000000);
    cr_assert_eq(machine.free_bytes, 200000000);
    cr_assert_eq(machine.cores, 1);

    assert_shell("echo 250000000 > sys/fs/cgroup/jobs/one/memory.high");
    cr_assert_eq(machine_probe(".").memory_bytes, 250000000);
}

Test(machine, follows_cgroup_v1_also_when_only_the_container_is_mounted)
{
    struct machine unlimited = machine_probe(".");
    assert_shell(
        "mkdir -p proc/self sys/fs/cgroup/{memory/a/b,cpu\\,cpuacct} && cd sys/fs/cgroup &&"
        "printf '5:cpuset:/\\n4:memory:/a/b\\n3:cpu,cpuacct:/docker/x\\n0::/\\n'"
        "  > ../../../proc/self/cgroup &&"
        "echo 9223372036854771712 > memory/a/b/memory.limit_in_bytes &&"
        "echo -1 > cpu,cpuacct/cpu.cfs_quota_us &&"
        "echo 100000 > cpu,cpuacct/cpu.cfs_period_us");
    cr_assert_eq(machine_probe(".").memory_bytes, unlimited.memory_bytes);
    cr_assert_eq(machine_probe(".").cores, unlimited.cores);

    assert_shell("cd sys/fs/cgroup && echo 200000000 > memory/a/memory.limit_in_bytes &&"
                 "echo 100000 > cpu,cpuacct/cpu.cfs_quota_us");
    cr_assert_eq(machine_probe(".").memory_bytes, 200000000);
    cr_assert_eq(machine_probe(".").cores, 1);
}

Test(machine, heeds_a_cgroup_v1_parent_that_is_out_of_sight)
{
    assert_shell(
        "mkdir -p proc/self sys/fs/cgroup/memory &&"
        "echo 4:memory:/ecs/task/container > proc/self/cgroup && cd sys/fs/cgroup/memory &&"
        "echo 9223372036854771712 > memory.limit_in_bytes &&"
        "printf '%%s\\n' 'hierarchical_memory_limit 300000000'"
        "  'hierarchical_memsw_limit 600000000' 'total_rss 100000000' > memory.stat");
    struct machine machine = machine_probe(".");
    cr_assert_eq(machine.memory_bytes, 300000000);
    cr_assert_eq(machine.free_bytes, 200000000);
}
