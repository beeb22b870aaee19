/* Variable-length integers: seven bits a byte, lowest first. Reading checks no bounds. */
#ifndef BASE_VARINT_H
#define BASE_VARINT_H

#include <stdint.h>

#define VARINT_BYTES_MAX 10

static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = value | 0x80;
    *out++ = value;
    return out;
}

/* Moves *in past the integer. */
static inline uint64_t varint_take(const uint8_t **in)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*in)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}

#endif
