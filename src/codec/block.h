/* One-shot compression of spill blocks, at the codecs' fastest useful levels. Not thread-safe. */
#ifndef CODEC_BLOCK_H
#define CODEC_BLOCK_H

#include "base/memory.h"

/* Set `budget` and zero the rest. */
struct block_codec {
    struct budget *budget;
    /* zstd's state, made on first use. */
    struct region compressor_space, decompressor_space;
    struct ZSTD_CCtx_s *compressor;
};

/* *size is 0 if the result would not fit in `capacity`. */
faro_status block_compress(struct block_codec *state, faro_codec codec, struct bytes plain,
                           uint8_t *out, size_t capacity, size_t *size);
/* FARO_E_CORRUPT unless it gives exactly `size` bytes. */
faro_status block_decompress(struct block_codec *state, faro_codec codec, struct bytes packed,
                             uint8_t *out, size_t size);
void block_codec_free(struct block_codec *state);

#endif
