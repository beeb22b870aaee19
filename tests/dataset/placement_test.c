#include "dataset/placement.h"

#include "support/support.h"

#define DIRS 4
#define WRITERS 8

/* Writes 1,300 parts to disks that take `ns` for one, in order, and counts each disk's. */
static void write_parts(const uint64_t ns[DIRS], bool paced, unsigned parts[DIRS])
{
    static struct placement placement;
    placement = (struct placement){0};
    uint64_t free_at[DIRS] = {0}, ends_at[WRITERS] = {0};
    unsigned dir_of[WRITERS];
    for (unsigned part = 0; part < 1300; part++) {
        unsigned next = 0;
        for (unsigned i = 1; i < WRITERS; i++)
            next = ends_at[i] < ends_at[next] ? i : next;
        uint64_t now = ends_at[next];
        if (now)
            placement_end(&placement, dir_of[next], MIB, MIB, now);
        unsigned dir = dir_of[next] = placement_begin(&placement, DIRS, MIB, paced, now);
        ends_at[next] = free_at[dir] = MAX(free_at[dir], now) + ns[dir];
        parts[dir]++;
    }
}

static void assert_parts(const uint64_t ns[DIRS], bool paced, const int expected[DIRS])
{
    unsigned parts[DIRS] = {0};
    write_parts(ns, paced, parts);
    for (unsigned dir = 0; dir < DIRS; dir++)
        cr_assert(abs((int)parts[dir] - expected[dir]) <= 3, "%u on dir %u", parts[dir], dir);
}

Test(placement, follows_the_disks_speeds_only_when_they_set_the_pace)
{
    const uint64_t equal[] = {1000, 1000, 1000, 1000}, one_slow[] = {1000, 4000, 1000, 1000};
    assert_parts(equal, true, (int[]){325, 325, 325, 325});
    assert_parts(one_slow, false, (int[]){325, 325, 325, 325});
    assert_parts(one_slow, true, (int[]){400, 100, 400, 400});
}
