/*
 * Regions are mapped pages, whose ends AddressSanitizer cannot see. The fuzzer is linked with these
 * in their place, which are on the heap and no larger than they were asked to be.
 */
#include <stdlib.h>

#include "fuzz/fuzz.h"
#include "support/wrap/wrap.h"

static void move(struct region *region, struct budget *budget, size_t size)
{
    void *data;
    require(posix_memalign(&data, PAGE_BYTES, size + SLACK_BYTES) == 0);
    memset(data, 0, size + SLACK_BYTES);
    if (region->data)
        memcpy(data, region->data, MIN(size, region->size) + SLACK_BYTES);
    free(region->data);
    *region = (struct region){data, size, budget};
}

WRAPPER(faro_status, region_reserve, (struct region * region, struct budget *budget, size_t size))
{
    if (region->data && size <= region->size)
        return FARO_OK;
    TRY(budget_charge(budget, size - region->size));
    move(region, budget, size);
    return FARO_OK;
}

WRAPPER(faro_status, region_grow, (struct region * region, struct budget *budget, size_t size))
{
    if (size > region->size)
        size = MAX(size, region->size + region->size / 4);
    return wrap_region_reserve(region, budget, size);
}

WRAPPER(bool, region_try_reserve, (struct region * region, struct budget *budget, size_t size))
{
    return wrap_region_reserve(region, budget, size) == FARO_OK;
}

WRAPPER(void, region_shrink, (struct region * region, size_t size))
{
    if (size >= region->size)
        return;
    budget_release(region->budget, region->size - size);
    move(region, region->budget, size);
}

WRAPPER(void, region_free, (struct region * region))
{
    if (region->data)
        budget_release(region->budget, region->size);
    free(region->data);
    *region = (struct region){0};
}
