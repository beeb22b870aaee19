#include "format/parquet/statistics.h"

#define SIGN_BIT ((uint64_t)1 << 63)

struct extremes {
    struct bytes min, max;
};

/* Maps a number of up to 8 bytes to an unsigned one in the same order. */
static ALWAYS_INLINE uint64_t rank_of(enum value_order order, const uint8_t *number, size_t width)
{
    uint64_t bits = load_le64(number) << (64 - 8 * width);
    if (order == ORDER_FLOAT)
        return bits ^ ((uint64_t)((int64_t)bits >> 63) | SIGN_BIT);
    return order == ORDER_SIGNED ? bits ^ SIGN_BIT : bits;
}

static struct value_bound bound_of_rank(enum value_order order, uint64_t rank, size_t width)
{
    struct value_bound bound = {.size = width, .is_exact = true};
    if (order == ORDER_FLOAT && !(rank & SIGN_BIT))
        rank = ~rank;
    else if (order != ORDER_UNSIGNED)
        rank ^= SIGN_BIT;
    store_le64(bound.data, rank >> (64 - 8 * width));
    return bound;
}

/* A float's bits without its sign, at the top of a word. */
static uint64_t magnitude_of(const struct value_bound *bound)
{
    return load_le64(bound->data) << (64 - 8 * bound->size) << 1;
}

static bool is_nan(const struct value_bound *bound)
{
    unsigned exponent_bits = bound->size == 2 ? 5 : bound->size == 4 ? 8 : 11;
    return magnitude_of(bound) > UINT64_MAX << (64 - exponent_bits);
}

static ALWAYS_INLINE struct value_bounds bounds_of_numbers(enum value_order order,
                                                           const struct plain_values *values)
{
    uint64_t min = UINT64_MAX, max = 0;
    size_t width = values->width;
    for (const uint8_t *at = values->data; at < values->data + values->size; at += width) {
        uint64_t rank = rank_of(order, at, width);
        min = MIN(min, rank);
        max = MAX(max, rank);
    }
    return (struct value_bounds){bound_of_rank(order, min, width), bound_of_rank(order, max, width),
                                 .has_values = true};
}

/* NaNs rank beyond the infinities. A zero is written as -0 below and as +0 above. */
static struct value_bounds bounds_of_floats(const struct plain_values *values)
{
    struct value_bounds bounds = bounds_of_numbers(ORDER_FLOAT, values);
    bounds.are_unknown = is_nan(&bounds.min) || is_nan(&bounds.max);
    if (!magnitude_of(&bounds.min))
        bounds.min.data[values->width - 1] = 0x80;
    if (!magnitude_of(&bounds.max))
        bounds.max.data[values->width - 1] = 0;
    return bounds;
}

static int compare_signed_be(struct bytes a, struct bytes b)
{
    uint8_t a_fill = a.size && *a.data & 0x80 ? 0xff : 0;
    uint8_t b_fill = b.size && *b.data & 0x80 ? 0xff : 0;
    int sign = b_fill - a_fill;
    for (size_t left = MAX(a.size, b.size); left && !sign; left--)
        sign = (left > a.size ? a_fill : a.data[a.size - left]) -
               (left > b.size ? b_fill : b.data[b.size - left]);
    return sign;
}

static int compare_strings(enum value_order order, struct bytes a, struct bytes b)
{
    return order == ORDER_SIGNED_BE ? compare_signed_be(a, b) : bytes_compare(a, b);
}

int bounds_compare(enum value_order order, const struct value_bound *a, const struct value_bound *b)
{
    if (order >= ORDER_SIGNED_BE)
        return compare_strings(order, bound_bytes(a), bound_bytes(b));
    uint64_t a_rank = rank_of(order, a->data, a->size), b_rank = rank_of(order, b->data, b->size);
    return (a_rank > b_rank) - (a_rank < b_rank);
}

