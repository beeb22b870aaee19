#include "ops/join/join_table.h"

#define INSERT_GROUP (2 * PREFETCH_BURST)

/* Two thirds full at most: a search for an absent key then rarely leaves its cache line. */
static uint64_t slots_for(uint64_t count)
{
    return round_up(count + count / 2 + 1, BUCKET_SLOTS);
}

uint64_t join_table_bytes(uint64_t count, uint64_t row_bytes)
{
    /* Offset 0 means no row, and copy_loosely() writes past the last. */
    return round_up(slots_for(count) * sizeof(uint32_t) + 1 + row_bytes + SLACK_BYTES,
                    CACHE_LINE_BYTES);
}

void join_table_init(struct join_table *table, uint8_t *memory, uint64_t count, uint64_t row_bytes)
{
    size_t slot_bytes = slots_for(count) * sizeof(uint32_t);
    memset(memory, 0, slot_bytes);
    *table = (struct join_table){
        .slots = (_Atomic uint32_t *)memory,
        .rows = memory + slot_bytes,
        .slot_count = slots_for(count),
        .offset_mask = ((uint32_t)1 << bit_width(row_bytes)) - 1,
        .used_bytes = 1,
        .prefetch_bytes = MIN(row_bytes / MAX(count, 1) + 4, CACHE_LINE_BYTES),
    };
}

static ALWAYS_INLINE void insert(struct join_table *table, uint64_t hash, struct bytes key,
                                 struct bytes value)
{
    _Atomic uint32_t *slot =
        seek_key(table, first_candidate(table, home_slot(table, hash), hash), hash, key);
    uint8_t *head = table->rows + table->used_bytes, *body = head + ROW_HEAD_BYTES;

    store_le32(head, table_first(table, slot));
    head[4] = key.size;
    head[5] = value.size;
    if (UNLIKELY(MAX(key.size, value.size) >= ROW_LONG)) {
        head[4] = ROW_LONG;
        store_le32(body, key.size);
        store_le32(body + 4, value.size);
        body += 8;
    }
    copy_loosely(body, key.data, key.size);
    copy_loosely(body + key.size, value.data, value.size);
    atomic_store_explicit(slot, tag_of(table, hash) | table->used_bytes, memory_order_relaxed);
    table->used_bytes = body + key.size + value.size - table->rows;
}

void join_table_add(struct join_table *table, const struct records *rows, uint64_t salt)
{
    struct join_table local = *table; /* which the stores of bytes cannot alias */
    uint64_t hashes[INSERT_GROUP];

    for (size_t first = 0; first < rows->count; first += INSERT_GROUP) {
        size_t count = MIN(rows->count - first, INSERT_GROUP);
        for (size_t i = 0; i < count; i++) {
            hashes[i] = join_hash(records_key(rows, first + i), salt);
            __builtin_prefetch(home_slot(&local, hashes[i]), 1);
        }
        for (size_t i = 0; i < count; i++)
            insert(&local, hashes[i], records_key(rows, first + i), records_value(rows, first + i));
    }
    *table = local;
}
