/*
 * A slot is 16 bytes that stand for the key, then the state. All zeroes is a free slot.
 *
 *                  byte 0             8                15
 *     short key    | the key, padded with zeroes       | size + 1 |
 *     long key     | pointer          | 56 hash bits   | LONG_TAG |
 *
 * The pointer leads to a 32-bit size and the key's bytes, in the heap.
 */
#include "sort/hash_table.h"

#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define SHORT_KEY_BYTES 15
#define LONG_TAG 0xff
#define TAG_SHIFT 56

/* Linear probing stays within a cache line or two up to this load. */
#define LOAD_PERCENT 70
/* Growing fourfold moves each key 1.3 times, and the old slots are a fifth of the peak. */
#define GROWTH 4
#define FIRST_SLOT_COUNT 1024
#define PREFETCH_DISTANCE 24 /* in slots */
/* Fewer keys than this say too little about how often a large table would be hit. */
#define SAMPLE_KEYS 32768
/* A find costs about a quarter of sorting, spilling and merging the record that it may save. */
#define PAYING_HIT_RATE 0.25

struct slot {
    union {
        uint64_t head;
        const uint8_t *stored;
    };
    uint64_t tail; /* both words lie in memory as little-endian */
    uint8_t state[];
};
_Static_assert(sizeof(struct slot) == SHORT_KEY_BYTES + 1, "a short key and its tag fill a slot");

/* A key that is being looked up. */
struct probe {
    uint64_t head, tail;
    struct slot *home;
};

static inline unsigned tag_of(uint64_t tail)
{
    return le64toh(tail) >> TAG_SHIFT;
}

static inline struct slot *slot_at(const struct table *table, size_t index)
{
    return (struct slot *)(table->slots.data + index * table->slot_bytes);
}

static inline struct bytes slot_key(const struct slot *slot)
{
    if (tag_of(slot->tail) == LONG_TAG)
        return (struct bytes){slot->stored + sizeof(uint32_t), load_le32(slot->stored)};
    return (struct bytes){(const uint8_t *)slot, tag_of(slot->tail) - 1};
}

static ALWAYS_INLINE struct slot *slot_after(const struct table *table, struct slot *slot)
{
    slot = (struct slot *)((uint8_t *)slot + table->slot_bytes);
    return slot == slot_at(table, table->slot_count) ? slot_at(table, 0) : slot;
}

/* `head` is 0 for a long key. The odd multiplier carries the folded product's low bits upward. */
static ALWAYS_INLINE uint64_t hash_of(const struct table *table, uint64_t head, uint64_t tail)
{
    __uint128_t product = (__uint128_t)(head ^ table->salt[0]) * (tail ^ table->salt[1]);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0x9e3779b97f4a7c15;
}

static ALWAYS_INLINE uint64_t hash_of_slot(const struct table *table, const struct slot *slot)
{
    return hash_of(table, tag_of(slot->tail) == LONG_TAG ? 0 : slot->head, slot->tail);
}

/* Which of `count` equal ranges holds `hash`. */
static ALWAYS_INLINE size_t range_of(uint64_t hash, size_t count)
{
    return ((__uint128_t)hash * count) >> 64;
}

static ALWAYS_INLINE struct slot *home_of(const struct table *table, uint64_t hash)
{
    return slot_at(table, range_of(hash, table->slot_count));
}

static size_t key_limit(size_t slot_count)
{
    return slot_count * LOAD_PERCENT / 100;
}

static size_t held_bytes(const struct table *table)
{
    return table->slot_count * table->slot_bytes + table->heap_bytes;
}

static bool is_out_of_memory(const struct table *table)
{
    return table->count && table->heap_bytes && held_bytes(table) > table->memory_bytes;
}

size_t table_slot_bytes(size_t state_bytes)
{
    return sizeof(struct slot) + state_bytes;
}

faro_status table_make_salt(uint64_t salt[static 2])
{
    if (getentropy(salt, 2 * sizeof *salt))
        return fail_errno("cannot get random bytes for a hash table");
    return FARO_OK;
}

