/*
 * The plain size as a varint, then elements. The low two bits of an element's first byte, its tag,
 * tell its kind:
 *
 *     literal   | size - 1:6 |; from 60 on, size - 1 follows in 1 to 4 bytes; then the bytes
 *     near copy | offset >> 8:3 | size - 4:3 | then the offset's low byte
 *     copy      | size - 1:6 | then the offset in 2 bytes
 *     far copy  | size - 1:6 | then the offset in 4 bytes
 */
#include "codec/snappy.h"

#include "base/varint.h"

enum element_kind {
    LITERAL,
    NEAR_COPY,
    COPY,
    FAR_COPY,
};

#define SHORT_LITERAL_BYTES_MAX 60
#define COPY_BYTES_MAX 64
#define NEAR_COPY_BYTES_MAX 11
#define NEAR_OFFSETS 2048
#define MATCH_BYTES_MIN 4

/* Offsets within a block fit a copy, and the table of earlier positions. */
#define BLOCK_BYTES (64 * KIB)
#define HASH_BITS 14
#define HASHED_BYTES 5

static const uint8_t *take_plain_size(struct bytes stored, uint64_t *size)
{
    *size = 0;
    for (size_t i = 0; i < MIN(stored.size, 5); i++) {
        *size |= (uint64_t)(stored.data[i] & 0x7f) << 7 * i;
        if (stored.data[i] < 0x80)
            return stored.data + i + 1;
    }
    return NULL;
}

/* The source overlaps the result, so that its first `offset` bytes repeat. */
static void repeat_bytes(uint8_t *out, size_t offset, size_t size)
{
    const uint8_t *from = out - offset;
    for (const uint8_t *end = out + size; out < end; offset = out - from) {
        memmove(out, from, 32);
        out += MIN(offset, 32);
        from += offset > 32 ? 32 : 0;
    }
}

/* Any element. Returns the next one, or NULL if this one is unsound. */
static const uint8_t *decode_element(const uint8_t *in, const uint8_t *in_end, const uint8_t *begin,
                                     uint8_t **out, const uint8_t *out_end)
{
    size_t tag = *in++, kind = tag & 3, size = (tag >> 2) + 1;
    size_t extra = kind == FAR_COPY  ? 4
                   : kind != LITERAL ? kind
                                     : size - MIN(size, SHORT_LITERAL_BYTES_MAX);
    size_t number = load_le32(in) & ((1ull << 8 * extra) - 1);
    if (extra > (size_t)(in_end - in))
        return NULL;
    in += extra;
    if (kind == NEAR_COPY) {
        size = (tag >> 2 & 7) + MATCH_BYTES_MIN;
        number |= tag >> 5 << 8;
    } else if (kind == LITERAL && extra) {
        size = number + 1;
    }
    if (size > (size_t)(out_end - *out))
        return NULL;
    if (kind == LITERAL) {
        if (size > (size_t)(in_end - in))
            return NULL;
        *out = mempcpy(*out, in, size);
        return in + size;
    }
    if (!number || number > (size_t)(*out - begin))
        return NULL;
    repeat_bytes(*out, number, size);
    *out += size;
    return in;
}

/*
 * For each tag: the element's size, minus the part of the offset that the tag holds. Subtract the
 * rest of the offset, and the result is positive only for an element that needs decode_element(): a
 * copy that overlaps its source, a far copy or a long literal.
 */
#define TAG_ENTRY(tag)                                                                             \
    ((tag) % 4 == NEAR_COPY ? (tag) / 4 % 8 + MATCH_BYTES_MIN - (tag) / 32 * 256                   \
     : (tag) % 4 == COPY    ? (tag) / 4 + 1                                                        \
     : (tag) % 4 == LITERAL && (tag) / 4 < SHORT_LITERAL_BYTES_MAX ? (tag) / 4 + 1 - 256           \
                                                                   : 255)
#define TAG_ENTRIES_4(at)                                                                          \
    TAG_ENTRY(at), TAG_ENTRY((at) + 1), TAG_ENTRY((at) + 2), TAG_ENTRY((at) + 3)
#define TAG_ENTRIES_16(at)                                                                         \
    TAG_ENTRIES_4(at), TAG_ENTRIES_4((at) + 4), TAG_ENTRIES_4((at) + 8), TAG_ENTRIES_4((at) + 12)
#define TAG_ENTRIES_64(at)                                                                         \
    TAG_ENTRIES_16(at), TAG_ENTRIES_16((at) + 16), TAG_ENTRIES_16((at) + 32),                      \
        TAG_ENTRIES_16((at) + 48)
static const int16_t tag_entries[256] = {TAG_ENTRIES_64(0), TAG_ENTRIES_64(64), TAG_ENTRIES_64(128),
                                         TAG_ENTRIES_64(192)};

