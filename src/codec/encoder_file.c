/* The codecs that only files use. They are separate so that the Spark plugin links none of them. */
#include <bzlib.h>
#include <libdeflate.h>
#include <lz4frame.h>
#include <lzma.h>
#include <stdlib.h>

#include "codec/encoder.h"
#include "codec/framing.h"

/* The defaults. This is far faster than gzip's own, for files that are about a tenth larger. */
#define DEFLATE_LEVEL 1
/* The highest that take no more than 3 MiB, since every worker has an encoder. */
#define XZ_LEVEL 0
#define BZIP2_LEVEL 3
/* libbz2 counts in 32 bits. */
#define BZIP2_STREAM_BYTES GIB

static void *gzip_open(int level)
{
    return libdeflate_alloc_compressor(level ?: DEFLATE_LEVEL);
}

static void gzip_close(void *context)
{
    libdeflate_free_compressor(context);
}

/* One deflate block that is final and stored: a flag byte, the size, and the size inverted. */
static size_t put_stored_deflate(struct bytes plain, uint8_t *out)
{
    out[0] = 1;
    store_le16(out + 1, plain.size);
    store_le16(out + 3, ~plain.size);
    memcpy(out + 5, plain.data, plain.size);
    return 5 + plain.size;
}

static size_t put_bgzf_member(void *context, struct bytes plain, uint8_t *out)
{
    uint8_t *body = out + BGZF_HEADER_BYTES;
    size_t size = libdeflate_deflate_compress(context, plain.data, plain.size, body, plain.size);
    if (!size)
        size = put_stored_deflate(plain, body);
    store_le32(body + size, libdeflate_crc32(0, plain.data, plain.size));
    store_le32(body + size + 4, plain.size);

    size += BGZF_HEADER_BYTES + BGZF_FOOTER_BYTES;
    memcpy(out, BGZF_PREFIX, BGZF_SIZE_AT);
    store_le16(out + BGZF_SIZE_AT, size - 1);
    return size;
}

static size_t gzip_put(void *context, int level, struct bytes plain, uint8_t *out, size_t capacity)
{
    (void)level, (void)capacity;
    size_t size = 0;
    while (plain.size)
        size += put_bgzf_member(context, take_front(&plain, BGZF_PLAIN_BYTES), out + size);
    return size;
}

/* The stream keeps its tables from piece to piece. */
static void *xz_open(int level)
{
    (void)level;
    return calloc(1, sizeof(lzma_stream));
}

static void xz_close(void *context)
{
    lzma_end(context);
    free(context);
}

static size_t xz_put(void *context, int level, struct bytes plain, uint8_t *out, size_t capacity)
{
    lzma_stream *stream = context;
    lzma_options_lzma options;
    lzma_lzma_preset(&options, level ?: XZ_LEVEL);
    options.dict_size = MIN(options.dict_size, ENCODER_PIECE_BYTES);
    lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, NULL}};
    if (lzma_stream_encoder(stream, filters, LZMA_CHECK_CRC64) != LZMA_OK)
        return 0;
    stream->next_in = plain.data;
    stream->avail_in = plain.size;
    stream->next_out = out;
    stream->avail_out = capacity;
    return lzma_code(stream, LZMA_FINISH) == LZMA_STREAM_END ? capacity - stream->avail_out : 0;
}

static size_t bzip2_put(void *context, int level, struct bytes plain, uint8_t *out, size_t capacity)
{
    (void)context;
    size_t size = 0;
    while (plain.size) {
        struct bytes front = take_front(&plain, BZIP2_STREAM_BYTES);
        unsigned produced = MIN(capacity - size, 2 * BZIP2_STREAM_BYTES);
        if (BZ2_bzBuffToBuffCompress((char *)out + size, &produced, (char *)front.data, front.size,
                                     level ?: BZIP2_LEVEL, 0, 0) != BZ_OK)
            return 0;
        size += produced;
    }
    return size;
}

static size_t lz4_frame_put(void *context, int level, struct bytes plain, uint8_t *out,
                            size_t capacity)
{
    (void)context;
    LZ4F_preferences_t preferences = {
        .frameInfo = {.blockMode = LZ4F_blockIndependent,
                      .contentChecksumFlag = LZ4F_contentChecksumEnabled},
        .compressionLevel = level};
    size_t size = LZ4F_compressFrame(out, capacity, plain.data, plain.size, &preferences);
    return LZ4F_isError(size) ? 0 : size;
}

faro_status encoder_open(enum codec codec, int level, struct budget *budget,
                         struct encoder **encoder)
{
    static const struct encoder_method methods[CODEC_SNAPPY + 1] = {
        [CODEC_GZIP] = {gzip_open, gzip_close, gzip_put},
        [CODEC_XZ] = {xz_open, xz_close, xz_put},
        [CODEC_BZIP2] = {.put = bzip2_put},
        [CODEC_LZ4_FRAME] = {.put = lz4_frame_put},
    };
    return methods[codec].put ? encoder_start(codec, level, &methods[codec], budget, encoder)
                              : encoder_open_segment(codec, level, budget, encoder);
}

#define LITERAL(text)                                                                              \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

struct bytes encoder_trailer(enum codec codec, bool empty)
{
    static const struct bytes empty_streams[] = {
        [CODEC_NONE] = LITERAL(""),
        [CODEC_GZIP] = LITERAL(BGZF_PREFIX "\x1b\0\x03\0\0\0\0\0\0\0\0\0"),
        [CODEC_ZSTD] = LITERAL("\x28\xb5\x2f\xfd\x20\0\x01\0\0"),
        [CODEC_LZ4] = LITERAL(SPARK_MAGIC "\x15\0\0\0\0\0\0\0\0\0\0\0\0"),
        [CODEC_XZ] = LITERAL("\xfd\x37\x7a\x58\x5a\0\0\x04\xe6\xd6\xb4\x46\0\0\0\0"
                             "\x1c\xdf\x44\x21\x1f\xb6\xf3\x7d\x01\0\0\0\0\x04\x59\x5a"),
        [CODEC_BZIP2] = LITERAL("BZh9\x17\x72\x45\x38\x50\x90\0\0\0\0"),
        [CODEC_LZ4_FRAME] = LITERAL("\x04\x22\x4d\x18\x64\x40\xa7\0\0\0\0\x05\x5d\xcc\x02"),
    };
    /* BGZF always ends with an empty member. */
    return empty_streams[empty || codec == CODEC_GZIP ? codec : CODEC_NONE];
}
