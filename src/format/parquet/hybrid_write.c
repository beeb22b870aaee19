#include "format/parquet/hybrid_write.h"

#include "base/varint.h"

/* Numbers are packed eight at a time, and a header of one byte counts this many such groups. */
#define GROUP 8
#define GROUPS_MAX 63
/* A run costs two headers and its number, so it must stand for more bits than those take. */
#define RUN_LEAST_BITS 32

/* `size`, of each number, is a constant: 1 or 4. */
static ALWAYS_INLINE uint32_t number_at(const uint8_t *numbers, size_t index, size_t size)
{
    return size == 1 ? numbers[index] : ((const uint32_t *)numbers)[index];
}

/* How many numbers equal the first, or 1 if those are fewer than a group. */
static ALWAYS_INLINE size_t run_length(const uint8_t *numbers, size_t count, size_t size)
{
    size_t length = 1;
    while (length + GROUP <= count) {
        const uint8_t *last = numbers + (length - 1) * size;
        uint64_t differences = 0;
        for (size_t at = 0; at < GROUP * size; at += 8)
            differences |= load_le64(last + at) ^ load_le64(last + size + at);
        if (differences)
            break;
        length += GROUP;
    }
    while (length > 1 && length < count &&
           number_at(numbers, length, size) == number_at(numbers, 0, size))
        length++;
    return length;
}

static ALWAYS_INLINE uint8_t *pack_group(const uint8_t *numbers, size_t size, unsigned width,
                                         uint8_t *out)
{
    uint64_t bits = 0;
    unsigned held = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < GROUP; i += 2) {
        uint64_t second = number_at(numbers, i + 1, size);
        bits |= (number_at(numbers, i, size) | second << width) << held;
        store_le64(out, bits);
        held += 2 * width;
        out += held / 8;
        bits >>= held & ~7U;
        held %= 8;
    }
    return out;
}

static ALWAYS_INLINE uint8_t *put_numbers(const uint8_t *numbers, size_t count, size_t size,
                                          unsigned width, uint8_t *out)
{
    uint8_t *header = NULL; /* of the groups that are being packed */
    for (size_t taken; count; numbers += taken * size, count -= taken) {
        taken = run_length(numbers, count, size);
        if (taken * width >= RUN_LEAST_BITS) {
            out = varint_put(out, taken << 1);
            store_le32(out, number_at(numbers, 0, size));
            out += howmany(width, 8);
            header = NULL;
            continue;
        }
        if (!header || *header >> 1 == GROUPS_MAX)
            *(header = out++) = 1;
        *header += 2;
        taken = MIN(count, GROUP);
        if (LIKELY(taken == GROUP)) {
            out = pack_group(numbers, size, width, out);
        } else {
            uint32_t padded[GROUP] = {0};
            out = pack_group(memcpy(padded, numbers, taken * size), size, width, out);
        }
    }
    return out;
}

uint8_t *hybrid_put_levels(const uint8_t *levels, size_t count, unsigned width, uint8_t *out)
{
    return put_numbers(levels, count, sizeof *levels, width, out);
}

uint8_t *hybrid_put_codes(const uint32_t *codes, size_t count, unsigned width, uint8_t *out)
{
    return put_numbers((const uint8_t *)codes, count, sizeof *codes, width, out);
}