/* Literals and copies alternate unpredictably, so one path without branches takes both. */
bool snappy_decompress(struct bytes stored, uint8_t *out, size_t size)
{
    static const uint32_t offset_masks[] = {[NEAR_COPY] = 0xff, [COPY] = 0xffff, [FAR_COPY] = 0};
    uint64_t stated;
    const uint8_t *in = take_plain_size(stored, &stated), *in_end = stored.data + stored.size;
    const uint8_t *begin = out, *out_end = out + size;
    if (!in || stated != size)
        return false;
    while (in < in_end) {
        size_t tag = *in, kind = tag & 3;
        ptrdiff_t entry = tag_entries[tag], length = entry & 0xff;
        ptrdiff_t shortfall = entry - (load_le32(in + 1) & offset_masks[kind]);
        ptrdiff_t offset = length - shortfall;
        if (UNLIKELY(shortfall > 0 || offset > out - begin || length > out_end - out)) {
            uint8_t *after = out;
            if (!(in = decode_element(in, in_end, begin, &after, out_end)))
                return false;
            out = after;
            continue;
        }
        const uint8_t *copied = out - offset, *past_copy = in + 1 + kind;
        const uint8_t *literal = in + 1, *past_literal = in + 2 + (tag >> 2);
        /* These stop gcc from branching on `kind`, which would often be mispredicted. */
        __asm__("" : "+r"(copied), "+r"(past_copy), "+r"(past_literal), "+r"(literal));
        const uint8_t *from = kind ? copied : literal;
        __asm__("" : "+r"(kind));
        in = kind ? past_copy : past_literal;
        uint8_t head[32];
        memcpy(head, from, 32);
        memcpy(out, head, 32);
        if (UNLIKELY(length > 32))
            memmove(out + 32, from + 32, 32);
        out += length;
    }
    return in == in_end && out == out_end;
}

static ALWAYS_INLINE uint8_t *put_literal(uint8_t *out, const uint8_t *bytes, size_t size)
{
    if (LIKELY(size <= 16)) { /* an empty one is written and not kept */
        *out = (size - 1) << 2;
        memcpy(out + 1, bytes, 16);
        return out + size + (size > 0);
    }
    if (size <= SHORT_LITERAL_BYTES_MAX) {
        *out++ = (size - 1) << 2;
    } else {
        size_t extra = size > 256 ? 2 : 1;
        *out = (SHORT_LITERAL_BYTES_MAX - 1 + extra) << 2;
        store_le16(out + 1, size - 1);
        out += 1 + extra;
    }
    return mempcpy(out, bytes, size);
}

static ALWAYS_INLINE uint8_t *put_copy(uint8_t *out, size_t offset, size_t size)
{
    for (; UNLIKELY(size > COPY_BYTES_MAX); out += 3) {
        size_t part = MIN(size - MATCH_BYTES_MIN, COPY_BYTES_MAX);
        store_le32(out, COPY | (part - 1) << 2 | offset << 8);
        size -= part;
    }
    size_t is_near = (offset < NEAR_OFFSETS) & (size <= NEAR_COPY_BYTES_MAX);
    size_t tag = COPY | (size - 1) << 2;
    size_t near_tag = NEAR_COPY | (size - MATCH_BYTES_MIN) << 2 | offset >> 8 << 5;
    store_le32(out, (tag ^ ((tag ^ near_tag) & -is_near)) | offset << 8);
    return out + 3 - is_near;
}

static ALWAYS_INLINE size_t hash_of(uint64_t bytes)
{
    return bytes * (0x9e3779b185ebca87u << (64 - 8 * HASHED_BYTES)) >> (64 - HASH_BITS);
}

/* How many bytes agree, where the first eight do. It may pass `end`. */
static size_t long_match_size(const uint8_t *earlier, const uint8_t *at, const uint8_t *end)
{
    size_t size = 8;
    uint64_t difference;
    while (!(difference = load_le64(earlier + size) ^ load_le64(at + size)) && at + size < end)
        size += 8;
    return size + __builtin_ctzll(difference | 1ull << 63) / 8;
}

static uint8_t *compress_block(struct bytes block, uint8_t *out)
{
    uint16_t positions[1 << HASH_BITS];
    /* A small page is spared clearing all of the table. */
    const size_t mask = (1u << CLAMP(bit_width(block.size), 8, HASH_BITS)) - 1;
    const uint8_t *base = block.data, *end = base + block.size, *literal = base;
    memset(positions, 0, (mask + 1) * sizeof *positions);

    size_t misses = 0;
    for (const uint8_t *at = base + 1; end - at >= MATCH_BYTES_MIN;) {
        uint64_t bytes = load_le64(at);
        uint16_t *position = &positions[hash_of(bytes) & mask];
        const uint8_t *earlier = base + *position;
        uint64_t difference = load_le64(earlier) ^ bytes;
        *position = at - base;
        if ((uint32_t)difference) {
            /* Steps grow while nothing matches, so that random bytes pass quickly. */
            at += 1 + misses++ / 16;
            continue;
        }
        size_t size = difference ? (size_t)__builtin_ctzll(difference) / 8
                                 : long_match_size(earlier, at, end);
        size = MIN(size, (size_t)(end - at));
        out = put_literal(out, literal, at - literal);
        out = put_copy(out, at - earlier, size);
        literal = at += size;
        misses = 0;
        positions[hash_of(load_le64(at - 1)) & mask] = at - 1 - base;
    }
    return put_literal(out, literal, end - literal);
}

size_t snappy_compress(struct bytes plain, uint8_t *out)
{
    uint8_t *end = varint_put(out, plain.size);
    while (plain.size)
        end = compress_block(take_front(&plain, BLOCK_BYTES), end);
    return end - out;
}
