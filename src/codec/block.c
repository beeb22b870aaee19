#include "codec/block.h"

#include <lz4.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#define LEVEL 1

faro_status block_compress(struct block_codec *state, faro_codec codec, struct bytes plain,
                           uint8_t *out, size_t capacity, size_t *size)
{
    if (codec == FARO_CODEC_LZ4) {
        *size = LZ4_compress_default((const char *)plain.data, (char *)out, (int)plain.size,
                                     (int)capacity);
        return FARO_OK;
    }
    struct region *space = &state->compressor_space;
    if (!state->compressor) {
        TRY(region_reserve(space, state->budget, ZSTD_estimateCCtxSize(LEVEL)));
        state->compressor = ZSTD_initStaticCCtx(space->data, space->size);
    }
    size_t result =
        ZSTD_compressCCtx(state->compressor, out, capacity, plain.data, plain.size, LEVEL);
    *size = ZSTD_isError(result) ? 0 : result;
    return FARO_OK;
}

faro_status block_decompress(struct block_codec *state, faro_codec codec, struct bytes packed,
                             uint8_t *out, size_t size)
{
    size_t result;
    if (codec == FARO_CODEC_LZ4) {
        result = LZ4_decompress_safe((const char *)packed.data, (char *)out, (int)packed.size,
                                     (int)size);
    } else {
        struct region *space = &state->decompressor_space;
        TRY(region_reserve(space, state->budget, ZSTD_estimateDCtxSize()));
        result = ZSTD_decompressDCtx(ZSTD_initStaticDCtx(space->data, space->size), out, size,
                                     packed.data, packed.size);
    }
    return result == size ? FARO_OK : fail(FARO_E_CORRUPT, "the block does not decompress");
}

void block_codec_free(struct block_codec *state)
{
    region_free(&state->compressor_space);
    region_free(&state->decompressor_space);
}
