/* Byte strings, unaligned integers and size arithmetic. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX, which evaluate an argument twice */

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(at) __attribute__((format(printf, (at), (at) + 1)))
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Every region ends with this many spare bytes, so that loops may read and write whole vectors. */
#define SLACK_BYTES 64

struct bytes {
    const uint8_t *data;
    size_t size;
};

static inline int bytes_compare(struct bytes a, struct bytes b)
{
    size_t common = MIN(a.size, b.size);
    int sign = common ? memcmp(a.data, b.data, common) : 0;
    return sign ? sign : (a.size > b.size) - (a.size < b.size);
}

static inline struct bytes bytes_of_string(const char *string)
{
    return (struct bytes){(const uint8_t *)string, strlen(string)};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_start_with(struct bytes text, struct bytes prefix)
{
    return text.size >= prefix.size && bytes_equal((struct bytes){text.data, prefix.size}, prefix);
}

/* Cuts up to `most` bytes off the front. */
static inline struct bytes take_front(struct bytes *bytes, size_t most)
{
    struct bytes front = {bytes->data, MIN(bytes->size, most)};
    bytes->data += front.size;
    bytes->size -= front.size;
    return front;
}

/* memcpy for short strings. It may read and overwrite up to SLACK_BYTES beyond `size`. */
static ALWAYS_INLINE void copy_loosely(uint8_t *to, const uint8_t *from, size_t size)
{
    memcpy(to, from, 64);
    if (size <= 64)
        return;
    if (size <= 128)
        memcpy(to + 64, from + 64, 64);
    else
        memcpy(to + 64, from + 64, size - 64);
}

/* `unit` is a power of two. */
static inline uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

/* How many bits it takes to write `value`. */
static inline unsigned bit_width(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

/* Defines the loads and stores of one byte order and width, such as load_be32(). */
#define DEFINE_ENDIAN(order, bits)                                                                 \
    static inline uint##bits##_t load_##order##bits(const void *from)                              \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        memcpy(&value, from, sizeof value);                                                        \
        return order##bits##toh(value);                                                            \
    }                                                                                              \
    static inline void store_##order##bits(void *to, uint##bits##_t value)                         \
    {                                                                                              \
        value = hto##order##bits(value);                                                           \
        memcpy(to, &value, sizeof value);                                                          \
    }
DEFINE_ENDIAN(be, 32)
DEFINE_ENDIAN(be, 64)
DEFINE_ENDIAN(le, 16)
DEFINE_ENDIAN(le, 32)
DEFINE_ENDIAN(le, 64)

#endif
