#include "ops/uniq/seen_keys.h"

/* When a table drops too few records, this many times its key count bypass it before a retry. */
#define BYPASS_FACTOR 16

/*
 * A key's state is `operand << SEEN_COUNT_BITS | count`: that many records had the key, in that
 * operand or earlier ones. A worker may go back to an earlier operand, and then counts afresh.
 */
static uint32_t count_stretch(const struct seen_keys *seen, const struct records *stretch,
                              void **states, uint64_t operand, uint32_t first, uint32_t *ordinals)
{
    uint32_t kept = 0, keep = seen->keep;
    for (uint32_t i = 0; i < stretch->count; i++) {
        uint64_t *state = states[i];
        uint32_t count = *state >> SEEN_COUNT_BITS <= operand ? *state & SEEN_KEEP_MAX : 0;
        bool has_room = count < keep;
        *state = operand << SEEN_COUNT_BITS | (count + has_room);
        ordinals[kept] = first + i;
        kept += has_room | !records_key(stretch, i).size;
    }
    return kept;
}

static faro_status make_room(struct seen_keys *seen)
{
    bool grown;
    if (table_is_futile(&seen->table)) {
        seen->bypass_left = BYPASS_FACTOR * seen->table.count;
        seen_keys_free(seen);
        return FARO_OK;
    }
    TRY(table_grow(&seen->table, &grown));
    if (!grown)
        table_clear(&seen->table);
    return FARO_OK;
}

faro_status seen_keys_filter(struct seen_keys *seen, const struct records *batch, uint64_t operand,
                             uint32_t *ordinals, uint32_t *count)
{
    uint32_t at = *count = 0;
    if (!seen->bypass_left && !seen->table.slot_count)
        TRY(table_open(&seen->table, seen->budget, sizeof(uint64_t), seen->memory_bytes));
    while (at < batch->count && !seen->bypass_left) {
        void *states[TABLE_STRETCH];
        struct records wanted = records_range(batch, at, MIN(at + TABLE_STRETCH, batch->count));
        struct records found = wanted;
        TRY(table_find(&seen->table, &wanted, states, &found.count));
        *count += count_stretch(seen, &found, states, operand, at, ordinals + *count);
        at += found.count;
        if (found.count < wanted.count)
            TRY(make_room(seen));
    }
    seen->bypass_left -= MIN(seen->bypass_left, batch->count - at);
    while (at < batch->count)
        ordinals[(*count)++] = at++;
    return FARO_OK;
}

void seen_keys_free(struct seen_keys *seen)
{
    table_close(&seen->table);
    seen->table = (struct table){0};
}