/* An order-preserving prefix of the value, which decides most comparisons. */
static ALWAYS_INLINE uint64_t rough_rank(enum value_order order, struct bytes value)
{
    uint64_t head = load_be64(value.data);
    if (order != ORDER_SIGNED_BE)
        return value.size < 8 ? head & ~(UINT64_MAX >> 8 * value.size) : head;
    if (value.size <= 8)
        return (value.size ? (uint64_t)((int64_t)head >> (64 - 8 * value.size)) : 0) ^ SIGN_BIT;
    /* A wide decimal is usually a small number. Others rank at the ends. */
    uint64_t tail = load_be64(value.data + value.size - 8), fill = (int64_t)head >> 63;
    uint64_t excess = (tail ^ fill) & SIGN_BIT;
    for (size_t at = 0; at < value.size - 8; at++)
        excess |= value.data[at] ^ (uint8_t)fill;
    return excess ? ~fill : tail ^ SIGN_BIT;
}

static struct extremes extremes_of_strings(enum value_order order,
                                           const struct plain_values *values)
{
    const uint8_t *at = values->data, *end = at + values->size;
    struct bytes first = plain_take(&at, values->width);
    struct extremes found = {first, first};
    uint64_t min_rank = rough_rank(order, first), max_rank = min_rank;
    while (at < end) {
        struct bytes value = plain_take(&at, values->width);
        uint64_t rank = rough_rank(order, value);
        if (rank <= min_rank && compare_strings(order, value, found.min) < 0) {
            found.min = value;
            min_rank = rank;
        } else if (rank >= max_rank && compare_strings(order, value, found.max) > 0) {
            found.max = value;
            max_rank = rank;
        }
    }
    return found;
}

static bool continues_character(enum value_order order, uint8_t byte)
{
    return order == ORDER_UTF8 && (byte & 0xc0) == 0x80;
}

static struct value_bound lower_bound(enum value_order order, struct bytes value)
{
    struct value_bound bound = {.size = MIN(value.size, BOUND_BYTES_MAX),
                                .is_exact = value.size <= BOUND_BYTES_MAX};
    while (!bound.is_exact && bound.size && continues_character(order, value.data[bound.size]))
        bound.size--;
    memcpy(bound.data, value.data, bound.size);
    return bound;
}

/* Whether byte `last` of `value` can be raised by one, and then end a bound. */
static bool can_raise(enum value_order order, struct bytes value, size_t last)
{
    uint8_t byte = value.data[last];
    if (order != ORDER_UTF8)
        return byte < 0xff;
    return byte < 0xbf && byte != 0x7f && !continues_character(order, value.data[last + 1]);
}

/* It is empty and inexact if there is none. */
static struct value_bound upper_bound(enum value_order order, struct bytes value)
{
    struct value_bound bound = lower_bound(order, value);
    while (!bound.is_exact && bound.size && !can_raise(order, value, bound.size - 1))
        bound.size--;
    if (!bound.is_exact && bound.size)
        bound.data[bound.size - 1]++;
    return bound;
}

struct value_bounds bounds_of_values(enum value_order order, const struct plain_values *values)
{
    if (!values->count)
        return (struct value_bounds){0};
    /* A bound of a fixed width cannot be cut short. */
    if (order == ORDER_UNDEFINED || values->width > BOUND_BYTES_MAX)
        return (struct value_bounds){.has_values = true, .are_unknown = true};
    if (order == ORDER_SIGNED)
        return bounds_of_numbers(ORDER_SIGNED, values);
    if (order == ORDER_UNSIGNED)
        return bounds_of_numbers(ORDER_UNSIGNED, values);
    if (order == ORDER_FLOAT)
        return bounds_of_floats(values);
    struct extremes found = extremes_of_strings(order, values);
    struct value_bounds bounds = {lower_bound(order, found.min), upper_bound(order, found.max),
                                  .has_values = true};
    bounds.are_unknown = order == ORDER_SIGNED_BE ? !bounds.min.is_exact || !bounds.max.is_exact
                                                  : !bounds.max.is_exact && !bounds.max.size;
    return bounds;
}

void bounds_widen(enum value_order order, struct value_bounds *bounds,
                  const struct value_bounds *part)
{
    if (!part->has_values || bounds->are_unknown)
        return;
    if (!bounds->has_values || part->are_unknown) {
        *bounds = *part;
        return;
    }
    if (bounds_compare(order, &part->min, &bounds->min) < 0)
        bounds->min = part->min;
    if (bounds_compare(order, &part->max, &bounds->max) > 0)
        bounds->max = part->max;
}