faro_status table_open(struct table *table, struct budget *budget, size_t state_bytes,
                       size_t memory_bytes)
{
    *table = (struct table){.budget = budget,
                            .memory_bytes = memory_bytes,
                            .slot_bytes = table_slot_bytes(state_bytes)};
    TRY(table_make_salt(table->salt));
    table->slot_count = CLAMP(memory_bytes / 2 / table->slot_bytes, 4, FIRST_SLOT_COUNT);
    return region_reserve(&table->slots, budget, table->slot_count * table->slot_bytes);
}

static void free_heap(struct table *table)
{
    while (table->chunk.data) {
        struct region last = table->chunk;
        memcpy(&table->chunk, last.data, sizeof table->chunk);
        region_free(&last);
    }
    table->chunk_used = table->heap_bytes = 0;
}

void table_close(struct table *table)
{
    free_heap(table);
    region_free(&table->slots);
}

void table_clear(struct table *table)
{
    free_heap(table);
    if (table->count)
        memset(table->slots.data, 0, table->slot_count * table->slot_bytes);
    table->count = table->finds = 0;
}

faro_status table_allocate(struct table *table, size_t size, uint8_t **data)
{
    if (!table->chunk.data || size > table->chunk.size - table->chunk_used) {
        /* Chunks double while they are small, and the last overshoots the memory by little. */
        size_t usual = MAX(MIN(table->heap_bytes, table->memory_bytes / 32), PAGE_BYTES / 2);
        struct region chunk = {0};
        TRY(region_reserve(&chunk, table->budget, MAX(usual, sizeof chunk + size)));
        memcpy(chunk.data, &table->chunk, sizeof chunk);
        table->chunk = chunk;
        table->chunk_used = sizeof chunk;
        table->heap_bytes += chunk.size;
    }
    *data = table->chunk.data + table->chunk_used;
    table->chunk_used += size;
    return FARO_OK;
}

/* Computes each key's home slot, where its search starts, and prefetches it. */
static void start_probes(const struct table *table, struct records keys, struct probe *probes,
                         void **states)
{
    /* Read from the right place, this masks all but a key's own bytes, without a branch. */
    static const uint8_t masks[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                      255, 255, 255, 255, 255, 255, 255, 255};
    const struct table shape = *table; /* so that stores to `probes` force no reloads */

    for (uint32_t i = 0; i < keys.count; i++) {
        struct bytes key = records_key(&keys, i);
        uint64_t head = 0, tail;
        if (LIKELY(key.size <= SHORT_KEY_BYTES)) {
            const uint8_t *mask = masks + 16 - key.size;
            head = load_le64(key.data) & load_le64(mask);
            tail = load_le64(key.data + 8) & load_le64(mask + 8);
            tail |= (uint64_t)(key.size + 1) << TAG_SHIFT;
        } else {
            tail = XXH3_64bits_withSeed(key.data, key.size, shape.salt[0]);
            tail |= (uint64_t)LONG_TAG << TAG_SHIFT;
        }
        struct probe probe = {htole64(head), htole64(tail), NULL};
        probe.home = home_of(&shape, hash_of(&shape, probe.head, probe.tail));
        probes[i] = probe;
        states[i] = probe.home->state;
    }
    /* In a loop this short, the processor sees far enough ahead to have many misses under way. */
    for (uint32_t i = 0; i < keys.count; i++) {
        __builtin_prefetch(probes[i].home, 1);
        __builtin_prefetch(probes[i].home->state, 1);
    }
}

/*
 * Most keys are short and are found in their home slots. This lists the others, without a branch
 * that would be mispredicted for each, and prefetches what their searches will read next.
 */
