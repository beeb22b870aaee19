/* What all encoders share, and the codecs of segments. The others are in encoder_file.c. */
#include <lz4.h>
#include <stdlib.h>
#include <zstd.h>

#include "codec/encoder.h"
#include "codec/framing.h"
#include "codec/snappy.h"

/* Spark's defaults. */
#define ZSTD_LEVEL 1
#define SPARK_LEVEL 5
#define SPARK_PLAIN_BYTES (KIB << SPARK_LEVEL)

struct encoder {
    enum codec codec;
    int level;
    const struct encoder_method *method;
    struct budget *budget;
    void *context;
};

unsigned encoder_level_max(enum codec codec)
{
    static const int levels[CODEC_SNAPPY + 1] = {[CODEC_GZIP] = 12,
                                                 [CODEC_ZSTD] = 22,
                                                 [CODEC_XZ] = 9,
                                                 [CODEC_BZIP2] = 9,
                                                 [CODEC_LZ4_FRAME] = 12};
    return levels[codec];
}

/* Measured, and rounded up. No window is larger than a piece, which bounds the high levels. */
size_t encoder_memory_bytes(enum codec codec, int level)
{
    static const uint16_t zstd_kib[] = {640,  640,  832,   1344,  2688,  3712,  3712,
                                        6912, 6912, 13312, 13312, 13312, 13312, 18432};
    switch (codec) {
    case CODEC_GZIP:
        return level < 2 ? 256 * KIB : level < 10 ? 768 * KIB : 9 * MIB;
    case CODEC_ZSTD:
        return zstd_kib[CLAMP(level, 0, (int)COUNT_OF(zstd_kib) - 1)] * KIB;
    case CODEC_LZ4:
        return 16 * KIB; /* on the stack */
    case CODEC_SNAPPY:
        return 32 * KIB; /* likewise */
    case CODEC_XZ:
        return level < 1 ? 3 * MIB : level < 4 ? 9 * MIB : 13 * MIB;
    case CODEC_BZIP2:
        return MAX(3 * MIB, (400 + 800 * level) * KIB);
    case CODEC_LZ4_FRAME:
        return level < 2 ? 32 * KIB : 384 * KIB;
    default:
        return 0;
    }
}

size_t encoder_bound(enum codec codec, size_t size)
{
    switch (codec) {
    case CODEC_NONE:
        return size;
    case CODEC_GZIP:
        return size + howmany(size, BGZF_PLAIN_BYTES) * (BGZF_MEMBER_BYTES - BGZF_PLAIN_BYTES);
    case CODEC_ZSTD:
        return ZSTD_compressBound(size);
    case CODEC_LZ4:
        return size + (howmany(size, SPARK_PLAIN_BYTES) + 1) * SPARK_HEADER_BYTES;
    case CODEC_SNAPPY: /* a block has its size, and what snappy_compress() asks for */
        return SNAPPY_HEADER_BYTES + size + size / 6 + howmany(size, SPARK_PLAIN_BYTES) * (4 + 32) +
               SLACK_BYTES;
    default: /* bzip2 may add 1% and 600 bytes, and the others add less */
        return size + size / 64 + KIB;
    }
}

faro_status encoder_start(enum codec codec, int level, const struct encoder_method *method,
                          struct budget *budget, struct encoder **result)
{
    TRY(budget_charge(budget, encoder_memory_bytes(codec, level)));
    struct encoder *encoder = malloc(sizeof *encoder);
    if (!encoder) {
        budget_release(budget, encoder_memory_bytes(codec, level));
        return fail_memory();
    }
    *encoder =
        (struct encoder){codec, level, method, budget, method->open ? method->open(level) : NULL};
    if (method->open && !encoder->context) {
        encoder_close(encoder);
        return fail_memory();
    }
    *result = encoder;
    return FARO_OK;
}

void encoder_close(struct encoder *encoder)
{
    if (!encoder)
        return;
    if (encoder->context)
        encoder->method->close(encoder->context);
    budget_release(encoder->budget, encoder_memory_bytes(encoder->codec, encoder->level));
    free(encoder);
}

faro_status encoder_run(struct encoder *encoder, struct bytes plain, uint8_t *out, size_t *produced)
{
    *produced = 0;
    if (!plain.size)
        return FARO_OK;
    size_t capacity = encoder_bound(encoder->codec, plain.size);
    *produced = encoder->method->put(encoder->context, encoder->level, plain, out, capacity);
    return *produced ? FARO_OK : fail_memory();
}

static void *zstd_open(int level)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (context) {
        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level ?: ZSTD_LEVEL);
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    }
    return context;
}

static void zstd_close(void *context)
{
    ZSTD_freeCCtx(context);
}

/* Above the first level, zstd's tables would grow with a longer frame. */
static size_t zstd_put(void *context, int level, struct bytes plain, uint8_t *out, size_t capacity)
{
    size_t size = 0;
    while (plain.size) {
        struct bytes front = take_front(&plain, level > 1 ? ENCODER_PIECE_BYTES : plain.size);
        size_t more = ZSTD_compress2(context, out + size, capacity - size, front.data, front.size);
        if (ZSTD_isError(more))
            return 0;
        size += more;
    }
    return size;
}

static size_t put_spark_block(struct bytes plain, uint8_t *out)
{
    char *body = (char *)out + SPARK_HEADER_BYTES;
    size_t size = plain.size ? LZ4_compress_default((const char *)plain.data, body, plain.size,
                                                    plain.size - 1)
                             : 0;
    out[SPARK_TOKEN_AT] = (size ? SPARK_METHOD_LZ4 : SPARK_METHOD_STORED) | SPARK_LEVEL;
    if (!size) {
        size = plain.size;
        memcpy(body, plain.data, size);
    }
    memcpy(out, SPARK_MAGIC, SPARK_TOKEN_AT);
    store_le32(out + SPARK_STORED_SIZE_AT, size);
    store_le32(out + SPARK_PLAIN_SIZE_AT, plain.size);
    store_le32(out + SPARK_CHECK_AT, spark_check(plain));
    return SPARK_HEADER_BYTES + size;
}

static size_t spark_put(void *context, int level, struct bytes plain, uint8_t *out, size_t capacity)
{
    (void)context, (void)level, (void)capacity;
    size_t size = 0;
    while (plain.size)
        size += put_spark_block(take_front(&plain, SPARK_PLAIN_BYTES), out + size);
    return size + put_spark_block(plain, out + size);
}

static size_t snappy_put(void *context, int level, struct bytes plain, uint8_t *out,
                         size_t capacity)
{
    (void)context, (void)level, (void)capacity;
    uint8_t *end = mempcpy(out, SNAPPY_HEADER, SNAPPY_HEADER_BYTES);
    while (plain.size) {
        size_t size = snappy_compress(take_front(&plain, SPARK_PLAIN_BYTES), end + 4);
        store_be32(end, size);
        end += 4 + size;
    }
    return end - out;
}

faro_status encoder_open_segment(enum codec codec, int level, struct budget *budget,
                                 struct encoder **encoder)
{
    static const struct encoder_method methods[] = {
        [CODEC_ZSTD] = {zstd_open, zstd_close, zstd_put},
        [CODEC_LZ4] = {.put = spark_put},
        [CODEC_SNAPPY] = {.put = snappy_put},
    };
    return encoder_start(codec, level, &methods[codec], budget, encoder);
}
