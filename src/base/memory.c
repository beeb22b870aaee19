#include "base/memory.h"

#include <sys/mman.h>

static bool charge_within(struct budget *budget, size_t bytes, size_t mark)
{
    size_t used = budget->used_bytes;
    do {
        if (used > mark || bytes > mark - used)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->used_bytes, &used, used + bytes));
    if (!budget->host.acquire || budget->host.acquire(budget->host.context, bytes))
        return true;
    budget->used_bytes -= bytes;
    return false;
}

faro_status budget_charge(struct budget *budget, size_t bytes)
{
    while (!charge_within(budget, bytes, budget->limit_bytes)) {
        bool freed = false;
        if (budget->reclaim)
            TRY(budget->reclaim(budget->reclaim_context, &freed));
        if (freed)
            continue;
        /* Another thread may have evicted the last of the cache meanwhile. */
        if (charge_within(budget, bytes, budget->limit_bytes))
            break;
        return fail(FARO_E_MEMORY, "no room for %s more with %s in use; raise {memory}",
                    size_text(bytes).text, size_text(budget->used_bytes).text);
    }
    return FARO_OK;
}

void budget_release(struct budget *budget, size_t bytes)
{
    budget->used_bytes -= bytes;
    if (bytes && budget->host.release)
        budget->host.release(budget->host.context, bytes);
}

static size_t span_for(size_t size)
{
    return round_up(size + SLACK_BYTES, PAGE_BYTES);
}

static size_t span_of(const struct region *region)
{
    return region->data ? region->size + SLACK_BYTES : 0;
}

/* Huge pages save both faults and TLB misses, but only an aligned range can have them. */
static uint8_t *map_aligned(size_t span)
{
    size_t extra = span < HUGE_PAGE_BYTES ? 0 : HUGE_PAGE_BYTES;
    uint8_t *start =
        mmap(NULL, span + extra, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (!extra)
        return start;
    size_t before = round_up((uintptr_t)start, HUGE_PAGE_BYTES) - (uintptr_t)start;
    if (before)
        munmap(start, before);
    munmap(start + before + span, extra - before);
    return start + before;
}

/* Moves the region to a larger span that is already charged, or gives the charge back. */
static bool remap(struct region *region, struct budget *budget, size_t span)
{
    size_t old_span = span_of(region);
    uint8_t *data = map_aligned(span);
    if (data && old_span &&
        mremap(region->data, old_span, span, MREMAP_MAYMOVE | MREMAP_FIXED, data) == MAP_FAILED) {
        munmap(data, span);
        data = NULL;
    }
    if (!data) {
        budget_release(budget, span - old_span);
        return false;
    }
    if (span >= HUGE_PAGE_BYTES)
        madvise(data, span, MADV_HUGEPAGE);
    *region = (struct region){data, span - SLACK_BYTES, budget};
    return true;
}

faro_status region_reserve(struct region *region, struct budget *budget, size_t size)
{
    if (region->data && size <= region->size)
        return FARO_OK;
    TRY(budget_charge(budget, span_for(size) - span_of(region)));
    if (!remap(region, budget, span_for(size)))
        return fail(FARO_E_MEMORY, "the system refused %s of memory; lower {memory}",
                    size_text(size).text);
    return FARO_OK;
}

faro_status region_grow(struct region *region, struct budget *budget, size_t size)
{
    if (region->data && size <= region->size)
        return FARO_OK;
    return region_reserve(region, budget, MAX(size, region->size + region->size / 4));
}

bool region_try_reserve(struct region *region, struct budget *budget, size_t size)
{
    if (region->data && size <= region->size)
        return true;
    return charge_within(budget, span_for(size) - span_of(region), budget->plan_bytes) &&
           remap(region, budget, span_for(size));
}

faro_status region_copy(struct region *region, struct budget *budget, struct bytes bytes,
                        struct bytes *copy)
{
    TRY(region_reserve(region, budget, bytes.size));
    *copy = (struct bytes){memcpy(region->data, bytes.data, bytes.size), bytes.size};
    return FARO_OK;
}

void region_shrink(struct region *region, size_t size)
{
    size_t span = span_for(size), old_span = span_of(region);
    if (span >= old_span)
        return;
    munmap(region->data + span, old_span - span);
    budget_release(region->budget, old_span - span);
    region->size = span - SLACK_BYTES;
}

void region_free(struct region *region)
{
    if (region->data) {
        munmap(region->data, span_of(region));
        budget_release(region->budget, span_of(region));
    }
    *region = (struct region){0};
}