static uint32_t list_misses(const struct table *table, const struct probe *probes, uint32_t count,
                            uint32_t *misses)
{
    uint32_t miss_count = 0;
    for (uint32_t begin = 0; begin < count; begin += 64) {
        uint64_t bits = 0;
        for (uint32_t i = MIN(begin + 64, count); i-- > begin;) {
            const struct probe *probe = &probes[i];
            /* A long key's head is 0, which no pointer is. */
            uint64_t difference =
                (probe->home->head ^ probe->head) | (probe->home->tail ^ probe->tail);
            bits = 2 * bits + (difference != 0);
        }
        for (; bits; bits &= bits - 1)
            misses[miss_count++] = begin + __builtin_ctzll(bits);
    }
    for (uint32_t i = 0; i < miss_count; i++) {
        const struct probe *probe = &probes[misses[i]];
        if (tag_of(probe->tail) == LONG_TAG && probe->home->tail == probe->tail) {
            __builtin_prefetch(probe->home->stored);
        } else {
            __builtin_prefetch(probe->home->state + table->slot_bytes, 1);
            __builtin_prefetch(probe->home->state + 3 * table->slot_bytes, 1);
        }
    }
    return miss_count;
}

/* The slot that holds the key of record `ordinal`, or else the free one where it belongs. */
static ALWAYS_INLINE struct slot *seek(const struct table *table, const struct probe *probe,
                                       const struct records *records, uint32_t ordinal)
{
    bool is_long = tag_of(probe->tail) == LONG_TAG;
    for (struct slot *slot = probe->home;; slot = slot_after(table, slot)) {
        if (LIKELY(slot->tail == probe->tail) &&
            (is_long ? bytes_equal(slot_key(slot), records_key(records, ordinal))
                     : slot->head == probe->head))
            return slot;
        if (!slot->tail)
            return slot;
    }
}

static faro_status occupy(struct table *table, struct slot *slot, const struct probe *probe,
                          struct bytes key)
{
    if (key.size > SHORT_KEY_BYTES) {
        uint8_t *stored;
        TRY(table_allocate(table, sizeof(uint32_t) + key.size, &stored));
        store_le32(stored, key.size);
        memcpy(stored + sizeof(uint32_t), key.data, key.size);
        slot->stored = stored;
    } else {
        slot->head = probe->head;
    }
    slot->tail = probe->tail;
    table->count++;
    return FARO_OK;
}

faro_status table_find(struct table *table, const struct records *records, void **states,
                       uint32_t *found)
{
    struct probe probes[TABLE_STRETCH];
    const struct records keys = *records;
    uint32_t misses[TABLE_STRETCH], count = keys.count;
    size_t limit = key_limit(table->slot_count);

    *found = 0;
    if (is_out_of_memory(table))
        return FARO_OK;
    start_probes(table, keys, probes, states);
    uint32_t miss_count = list_misses(table, probes, count, misses);
    for (const uint32_t *miss = misses; miss < misses + miss_count; miss++) {
        struct slot *slot = seek(table, &probes[*miss], &keys, *miss);
        if (!slot->tail) {
            if (table->count == limit || is_out_of_memory(table)) {
                count = *miss;
                break;
            }
            TRY(occupy(table, slot, &probes[*miss], records_key(&keys, *miss)));
        }
        states[*miss] = slot->state;
    }
    table->finds += count;
    *found = count;
    return FARO_OK;
}

/* How many slots the memory allows, if keys go on using the heap as they have. */
static size_t largest_slot_count(const struct table *table)
{
    double heap_share = (double)table->heap_bytes / MAX(table->count, 1) * LOAD_PERCENT / 100;
    double bytes = table->slot_bytes + heap_share, old_bytes = (double)table->slot_bytes / GROWTH;
    return MIN(table->memory_bytes / bytes,
               (table->memory_bytes + table->spare_bytes) / (bytes + old_bytes));
}

/* The next size in the series of GROWTH-fold steps that ends at the largest, or 0 if none fits. */
static size_t next_slot_count(const struct table *table)
{
    size_t least = table->slot_count * 3 / 2, next = largest_slot_count(table);
    while (next / GROWTH >= least)
        next /= GROWTH;
    if (held_bytes(table) >= table->memory_bytes)
        return 0;
    next = MIN(next,
               (table->memory_bytes + table->spare_bytes - held_bytes(table)) / table->slot_bytes);
    return next >= least ? next : 0;
}

