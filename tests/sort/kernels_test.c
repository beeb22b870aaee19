#include <stdlib.h>

#include "sort/gather.h"
#include "sort/key_sort.h"
#include "sort/partition_sort.h"
#include "support/model.h"

static struct budget budget = {.plan_bytes = GIB, .limit_bytes = GIB};

static void check_key_sort(void)
{
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        struct record_buffer buffer = {.budget = &budget};
        model_generate(&seed, random_below(&seed, round % 30 ? 500 : 20000), 100, &buffer);
        struct records records = record_buffer_records(&buffer);
        struct order order = model_order(&seed);
        if (order.by_value && random_below(&seed, 2))
            records.key_at = NULL;

        void *space = malloc(records.count * KEY_SORT_BYTES + 1);
        const uint64_t *entries = key_sort(&order, &records, false, space);
        uint32_t *expected = model_sort(&order, &records), agreed = 0;
        while (agreed < records.count && entries[agreed] == expected[agreed])
            agreed++;
        cr_assert_eq(agreed, records.count, "seed %lu", round);
        free(expected);
        free(space);
        record_buffer_free(&buffer);
    }
}

Test(kernels, key_sort_agrees_with_qsort)
{
    check_key_sort();
}

Test(kernels, portable_key_sort_agrees_with_qsort)
{
    setenv("FARO_PORTABLE", "1", 1);
    cr_assert_not(machine_has_avx2());
    check_key_sort();
}

static int compare_words(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

Test(kernels, partition_sort_is_stable_and_segments_are_found)
{
    static const uint32_t counts[] = {1, 2, 200, 4096, 4097, 20000, PARTITIONS_MAX};
    enum {
        ENTRIES = 5000
    };
    static uint64_t entries[ENTRIES], spare[ENTRIES], expected[ENTRIES];
    for (uint64_t i = 0, seed = 1; i < COUNT_OF(counts); i++) {
        for (uint32_t at = 0; at < ENTRIES; at++)
            expected[at] = entries[at] = entry_make(random_below(&seed, counts[i]), 0, at);
        qsort(expected, ENTRIES, sizeof *expected, compare_words);
        struct selection sorted = {NULL, partition_sort(entries, spare, ENTRIES, counts[i]),
                                   ENTRIES};
        cr_assert_arr_eq(sorted.entries, expected, sizeof expected);
        for (size_t begin = 0, end = 1; begin < ENTRIES; begin = end++) {
            while (end < ENTRIES &&
                   entry_partition(expected[end]) == entry_partition(expected[begin]))
                end++;
            cr_assert_eq(partition_end(&sorted, begin), end);
        }
    }
}

Test(kernels, gathering_in_any_steps_gives_the_values_in_order)
{
    for (uint64_t round = 0; round < 100; round++) {
        uint64_t seed = round, entries[1000];
        struct record_buffer buffer = {.budget = &budget}, expected = {.budget = &budget};
        model_generate(&seed, COUNT_OF(entries), 5000, &buffer);
        struct records records = record_buffer_records(&buffer);
        for (size_t i = 0, ordinal = 0; i < COUNT_OF(entries); i++) {
            bool jump = random_below(&seed, round + 1) == 0;
            ordinal = (jump ? random_next(&seed) : ordinal + 1) % records.count;
            entries[i] = entry_make(0, 0, ordinal);
            assert_ok(record_buffer_append(&expected, (struct bytes){0},
                                           records_value(&records, ordinal)));
        }
        struct selection selection = {&records, entries, COUNT_OF(entries)};
        uint8_t *out = malloc(expected.value_bytes + SLACK_BYTES);
        size_t used = 0;
        for (struct gather progress = {0}; progress.index < selection.count;)
            used += gather_values(&selection, &progress, out + used, 1 + random_below(&seed, 9000));
        cr_assert(used == expected.value_bytes && !memcmp(out, expected.values.data, used),
                  "seed %lu", round);
        free(out);
        record_buffer_free(&buffer);
        record_buffer_free(&expected);
    }
}
