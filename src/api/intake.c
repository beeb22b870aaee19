#include "api/intake.h"

/* An arena's offsets have 32 bits, and each record takes at least 8 bytes of this. */
#define BATCH_MAX_BYTES GIB

struct extents {
    size_t keys, values, records;
};

static struct extents extents_of(const struct intake *intake)
{
    return (struct extents){intake->arena.keys.size, intake->arena.values.size, intake->capacity};
}

static size_t own_bytes(struct extents extents)
{
    return extents.keys + extents.values + extents.records * 2 * sizeof(uint32_t);
}

static size_t peak_bytes(const struct intake *intake, struct extents extents)
{
    size_t own = own_bytes(extents);
    size_t combining = intake->combines ? own / 2 + extents.records * sizeof(faro_bytes) : 0;
    return own + extents.records * intake->sort_bytes + combining;
}

size_t intake_bytes(const struct intake *intake)
{
    return own_bytes(extents_of(intake));
}

size_t intake_peak_bytes(const struct intake *intake)
{
    return peak_bytes(intake, extents_of(intake));
}

/* A quarter more each time, so that a full batch has used most of its limit. */
static size_t step(size_t size, size_t needed)
{
    return needed <= size ? size : MAX(needed, size + size / 4);
}

static faro_status reserve(struct intake *intake, struct extents extents)
{
    struct arena *arena = &intake->arena;
    size_t table_bytes = (extents.records + 1) * sizeof(uint32_t);
    TRY(region_reserve(&arena->keys, arena->budget, extents.keys));
    TRY(region_reserve(&arena->values, arena->budget, extents.values));
    TRY(region_reserve(&arena->key_at, arena->budget, table_bytes));
    TRY(region_reserve(&arena->value_at, arena->budget, table_bytes));
    intake->capacity = extents.records;
    return FARO_OK;
}

faro_status intake_grow(struct intake *intake, size_t key_size, size_t value_size,
                        size_t limit_bytes)
{
    const struct arena *arena = &intake->arena;
    struct extents next = {
        .keys = step(arena->keys.size, arena->key_bytes + key_size),
        .values = step(arena->values.size, arena->value_bytes + value_size),
        .records = step(intake->capacity, MAX(arena->count + 1, 64)),
    };
    if (!arena->count)
        return reserve(intake, next);
    limit_bytes = MIN(limit_bytes, BATCH_MAX_BYTES);
    if (peak_bytes(intake, next) > limit_bytes)
        return FARO_OK;
    /* The part of a huge page that one step leaves over would be faulted in small ones. */
    struct extents whole = next;
    whole.values = round_up(next.values + SLACK_BYTES, HUGE_PAGE_BYTES) - SLACK_BYTES;
    if (next.values > MAX(arena->values.size, HUGE_PAGE_BYTES) &&
        peak_bytes(intake, whole) <= limit_bytes)
        next = whole;
    faro_status status = reserve(intake, next);
    return status == FARO_E_MEMORY ? FARO_OK : status;
}

faro_status intake_reserve(struct intake *intake, size_t value_bytes)
{
    return region_reserve(&intake->arena.values, intake->arena.budget, value_bytes);
}

void intake_clear(struct intake *intake, size_t limit_bytes)
{
    /* When records change their shape, a part that is mostly idle would crowd out the others. */
    const struct arena *arena = &intake->arena;
    struct extents used = {arena->key_bytes, arena->value_bytes, arena->count};
    size_t peak = intake_peak_bytes(intake);
    if (peak > limit_bytes || peak_bytes(intake, used) < peak / 2)
        intake_free(intake);
    else
        arena_clear(&intake->arena);
}

void intake_free(struct intake *intake)
{
    arena_free(&intake->arena);
    intake->capacity = 0;
}
