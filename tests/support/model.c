#include "support/model.h"

#include <stdio.h>
#include <stdlib.h>

static size_t make_key(uint64_t *seed, unsigned shape, size_t ordinal, uint8_t *key)
{
    static const uint8_t edges[] = {0, 1, 'a', 0xff};
    size_t size = random_below(seed, 20);
    switch (shape) {
    case 0:
        for (size_t i = 0; i < size; i++)
            key[i] = random_next(seed);
        return size;
    case 1:
        return sprintf((char *)key, "%u", (unsigned)random_below(seed, 5));
    case 2:
        return 0;
    case 3:
    case 4:
        store_be64(key, shape == 3 ? ordinal / 3 : ~ordinal);
        return 8;
    case 5:
        return sprintf((char *)key, "%0200u", (unsigned)random_below(seed, 3000));
    case 6:
        memset(key, 0, 250);
        return random_below(seed, 250);
    case 7:
        size = 1 + random_below(seed, 250);
        memset(key, 'a', size);
        key[random_below(seed, size)] = edges[random_below(seed, 4)];
        return size;
    default:
        for (size_t i = 0; i < size; i++)
            key[i] = edges[random_below(seed, random_below(seed, 4) + 1)];
        return size;
    }
}

void model_generate(uint64_t *seed, size_t count, size_t longest_value, struct record_buffer *out)
{
    unsigned shape = random_below(seed, 9), value_shape = random_below(seed, 9);
    uint8_t key[256], *value = calloc(longest_value + sizeof key + 1, 1);
    for (size_t i = 0; i < count; i++) {
        size_t size = make_key(seed, value_shape, i, value);
        if (random_below(seed, 200) == 0)
            size += random_below(seed, longest_value + 1);
        value[size] = '\n';
        assert_ok(record_buffer_append(out, (struct bytes){key, make_key(seed, shape, i, key)},
                                       (struct bytes){value, size + 1}));
    }
    free(value);
}

static int shorter_first(void *context, const void *a, size_t a_size, const void *b, size_t b_size)
{
    (void)context;
    return a_size != b_size ? (a_size > b_size) - (a_size < b_size) : memcmp(a, b, a_size);
}

struct order model_order(uint64_t *seed)
{
    return (struct order){.by_value = random_below(seed, 2),
                          .value_trim = 1,
                          .descending = random_below(seed, 2),
                          .compare = random_below(seed, 5) ? NULL : shorter_first};
}

static int compare_text(struct bytes a, struct bytes b, size_t trim)
{
    int sign = memcmp(a.data, b.data, MIN(a.size, b.size) - trim);
    return sign ? (sign > 0) - (sign < 0) : (a.size > b.size) - (a.size < b.size);
}

int model_compare(const struct order *order, const struct records *records, uint32_t a, uint32_t b)
{
    struct bytes x = records_key(records, a), y = records_key(records, b);
    int sign = order->compare ? shorter_first(NULL, x.data, x.size, y.data, y.size)
                              : compare_text(x, y, 0);
    if (!sign && order->by_value)
        sign = compare_text(records_value(records, a), records_value(records, b), 1);
    return order->descending ? -sign : sign;
}

struct sorting_model {
    const struct order *order;
    const struct records *records;
};

static int compare_ordinals(const void *a, const void *b, void *context)
{
    const struct sorting_model *model = context;
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return model_compare(model->order, model->records, x, y) ?: (x > y) - (x < y);
}

uint32_t *model_sort(const struct order *order, const struct records *records)
{
    uint32_t *ordinals = calloc(records->count + 1, sizeof *ordinals);
    for (uint32_t i = 0; i < records->count; i++)
        ordinals[i] = i;
    qsort_r(ordinals, records->count, sizeof *ordinals, compare_ordinals,
            &(struct sorting_model){order, records});
    return ordinals;
}
