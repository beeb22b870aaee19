/* The combiner's table, against an array of counts. */
#include "sort/hash_table.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/record_buffer.h"
#include "support/support.h"

struct counter {
    uint64_t count;
    uint64_t id;
};

static struct budget budget = {.plan_bytes = GIB, .limit_bytes = GIB};
static struct record_buffer keys = {.budget = &budget};

/* Eight ids in a row share their digits, and differ only in how many zero bytes follow. */
static struct bytes key_of(uint64_t id, size_t padding, uint8_t text[static 128])
{
    memset(text, 0, 128);
    size_t size = id < 8 ? 0 : sprintf((char *)text, "%zu", (size_t)id / 8);
    return (struct bytes){text, size + id % 8 * padding};
}

static struct records stretch_of(const uint64_t *ids, size_t count, size_t padding)
{
    uint8_t text[128];
    record_buffer_clear(&keys);
    for (size_t i = 0; i < count; i++)
        assert_ok(record_buffer_append(&keys, key_of(ids[i], padding, text), (struct bytes){0}));
    return record_buffer_records(&keys);
}

/* Takes the table's counts off `owed`. */
static void empty_into(struct table *table, size_t padding, int64_t *owed)
{
    struct bytes key;
    uint8_t text[128];
    void *state;
    size_t visited = 0, wrong = 0;
    for (size_t cursor = 0; table_next(table, &cursor, &key, &state); visited++) {
        const struct counter *counter = state;
        wrong += !bytes_equal(key, key_of(counter->id, padding, text));
        owed[counter->id] -= counter->count;
    }
    cr_assert(visited == table->count && !wrong);
    table_clear(table);
}

/* Returns how often the table had to be emptied. */
static size_t count_keys(uint64_t seed, size_t distinct, size_t padding, size_t memory_bytes)
{
    int64_t *owed = calloc(distinct, sizeof *owed);
    size_t emptied = 0, peak_bytes = 0, met = 0;
    struct table table;

    assert_ok(table_open(&table, &budget, sizeof(struct counter), memory_bytes));
    for (size_t round = 0; round < 2000; round++) {
        uint64_t ids[TABLE_STRETCH];
        size_t count = 1 + random_below(&seed, TABLE_STRETCH);
        for (size_t i = 0; i < count; i++)
            owed[ids[i] = random_below(&seed, distinct)]++;
        for (size_t done = 0; done < count;) {
            struct records stretch = stretch_of(ids + done, count - done, padding);
            void *states[TABLE_STRETCH];
            uint32_t found;
            bool grown = true;
            assert_ok(table_find(&table, &stretch, states, &found));
            for (uint32_t i = 0; i < found; i++)
                *(struct counter *)states[i] =
                    (struct counter){((struct counter *)states[i])->count + 1, ids[done++]};
            peak_bytes = MAX(peak_bytes, table.slots.size + table.heap_bytes);
            if (done < count)
                assert_ok(table_grow(&table, &grown));
            if (!grown)
                empty_into(&table, padding, owed);
            emptied += !grown;
        }
    }
    for (size_t id = 0; id < distinct; id++)
        met += owed[id] != 0;
    cr_assert(emptied || table.count == met, "%zu slots for %zu keys", table.count, met);
    empty_into(&table, padding, owed);
    for (size_t id = 0; id < distinct; id++)
        if (owed[id])
            cr_assert_fail("key %zu is out by %lld", id, (long long)owed[id]);
    cr_assert(peak_bytes <= memory_bytes + memory_bytes / 16 + 2 * PAGE_BYTES, "%zu", peak_bytes);
    table_close(&table);
    record_buffer_free(&keys);
    cr_assert(budget.used_bytes == 0);
    free(owed);
    return emptied;
}

Test(table, grows_to_hold_short_and_long_keys_once_each)
{
    cr_assert(count_keys(1, 40000, 1, 16 * MIB) == 0);
    cr_assert(count_keys(2, 40000, 3, 16 * MIB) == 0);
}

static void add_counts(const void *unused, void *state, const void *other)
{
    (void)unused;
    ((struct counter *)state)->count += ((const struct counter *)other)->count;
}

/* Until it is as full as it may be, so that some keys lie far from home, or past its end. */
static void fill(struct table *table, uint64_t *seed, size_t distinct, int64_t *owed)
{
    for (uint32_t found = 1; found;) {
        uint64_t id = random_below(seed, distinct);
        struct records one = stretch_of(&id, 1, 3);
        void *state;
        assert_ok(table_find(table, &one, &state, &found));
        if (found)
            *(struct counter *)state = (struct counter){((struct counter *)state)->count + 1, id};
        owed[id] += found;
    }
}

Test(table, ranges_of_several_tables_hold_each_key_once)
{
    enum {
        DISTINCT = 1000
    };
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        int64_t owed[DISTINCT] = {0};
        struct table tables[3], joined;
        size_t met = 0, joined_keys = 0, range_count = 1 + round % 50 * (round % 7);
        for (size_t i = 0; i < COUNT_OF(tables); i++) {
            assert_ok(table_open(&tables[i], &budget, sizeof(struct counter), 16 * KIB << i));
            memmove(tables[i].salt, tables[0].salt, sizeof tables[i].salt);
            fill(&tables[i], &seed, DISTINCT, owed);
        }
        for (size_t id = 0; id < DISTINCT; id++)
            met += owed[id] != 0;
        assert_ok(table_open(&joined, &budget, sizeof(struct counter), 0));
        for (size_t range = 0; range < range_count; range++) {
            for (size_t i = 0; i < COUNT_OF(tables); i++)
                assert_ok(
                    table_add_range(&joined, &tables[i], range, range_count, add_counts, NULL));
            joined_keys += joined.count;
            empty_into(&joined, 3, owed);
        }
        cr_assert_eq(joined_keys, met);
        cr_assert(!memcmp(owed, (int64_t[DISTINCT]){0}, sizeof owed));
        table_close(&joined);
        for (size_t i = 0; i < COUNT_OF(tables); i++)
            table_close(&tables[i]);
    }
    record_buffer_free(&keys);
}

Test(table, stops_at_its_memory_and_loses_nothing)
{
    cr_assert(count_keys(3, 40000, 1, 256 * KIB) > 0);
    cr_assert(count_keys(4, 40000, 14, 256 * KIB) > 0);
    cr_assert(count_keys(5, 1000, 14, 100) > 0);
}

/* Feeds random keys until the table is first full with at least `least` of them. */
static bool is_futile_with(size_t distinct, size_t least)
{
    uint64_t seed = distinct, ids[TABLE_STRETCH];
    struct table table;
    bool futile = false, grown = true;

    assert_ok(table_open(&table, &budget, 0, 64 * MIB));
    while (grown && !futile) {
        void *states[TABLE_STRETCH];
        uint32_t found;
        for (size_t i = 0; i < TABLE_STRETCH; i++)
            ids[i] = random_below(&seed, distinct);
        struct records stretch = stretch_of(ids, TABLE_STRETCH, 1);
        assert_ok(table_find(&table, &stretch, states, &found));
        if (found == TABLE_STRETCH)
            continue;
        futile = table_is_futile(&table);
        if (table.count >= least)
            break;
        assert_ok(table_grow(&table, &grown));
    }
    table_close(&table);
    record_buffer_free(&keys);
    return futile;
}

Test(table, is_futile_only_if_keys_would_not_repeat_in_the_largest)
{
    cr_assert(is_futile_with(1000000000, 100000));
    cr_assert_not(is_futile_with(1000000, 100000));
}
