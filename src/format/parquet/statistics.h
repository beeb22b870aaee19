/* The least and greatest values of a page or a column chunk, by which readers skip it. */
#ifndef FORMAT_PARQUET_STATISTICS_H
#define FORMAT_PARQUET_STATISTICS_H

#include "format/parquet/plain_values.h"

/* Longer values are cut short, and stay bounds. */
#define BOUND_BYTES_MAX 64

/* How the specification orders a type's values. */
enum value_order {
    ORDER_UNDEFINED,
    ORDER_SIGNED,   /* little-endian integers */
    ORDER_UNSIGNED, /* likewise, and booleans */
    ORDER_FLOAT,
    ORDER_SIGNED_BE, /* big-endian integers, of any size */
    ORDER_BYTES,
    ORDER_UTF8, /* as bytes, but a bound must be text too */
};

struct value_bound {
    uint8_t data[BOUND_BYTES_MAX], size;
    bool is_exact;
};

/* Starts as zeroes. */
struct value_bounds {
    struct value_bound min, max;
    bool has_values;
    /* Also if there is a NaN, which some readers take for the greatest value and others ignore. */
    bool are_unknown;
};

static inline struct bytes bound_bytes(const struct value_bound *bound)
{
    return (struct bytes){bound->data, bound->size};
}

int bounds_compare(enum value_order order, const struct value_bound *a,
                   const struct value_bound *b);
struct value_bounds bounds_of_values(enum value_order order, const struct plain_values *values);
/* Makes `bounds` take in `part`. */
void bounds_widen(enum value_order order, struct value_bounds *bounds,
                  const struct value_bounds *part);

#endif