static faro_status resize(struct table *table, size_t slot_count)
{
    struct table larger = *table;
    larger.slots = (struct region){0};
    larger.slot_count = slot_count;
    TRY(region_reserve(&larger.slots, table->budget, larger.slot_count * larger.slot_bytes));

    /* Homes are in the order of their hashes at every size, so this writes from front to back. */
    for (size_t i = 0; i < table->slot_count; i++) {
        const struct slot *from = slot_at(table, i);
        if (!from->tail)
            continue;
        struct slot *to = home_of(&larger, hash_of_slot(&larger, from));
        while (to->tail)
            to = slot_after(&larger, to);
        memcpy(to, from, table->slot_bytes);
    }
    region_free(&table->slots);
    *table = larger;
    return FARO_OK;
}

faro_status table_grow(struct table *table, bool *grown)
{
    size_t slot_count = next_slot_count(table);
    *grown = slot_count;
    return slot_count ? resize(table, slot_count) : FARO_OK;
}

bool table_is_futile(const struct table *table)
{
    double hit_rate = (double)(table->finds - table->count) / MAX(table->finds, 1);
    if (!next_slot_count(table))
        return hit_rate < PAYING_HIT_RATE;
    /* While keys are far more than a table holds, its hit rate grows in step with its size. */
    return table->count >= SAMPLE_KEYS &&
           hit_rate * largest_slot_count(table) / table->slot_count < PAYING_HIT_RATE;
}

bool table_next(const struct table *table, size_t *cursor, struct bytes *key, void **state)
{
    const size_t ahead = PREFETCH_DISTANCE; /* long keys lie in another order than their slots */
    for (size_t i = *cursor; i < table->slot_count; i++) {
        struct slot *slot = slot_at(table, i);
        if (table->heap_bytes && i + ahead < table->slot_count &&
            tag_of(slot_at(table, i + ahead)->tail) == LONG_TAG)
            __builtin_prefetch(slot_at(table, i + ahead)->stored);
        if (slot->tail) {
            *key = slot_key(slot);
            *state = slot->state;
            *cursor = i + 1;
            return true;
        }
    }
    return false;
}

static ALWAYS_INLINE bool have_one_key(const struct slot *a, const struct slot *b)
{
    if (a->tail != b->tail)
        return false;
    return tag_of(a->tail) == LONG_TAG ? bytes_equal(slot_key(a), slot_key(b)) : a->head == b->head;
}

static faro_status add_slots(struct table *table, const struct slot **slots, size_t count,
                             table_combine_fn *combine, const void *context)
{
    /* At this low load a search seldom takes a second step. */
    if (table->count + count > table->slot_count / 3)
        TRY(resize(table, (table->count + count) * 4));
    for (size_t i = 0; i < count; i++) {
        struct slot *to = home_of(table, hash_of_slot(table, slots[i]));
        while (to->tail && !have_one_key(to, slots[i]))
            to = slot_after(table, to);
        if (to->tail) {
            combine(context, to->state, slots[i]->state);
        } else {
            memcpy(to, slots[i], table->slot_bytes);
            table->count++;
        }
    }
    return FARO_OK;
}

faro_status table_add_range(struct table *table, const struct table *from, size_t range,
                            size_t range_count, table_combine_fn *combine, const void *context)
{
    if (!from->count)
        return FARO_OK;
    /* The range's keys lie between its first home and the first free slot from its last home on. */
    size_t begin = (__uint128_t)range * from->slot_count / range_count;
    size_t end = (__uint128_t)(range + 1) * from->slot_count / range_count;
    while (end - begin < from->slot_count && slot_at(from, end % from->slot_count)->tail)
        end++;

    struct slot *slot = slot_at(from, begin);
    while (begin < end) {
        const struct slot *slots[TABLE_STRETCH];
        size_t count = 0;
        for (size_t stop = MIN(end, begin + TABLE_STRETCH); begin < stop; begin++) {
            slots[count] = slot;
            count += (slot->tail != 0) & (range_of(hash_of_slot(from, slot), range_count) == range);
            slot = slot_after(from, slot);
        }
        TRY(add_slots(table, slots, count, combine, context));
    }
    return FARO_OK;
}
