#include "base/records.h"

faro_status arena_reserve(struct arena *arena, size_t count, size_t key_bytes, size_t value_bytes)
{
    count += arena->count;
    key_bytes += arena->key_bytes;
    value_bytes += arena->value_bytes;
    if (count > RECORDS_MAX || key_bytes > UINT32_MAX || value_bytes > UINT32_MAX)
        return fail(FARO_E_LIMIT, "a batch cannot hold more than 4 GiB");
    TRY(region_grow(&arena->values, arena->budget, value_bytes));
    TRY(region_grow(&arena->keys, arena->budget, key_bytes));
    TRY(region_grow(&arena->value_at, arena->budget, (count + 1) * sizeof(uint32_t)));
    return region_grow(&arena->key_at, arena->budget, (count + 1) * sizeof(uint32_t));
}

faro_status arena_append(struct arena *arena, struct bytes key, struct bytes value)
{
    TRY(arena_reserve(arena, 1, key.size, value.size));
    if (key.size)
        memcpy(arena->keys.data + arena->key_bytes, key.data, key.size);
    if (value.size)
        memcpy(arena->values.data + arena->value_bytes, value.data, value.size);
    arena_commit(arena, key.size, value.size);
    return FARO_OK;
}

faro_status arena_append_all(struct arena *arena, const struct records *records)
{
    if (!records->count)
        return FARO_OK;
    size_t value_bytes = records->value_at[records->count] - records->value_at[0];
    size_t key_bytes = records_bytes(records) - value_bytes;
    TRY(arena_reserve(arena, records->count, key_bytes, value_bytes));
    memcpy(arena->keys.data + arena->key_bytes, records_key(records, 0).data, key_bytes);
    memcpy(arena->values.data + arena->value_bytes, records_value(records, 0).data, value_bytes);
    for (uint32_t i = 0; i < records->count; i++)
        arena_commit(arena, records_key(records, i).size, records_value(records, i).size);
    return FARO_OK;
}

struct records arena_records(const struct arena *arena)
{
    static const uint32_t nothing[1 + SLACK_BYTES / sizeof(uint32_t)];
    if (!arena->count)
        return (struct records){.values = (const uint8_t *)nothing, .value_at = nothing};
    return (struct records){arena->values.data, (const uint32_t *)arena->value_at.data,
                            arena->keys.data, (const uint32_t *)arena->key_at.data, arena->count};
}

void arena_clear(struct arena *arena)
{
    arena->count = 0;
    arena->key_bytes = arena->value_bytes = 0;
}

void arena_free(struct arena *arena)
{
    region_free(&arena->values);
    region_free(&arena->value_at);
    region_free(&arena->keys);
    region_free(&arena->key_at);
    arena_clear(arena);
}
