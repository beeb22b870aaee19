/* How records compare. Ties always keep their input order. */
#ifndef SORT_ORDER_H
#define SORT_ORDER_H

#include "sort/entry.h"

/* All zeroes is ascending byte order of the keys. */
struct order {
    bool by_value;      /* equal keys go by the value's bytes; with no keys, that is all there is */
    uint8_t value_trim; /* less this many at its end: the line's terminator */
    bool descending;    /* reverses keys and values, not ties */
    /* The slow path, in place of byte order for keys. Called from many threads. */
    int (*compare)(void *context, const void *a, size_t a_size, const void *b, size_t b_size);
    void *context;
};

static inline int order_compare(const struct order *order, const struct records *a, size_t a_at,
                                const struct records *b, size_t b_at)
{
    struct bytes x = records_key(a, a_at), y = records_key(b, b_at);
    int sign = order->compare ? order->compare(order->context, x.data, x.size, y.data, y.size)
                              : bytes_compare(x, y);
    if (!sign && order->by_value) {
        x = records_value(a, a_at);
        y = records_value(b, b_at);
        x.size -= order->value_trim;
        y.size -= order->value_trim;
        sign = bytes_compare(x, y);
    }
    return order->descending ? (sign < 0) - (sign > 0) : sign;
}

static inline int order_compare_entries(const struct order *order, const struct records *parts,
                                        uint64_t a, uint64_t b)
{
    return order_compare(order, &parts[entry_part(a)], entry_ordinal(a), &parts[entry_part(b)],
                         entry_ordinal(b));
}

#endif
