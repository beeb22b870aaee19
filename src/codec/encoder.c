/* What all encoders share, and the two codecs of segments. The others are in encoder_file.c. */
#include <lz4.h>
#include <stdlib.h>
#include <zstd.h>

#include "codec/encoder.h"
#include "codec/framing.h"

/* Spark's defaults. */
#define ZSTD_LEVEL 1
#define SPARK_LEVEL 5
#define SPARK_PLAIN_BYTES (KIB << SPARK_LEVEL)

struct encoder {
    enum codec codec;
    const struct encoder_method *method;
    struct budget *budget;
    void *context;
};

size_t encoder_memory_bytes(enum codec codec)
{
    /* Measured at the levels in use, and rounded up. lz4's table is on the stack. */
    static const size_t bytes[] = {
        [CODEC_GZIP] = 256 * KIB, [CODEC_ZSTD] = 640 * KIB, [CODEC_LZ4] = 16 * KIB,
        [CODEC_XZ] = 3 * MIB,     [CODEC_BZIP2] = 3 * MIB,  [CODEC_LZ4_FRAME] = 32 * KIB};
    return bytes[codec];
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
    default: /* bzip2 may add 1% and 600 bytes, and the others add less */
        return size + size / 64 + KIB;
    }
}

faro_status encoder_start(enum codec codec, const struct encoder_method *method,
                          struct budget *budget, struct encoder **result)
{
    TRY(budget_charge(budget, encoder_memory_bytes(codec)));
    struct encoder *encoder = malloc(sizeof *encoder);
    if (!encoder) {
        budget_release(budget, encoder_memory_bytes(codec));
        return fail_memory();
    }
    *encoder = (struct encoder){codec, method, budget, method->open ? method->open() : NULL};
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
    budget_release(encoder->budget, encoder_memory_bytes(encoder->codec));
    free(encoder);
}

faro_status encoder_run(struct encoder *encoder, struct bytes plain, uint8_t *out, size_t *produced)
{
    *produced = 0;
    if (!plain.size)
        return FARO_OK;
    size_t capacity = encoder_bound(encoder->codec, plain.size);
    *produced = encoder->method->put(encoder->context, plain, out, capacity);
    return *produced ? FARO_OK : fail_memory();
}

static void *zstd_open(void)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (context) {
        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, ZSTD_LEVEL);
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    }
    return context;
}

static void zstd_close(void *context)
{
    ZSTD_freeCCtx(context);
}

static size_t zstd_put(void *context, struct bytes plain, uint8_t *out, size_t capacity)
{
    size_t size = ZSTD_compress2(context, out, capacity, plain.data, plain.size);
    return ZSTD_isError(size) ? 0 : size;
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

static size_t spark_put(void *context, struct bytes plain, uint8_t *out, size_t capacity)
{
    (void)context, (void)capacity;
    size_t size = 0;
    while (plain.size)
        size += put_spark_block(take_front(&plain, SPARK_PLAIN_BYTES), out + size);
    return size + put_spark_block(plain, out + size);
}

faro_status encoder_open_segment(enum codec codec, struct budget *budget, struct encoder **encoder)
{
    static const struct encoder_method zstd = {zstd_open, zstd_close, zstd_put};
    static const struct encoder_method spark = {.put = spark_put};
    return encoder_start(codec, codec == CODEC_ZSTD ? &zstd : &spark, budget, encoder);
}
