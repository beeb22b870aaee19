/*
 * lz4 as Spark frames it. A block is decoded from the caller's input to the caller's output, and
 * passes through a buffer of ours only on a side where it is not whole.
 */
#include <lz4.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "codec/decoder_method.h"
#include "codec/framing.h"

struct lz4_decoder {
    struct decoder base;
    uint8_t header[SPARK_HEADER_BYTES];
    size_t header_size;
    struct region stored, plain;
    size_t stored_held;
    struct bytes waiting; /* in `plain`, for room in the output */
};

struct spark_block {
    bool compressed;
    size_t stored_size, plain_size;
    uint32_t check;
};

uint32_t spark_check(struct bytes plain)
{
    return plain.size ? XXH32(plain.data, plain.size, 0x9747b28c) & 0x0fffffff : 0;
}

static void lz4_close(struct decoder *decoder)
{
    struct lz4_decoder *lz4 = (struct lz4_decoder *)decoder;
    region_free(&lz4->stored);
    region_free(&lz4->plain);
}

static faro_status parse_header(const struct lz4_decoder *lz4, struct spark_block *block)
{
    unsigned level = lz4->header[SPARK_TOKEN_AT] & SPARK_LEVEL_MASK;
    unsigned method = lz4->header[SPARK_TOKEN_AT] & ~SPARK_LEVEL_MASK;
    *block = (struct spark_block){
        .compressed = method == SPARK_METHOD_LZ4,
        .stored_size = load_le32(lz4->header + SPARK_STORED_SIZE_AT),
        .plain_size = load_le32(lz4->header + SPARK_PLAIN_SIZE_AT),
        .check = load_le32(lz4->header + SPARK_CHECK_AT),
    };
    bool sizes_agree = block->compressed
                           ? block->stored_size <= (size_t)LZ4_compressBound(block->plain_size)
                           : block->stored_size == block->plain_size;
    if (memcmp(lz4->header, SPARK_MAGIC, SPARK_TOKEN_AT) != 0 ||
        (!block->compressed && method != SPARK_METHOD_STORED) || block->plain_size > KIB << level ||
        !sizes_agree)
        return decoder_refuse_damage(&lz4->base, "invalid block header");
    if (block->plain_size > lz4->base.window_limit_bytes)
        return decoder_refuse_window(&lz4->base, block->plain_size);
    return FARO_OK;
}

static faro_status decode_block(struct lz4_decoder *lz4, const struct spark_block *block,
                                const uint8_t *stored, struct room *room)
{
    bool fits = block->plain_size <= room->size;
    if (!fits)
        TRY(region_reserve(&lz4->plain, lz4->base.budget, block->plain_size));
    uint8_t *out = fits ? room->data : lz4->plain.data;

    if (!block->compressed)
        memcpy(out, stored, block->plain_size);
    else if (LZ4_decompress_safe((const char *)stored, (char *)out, block->stored_size,
                                 block->plain_size) != (int)block->plain_size)
        return decoder_refuse_damage(&lz4->base, "invalid block");
    struct bytes plain = {out, block->plain_size};
    if (spark_check(plain) != block->check)
        return decoder_refuse_damage(&lz4->base, "checksum mismatch");

    if (fits)
        room_advance(room, plain.size);
    else
        lz4->waiting = plain;
    lz4->header_size = lz4->stored_held = 0;
    /* Spark always writes the end marker, and without it a cut between blocks would not show. */
    lz4->base.at_end = plain.size == 0;
    return FARO_OK;
}

/* Takes input until it has decoded a block, or there is no more. */
static faro_status take_block(struct lz4_decoder *lz4, struct bytes *input, struct room *room)
{
    lz4->base.at_end = false;
    if (!decoder_collect(input, lz4->header, &lz4->header_size, SPARK_HEADER_BYTES))
        return FARO_OK;
    struct spark_block block;
    TRY(parse_header(lz4, &block));

    if (!lz4->stored_held && input->size >= block.stored_size)
        return decode_block(lz4, &block, take_front(input, block.stored_size).data, room);
    TRY(region_reserve(&lz4->stored, lz4->base.budget, block.stored_size));
    if (!decoder_collect(input, lz4->stored.data, &lz4->stored_held, block.stored_size))
        return FARO_OK;
    return decode_block(lz4, &block, lz4->stored.data, room);
}

static faro_status lz4_run(struct decoder *decoder, struct bytes *input, struct room *room)
{
    struct lz4_decoder *lz4 = (struct lz4_decoder *)decoder;
    while (room->size && (lz4->waiting.size || input->size)) {
        if (lz4->waiting.size) {
            struct bytes front = take_front(&lz4->waiting, room->size);
            memcpy(room->data, front.data, front.size);
            room_advance(room, front.size);
        } else {
            TRY(take_block(lz4, input, room));
        }
    }
    return FARO_OK;
}

const struct decoder_method lz4_method = {
    .name = "lz4",
    .state_bytes = sizeof(struct lz4_decoder),
    .run = lz4_run,
    .close = lz4_close,
};
