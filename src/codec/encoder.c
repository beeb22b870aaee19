#include "codec/encoder.h"

#include <libdeflate.h>
#include <lz4.h>
#include <stdlib.h>
#include <zstd.h>

#include "codec/framing.h"

/* What bgzip puts in a member: little enough to fit even if it does not compress. */
#define BGZF_PLAIN_BYTES ((size_t)0xff00)
#define BGZF_GROWTH_BYTES (BGZF_MEMBER_BYTES - BGZF_PLAIN_BYTES)
/* Far faster than gzip's default, for files that are about a tenth larger. */
#define DEFLATE_LEVEL 1
/* Spark's defaults. */
#define ZSTD_LEVEL 1
#define SPARK_LEVEL 5
#define SPARK_PLAIN_BYTES (KIB << SPARK_LEVEL)

struct encoder {
    enum codec codec;
    struct budget *budget;
    struct libdeflate_compressor *deflate;
    ZSTD_CCtx *zstd;
};

size_t encoder_memory_bytes(enum codec codec)
{
    /* Measured at the levels above, and rounded up. lz4's table is on the stack. */
    static const size_t bytes[] = {
        [CODEC_GZIP] = 256 * KIB, [CODEC_ZSTD] = 640 * KIB, [CODEC_LZ4] = 16 * KIB};
    return bytes[codec];
}

static bool make_context(struct encoder *encoder)
{
    if (encoder->codec == CODEC_GZIP) {
        encoder->deflate = libdeflate_alloc_compressor(DEFLATE_LEVEL);
        return encoder->deflate;
    }
    if (encoder->codec == CODEC_ZSTD) {
        encoder->zstd = ZSTD_createCCtx();
        return encoder->zstd &&
               !ZSTD_isError(
                   ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL)) &&
               !ZSTD_isError(ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_checksumFlag, 1));
    }
    return true;
}

faro_status encoder_open(enum codec codec, struct budget *budget, struct encoder **result)
{
    TRY(budget_charge(budget, encoder_memory_bytes(codec)));
    struct encoder *encoder = malloc(sizeof *encoder);
    if (!encoder) {
        budget_release(budget, encoder_memory_bytes(codec));
        return fail_memory();
    }
    *encoder = (struct encoder){.codec = codec, .budget = budget};
    if (!make_context(encoder)) {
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
    libdeflate_free_compressor(encoder->deflate);
    ZSTD_freeCCtx(encoder->zstd);
    budget_release(encoder->budget, encoder_memory_bytes(encoder->codec));
    free(encoder);
}

size_t encoder_bound(enum codec codec, size_t size)
{
    switch (codec) {
    case CODEC_GZIP:
        return size + howmany(size, BGZF_PLAIN_BYTES) * BGZF_GROWTH_BYTES;
    case CODEC_ZSTD:
        return ZSTD_compressBound(size);
    case CODEC_LZ4:
        return size + (howmany(size, SPARK_PLAIN_BYTES) + 1) * SPARK_HEADER_BYTES;
    default:
        return size;
    }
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

static size_t put_bgzf_member(struct encoder *encoder, struct bytes plain, uint8_t *out)
{
    uint8_t *body = out + BGZF_HEADER_BYTES;
    size_t size =
        libdeflate_deflate_compress(encoder->deflate, plain.data, plain.size, body, plain.size);
    if (!size)
        size = put_stored_deflate(plain, body);
    store_le32(body + size, libdeflate_crc32(0, plain.data, plain.size));
    store_le32(body + size + 4, plain.size);

    size += BGZF_HEADER_BYTES + BGZF_FOOTER_BYTES;
    memcpy(out, BGZF_PREFIX, BGZF_SIZE_AT);
    store_le16(out + BGZF_SIZE_AT, size - 1);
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

faro_status encoder_run(struct encoder *encoder, struct bytes plain, uint8_t *out, size_t *produced)
{
    *produced = 0;
    if (!plain.size)
        return FARO_OK;

    size_t size = 0;
    if (encoder->codec == CODEC_GZIP) {
        while (plain.size)
            size += put_bgzf_member(encoder, take_front(&plain, BGZF_PLAIN_BYTES), out + size);
    } else if (encoder->codec == CODEC_LZ4) {
        while (plain.size)
            size += put_spark_block(take_front(&plain, SPARK_PLAIN_BYTES), out + size);
        size += put_spark_block(plain, out + size);
    } else {
        size = ZSTD_compress2(encoder->zstd, out, ZSTD_compressBound(plain.size), plain.data,
                              plain.size);
        if (ZSTD_isError(size))
            return fail(FARO_E_MEMORY, "cannot compress: %s", ZSTD_getErrorName(size));
    }
    *produced = size;
    return FARO_OK;
}

struct bytes encoder_trailer(enum codec codec, bool empty)
{
    static const uint8_t empty_member[] = BGZF_PREFIX "\x1b\0\x03\0\0\0\0\0\0\0\0\0";
    static const uint8_t empty_frame[] = "\x28\xb5\x2f\xfd\x20\0\x01\0\0";
    static const uint8_t end_marker[] = SPARK_MAGIC "\x15\0\0\0\0\0\0\0\0\0\0\0\0";

    if (codec == CODEC_GZIP)
        return (struct bytes){empty_member, sizeof empty_member - 1};
    if (codec == CODEC_ZSTD)
        return (struct bytes){empty_frame, empty ? sizeof empty_frame - 1 : 0};
    return (struct bytes){end_marker, codec == CODEC_LZ4 && empty ? sizeof end_marker - 1 : 0};
}
