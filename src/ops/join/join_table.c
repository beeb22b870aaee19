#include "ops/join/join_table.h"

#define CACHE_LINE_BYTES 64

/* Two thirds full at most: a search for an absent key then rarely leaves its cache line. */
static uint64_t slots_for(uint64_t count)
{
    return count + count / 2 + 1;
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
    };
}

static ALWAYS_INLINE _Atomic uint32_t *home_slot(const struct join_table *table, uint64_t hash)
{
    return table->slots + ((hash & UINT32_MAX) * table->slot_count >> 32);
}

static ALWAYS_INLINE _Atomic uint32_t *next_slot(const struct join_table *table,
                                                 _Atomic uint32_t *slot)
{
    return slot + 1 == table->slots + table->slot_count ? table->slots : slot + 1;
}

static ALWAYS_INLINE uint32_t tag_mask(const struct join_table *table)
{
    return ~table->offset_mask & ~SLOT_MATCHED;
}

static ALWAYS_INLINE uint32_t tag_of(const struct join_table *table, uint64_t hash)
{
    return (hash >> 24) & tag_mask(table);
}

/* The first slot from `slot` on that is empty or has the hash's tag. */
static ALWAYS_INLINE _Atomic uint32_t *seek_tag(const struct join_table *table,
                                                _Atomic uint32_t *slot, uint64_t hash)
{
    for (uint32_t tag = tag_of(table, hash);; slot = next_slot(table, slot)) {
        uint32_t word = atomic_load_explicit(slot, memory_order_relaxed);
        if ((word & tag_mask(table)) == tag || !word)
            return slot;
    }
}

/* bytes_equal(), without a call for short keys. Both are followed by slack. */
static ALWAYS_INLINE bool keys_equal(struct bytes a, struct bytes b)
{
    if (a.size != b.size)
        return false;
    if (a.size - 1 < 8)
        return (load_le64(a.data) ^ load_le64(b.data)) << (64 - 8 * a.size) == 0;
    if (a.size - 1 < 16)
        return load_le64(a.data) == load_le64(b.data) &&
               load_le64(a.data + a.size - 8) == load_le64(b.data + a.size - 8);
    return bytes_equal(a, b);
}

/* Goes on from a result of seek_tag() to the key's slot, or to the empty one that it would get. */
static ALWAYS_INLINE _Atomic uint32_t *
seek_key(const struct join_table *table, _Atomic uint32_t *slot, uint64_t hash, struct bytes key)
{
    for (;; slot = seek_tag(table, next_slot(table, slot), hash)) {
        uint32_t offset = table_first(table, slot);
        if (!offset || LIKELY(keys_equal(table_row(table, offset).key, key)))
            return slot;
    }
}

static ALWAYS_INLINE void insert(struct join_table *table, uint64_t hash, struct bytes key,
                                 struct bytes value)
{
    _Atomic uint32_t *slot =
        seek_key(table, seek_tag(table, home_slot(table, hash), hash), hash, key);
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
    uint64_t hashes[TABLE_GROUP];

    for (size_t first = 0; first < rows->count; first += TABLE_GROUP) {
        size_t count = MIN(rows->count - first, TABLE_GROUP);
        for (size_t i = 0; i < count; i++) {
            hashes[i] = join_hash(records_key(rows, first + i), salt);
            __builtin_prefetch(home_slot(&local, hashes[i]), 1);
        }
        for (size_t i = 0; i < count; i++)
            insert(&local, hashes[i], records_key(rows, first + i), records_value(rows, first + i));
    }
    *table = local;
}

void join_table_find(struct table_probe *probes, size_t count, const struct records *rows)
{
    struct table_probe *end = probes + count;

    for (struct table_probe *probe = probes; probe < end; probe++) {
        probe->slot = home_slot(probe->table, probe->hash);
        __builtin_prefetch(probe->slot);
    }
    for (struct table_probe *probe = probes; probe < end; probe++) {
        probe->slot = seek_tag(probe->table, probe->slot, probe->hash);
        const uint8_t *row = probe->table->rows + table_first(probe->table, probe->slot);
        __builtin_prefetch(row);
        __builtin_prefetch(row + CACHE_LINE_BYTES);
    }
    for (struct table_probe *probe = probes; probe < end; probe++) {
        _Atomic uint32_t *slot =
            seek_key(probe->table, probe->slot, probe->hash, records_key(rows, probe->ordinal));
        probe->slot = table_first(probe->table, slot) ? slot : NULL;
    }
}
