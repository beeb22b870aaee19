#include "format/parquet/integer_read.h"

#include "format/byte_masks.h"

static bool take_varint(struct bytes *rest, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && rest->size; shift += 7) {
        uint8_t byte = *take_front(rest, 1).data;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool take_zigzag(struct bytes *rest, uint64_t *value)
{
    bool is_valid = take_varint(rest, value);
    *value = *value >> 1 ^ -(*value & 1);
    return is_valid;
}

struct rle_decoder rle_decoder_of_packed(struct bytes packed, unsigned bits, bool is_big_endian)
{
    return (struct rle_decoder){.bits = bits,
                                .is_big_endian = is_big_endian,
                                .left = 8 * packed.size / bits,
                                .packed = packed.data};
}

static bool next_run(struct rle_decoder *decoder)
{
    uint64_t header;
    if (!take_varint(&decoder->rest, &header) || header > UINT32_MAX)
        return false;
    if (header & 1) {
        /* Some writers do not pad the last group of eight. */
        struct bytes packed = take_front(&decoder->rest, header / 2 * decoder->bits);
        decoder->left = decoder->bits ? 8 * packed.size / decoder->bits : header / 2 * 8;
        decoder->packed = packed.data;
        decoder->bit_offset = 0;
        return true;
    }
    size_t size = howmany(decoder->bits, 8);
    if (size > decoder->rest.size)
        return false;
    decoder->value = load_le32(take_front(&decoder->rest, size).data) & low_bits(8 * size);
    decoder->left = header / 2;
    decoder->packed = NULL;
    return true;
}

static bool find_values(struct rle_decoder *decoder)
{
    while (!decoder->left)
        if (!next_run(decoder))
            return false;
    return true;
}

static void unpack(const struct rle_decoder *decoder, size_t count, uint32_t *restrict out)
{
    const uint8_t *packed = decoder->packed;
    uint64_t at = decoder->bit_offset, bits = decoder->bits, mask = low_bits(bits);
    size_t i = 0;
    if (UNLIKELY(decoder->is_big_endian))
        for (; i < count; i++, at += bits)
            out[i] = load_be32(packed + at / 8) >> (32 - bits - at % 8) & mask;
    /* One load has 57 bits or more. */
    for (; bits <= 14 && i + 4 <= count; i += 4, at += 4 * bits) {
        uint64_t word = load_le64(packed + at / 8) >> at % 8;
        out[i] = word & mask;
        out[i + 1] = (word >>= bits) & mask;
        out[i + 2] = (word >>= bits) & mask;
        out[i + 3] = word >> bits & mask;
    }
    for (; i < count; i++, at += bits)
        out[i] = load_le64(packed + at / 8) >> at % 8 & mask;
}

static void advance(struct rle_decoder *decoder, size_t count)
{
    decoder->left -= count;
    decoder->bit_offset += count * decoder->bits;
}

bool rle_decode(struct rle_decoder *decoder, size_t count, uint32_t *restrict out)
{
    for (size_t taken; count; count -= taken, out += taken) {
        if (!find_values(decoder))
            return false;
        taken = MIN(count, decoder->left);
        if (decoder->packed)
            unpack(decoder, taken, out);
        else
            for (size_t i = 0; i < taken; i++)
                out[i] = decoder->value;
        advance(decoder, taken);
    }
    return true;
}

bool rle_skip(struct rle_decoder *decoder, size_t count)
{
    for (size_t taken; count; count -= taken) {
        if (!find_values(decoder))
            return false;
        taken = MIN(count, decoder->left);
        advance(decoder, taken);
    }
    return true;
}

bool rle_skip_run_of(struct rle_decoder *decoder, uint32_t value, size_t count)
{
    if (!find_values(decoder)) {
        decoder->rest.size = 0; /* so that the next call fails too */
        return false;
    }
    if (decoder->packed || decoder->value != value || decoder->left < count)
        return false;
    decoder->left -= count;
    return true;
}

bool delta_decoder_start(struct delta_decoder *decoder, struct bytes encoded)
{
    *decoder = (struct delta_decoder){.rest = encoded};
    if (!encoded.size) /* a page of nulls */
        return true;
    uint64_t per_block, miniblocks;
    if (!take_varint(&decoder->rest, &per_block) || !take_varint(&decoder->rest, &miniblocks) ||
        !take_varint(&decoder->rest, &decoder->left) ||
        !take_zigzag(&decoder->rest, &decoder->value) || per_block > INT32_MAX || !miniblocks ||
        miniblocks > per_block || per_block % (8 * miniblocks))
        return false;
    decoder->miniblocks_per_block = miniblocks;
    decoder->values_per_miniblock = per_block / miniblocks;
    return true;
}

static bool next_miniblock(struct delta_decoder *decoder)
{
    if (!decoder->widths.size) {
        if (!take_zigzag(&decoder->rest, &decoder->least_delta) ||
            decoder->rest.size < decoder->miniblocks_per_block)
            return false;
        decoder->widths = take_front(&decoder->rest, decoder->miniblocks_per_block);
    }
    uint64_t bits = decoder->bits = *take_front(&decoder->widths, 1).data;
    struct bytes packed = take_front(&decoder->rest, decoder->values_per_miniblock / 8 * bits);
    decoder->packed = packed.data;
    decoder->bit_offset = 0;
    decoder->left_in_miniblock = MIN(decoder->values_per_miniblock, decoder->left);
    return bits <= 64 && decoder->left_in_miniblock * bits <= 8 * packed.size;
}

static ALWAYS_INLINE uint8_t *put_integer(uint8_t *out, unsigned width, uint64_t value)
{
    if (width == sizeof(uint32_t))
        store_le32(out, value);
    else
        store_le64(out, value);
    return out + width;
}

static uint8_t *add_deltas(struct delta_decoder *decoder, size_t count, unsigned width,
                           uint8_t *restrict out)
{
    uint64_t at = decoder->bit_offset, value = decoder->value, mask = low_bits(decoder->bits);
    for (size_t i = 0; i < count; i++, at += decoder->bits) {
        const uint8_t *from = decoder->packed + at / 8;
        uint64_t delta = load_le64(from) >> at % 8 | (uint64_t)from[8] << 1 << (63 - at % 8);
        value += decoder->least_delta + (delta & mask);
        out = put_integer(out, width, value);
    }
    decoder->bit_offset = at;
    decoder->value = value;
    decoder->left_in_miniblock -= count;
    decoder->left -= count;
    return out;
}

bool delta_decode(struct delta_decoder *decoder, size_t count, unsigned width, uint8_t *out)
{
    if (count > decoder->left)
        return false;
    if (count && !decoder->has_begun) {
        out = put_integer(out, width, decoder->value);
        decoder->has_begun = true;
        decoder->left--;
        count--;
    }
    for (size_t taken; count; count -= taken) {
        if (!decoder->left_in_miniblock && !next_miniblock(decoder))
            return false;
        taken = MIN(count, decoder->left_in_miniblock);
        out = add_deltas(decoder, taken, width, out);
    }
    return true;
}

bool delta_decoder_find_end(struct delta_decoder decoder, struct bytes *rest)
{
    for (decoder.left -= decoder.left > 0; decoder.left; decoder.left -= decoder.left_in_miniblock)
        if (!next_miniblock(&decoder))
            return false;
    *rest = decoder.rest;
    return true;
}
