#include "base/numa.h"

#include "support/support.h"

SANDBOX_SUITE(numa);

#define NODES "sys/devices/system/node"

/* The cores of each of `count` workers, as bits, when `allowed` are allowed. */
static void assert_cores(unsigned allowed, unsigned count, const unsigned *expected)
{
    for (unsigned worker = 0; worker < count; worker++) {
        cpu_set_t cores;
        CPU_ZERO(&cores);
        for (unsigned core = 0; core < 32; core++)
            if (allowed >> core & 1)
                CPU_SET(core, &cores);
        cr_assert_eq(numa_narrow(".", worker, count, &cores), expected[worker] != allowed);
        for (unsigned core = 0; core < 32; core++)
            cr_assert_eq(CPU_ISSET(core, &cores), expected[worker] >> core & 1, "%u", worker);
    }
}

Test(numa, nodes_get_workers_in_proportion_to_their_allowed_cores)
{
    assert_cores(0xffff, 2, (unsigned[]){0xffff, 0xffff});
    assert_shell("mkdir -p " NODES "/node{0,2} && cd " NODES " && echo 0,2 >has_cpu && "
                 "echo 0-3,8-11 >node0/cpulist && echo 4-7,12-15 >node2/cpulist");
    assert_cores(0xffff, 2, (unsigned[]){0x0f0f, 0xf0f0});
    assert_cores(0x003f, 3, (unsigned[]){0x000f, 0x000f, 0x0030});
    assert_cores(0x0011, 4, (unsigned[]){0x0001, 0x0001, 0x0010, 0x0010});
    assert_cores(0x00f0, 2, (unsigned[]){0x00f0, 0x00f0});
}
