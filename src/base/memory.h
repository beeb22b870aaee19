/*
 * The memory budget, and regions: the large pieces that are drawn from it.
 *
 * A budget has two sizes. Jobs divide up `plan_bytes`; a charge fails only at `limit_bytes`. They
 * differ when the user asked for less than the largest record needs. Unused memory caches spills
 * that have not gone to a disk yet, and a charge that does not fit evicts them through `reclaim`.
 * So a job can size its buffers without regard to that cache.
 *
 * A budget may be used from any thread. A region has one owner.
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdatomic.h>

#include "base/bytes.h"
#include "base/status.h"

#define PAGE_BYTES (4 * KIB)
#define HUGE_PAGE_BYTES (2 * MIB)

/* A program that must approve each charge, such as Spark. `acquire` returns nonzero to grant it. */
struct memory_host {
    int (*acquire)(void *context, size_t bytes);
    void (*release)(void *context, size_t bytes);
    void *context;
};

struct budget {
    size_t plan_bytes;
    size_t limit_bytes;
    _Atomic size_t used_bytes;
    struct memory_host host;
    /* Frees some cached memory; *freed stays false when there is none. */
    faro_status (*reclaim)(void *context, bool *freed);
    void *reclaim_context;
};

/* For memory that somebody else allocates, such as a codec's context. */
faro_status budget_charge(struct budget *budget, size_t bytes);
void budget_release(struct budget *budget, size_t bytes);

/* Page-aligned, zeroed when new, and followed by SLACK_BYTES. All zeroes is an empty region. */
struct region {
    uint8_t *data;
    size_t size;
    struct budget *budget;
};

/* Makes `region` at least `size` long. It keeps its contents, and may move. */
faro_status region_reserve(struct region *region, struct budget *budget, size_t size);
/* The same, with room to spare, for a region that grows by small steps. */
faro_status region_grow(struct region *region, struct budget *budget, size_t size);
/* Like region_reserve(), but only from memory that is unused within `plan_bytes`. */
bool region_try_reserve(struct region *region, struct budget *budget, size_t size);
/* Makes `region` hold `bytes`, and sets *copy to them there. */
faro_status region_copy(struct region *region, struct budget *budget, struct bytes bytes,
                        struct bytes *copy);
/* Gives back all but the first `size` bytes. */
void region_shrink(struct region *region, size_t size);
void region_free(struct region *region);

#endif
