#include "codec/page.h"

#include <brotli/decode.h>
#include <brotli/encode.h>
#include <libdeflate.h>
#include <lz4.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include "codec/snappy.h"

/* The fastest levels whose files are about as small as other writers' are by default. */
#define GZIP_LEVEL 6
#define BROTLI_LEVEL 8
#define ZSTD_LEVEL 1

/* What the libraries allocate, measured and rounded up. */
#define INFLATER_BYTES (16 * KIB)
#define BROTLI_DECODER_BYTES (512 * KIB)

#define BROTLI_WINDOW_BITS 20
#define HADOOP_HEADER_BYTES 8

const char *page_codec_name(enum page_codec codec)
{
    static const char *const names[] = {"uncompressed", "snappy", "gzip", "lzo",
                                        "brotli",       "lz4",    "zstd", "lz4"};
    return codec < PAGE_CODECS ? names[codec] : "unknown";
}

int page_codec_level_max(enum page_codec codec)
{
    static const int levels[PAGE_CODECS] = {[PAGE_GZIP] = 12, [PAGE_BROTLI] = 11, [PAGE_ZSTD] = 19};
    return levels[codec];
}

size_t page_compress_memory_bytes(enum page_codec codec, int level, size_t size)
{
    switch (codec) {
    case PAGE_GZIP:
        return level < 10 ? 768 * KIB : 9 * MIB;
    case PAGE_BROTLI:
        return level < 9 ? 12 * MIB : 48 * MIB;
    case PAGE_ZSTD:
        return ZSTD_estimateCCtxSize_usingCParams(
            ZSTD_getCParams(level ?: ZSTD_LEVEL, MAX(size, 1), 0));
    default:
        return 0;
    }
}

void page_coder_free(struct page_coder *coder)
{
    region_free(&coder->zstd_space);
    if (coder->deflater)
        budget_release(coder->budget, page_compress_memory_bytes(PAGE_GZIP, coder->level, 0));
    if (coder->inflater)
        budget_release(coder->budget, INFLATER_BYTES);
    libdeflate_free_compressor(coder->deflater);
    libdeflate_free_decompressor(coder->inflater);
    *coder = (struct page_coder){.budget = coder->budget, .level = coder->level};
}

static faro_status refuse_unless(bool is_sound, enum page_codec codec)
{
    return is_sound ? FARO_OK
                    : fail(FARO_E_CORRUPT, "a page does not decompress with %s to its stated size",
                           page_codec_name(codec));
}

/* A page may have several members. */
static faro_status decompress_gzip(struct page_coder *coder, struct bytes stored, uint8_t *out,
                                   size_t size)
{
    if (!coder->inflater) {
        TRY(budget_charge(coder->budget, INFLATER_BYTES));
        if (!(coder->inflater = libdeflate_alloc_decompressor())) {
            budget_release(coder->budget, INFLATER_BYTES);
            return fail_memory();
        }
    }
    size_t done = 0;
    for (size_t taken, made; stored.size; take_front(&stored, taken), done += made)
        if (libdeflate_gzip_decompress_ex(coder->inflater, stored.data, stored.size, out + done,
                                          size - done, &taken, &made) != LIBDEFLATE_SUCCESS)
            break;
    return refuse_unless(!stored.size && done == size, PAGE_GZIP);
}

static faro_status decompress_brotli(struct page_coder *coder, struct bytes stored, uint8_t *out,
                                     size_t size)
{
    /* Its window doubles until it holds the page, or has 16 MiB. */
    size_t held = BROTLI_DECODER_BYTES + MIN(3 * size, 24 * MIB), made = size;
    TRY(budget_charge(coder->budget, held));
    BrotliDecoderResult result = BrotliDecoderDecompress(stored.size, stored.data, &made, out);
    budget_release(coder->budget, held);
    return refuse_unless(result == BROTLI_DECODER_RESULT_SUCCESS && made == size, PAGE_BROTLI);
}

static bool decompress_lz4(struct bytes stored, uint8_t *out, size_t size)
{
    return LZ4_decompress_safe((const char *)stored.data, (char *)out, (int)stored.size,
                               (int)size) == (int)size;
}

/* Blocks, each after its two sizes: plain, then stored. */
static bool decompress_hadoop_lz4(struct bytes stored, uint8_t *out, size_t size)
{
    while (stored.size >= HADOOP_HEADER_BYTES) {
        const uint8_t *header = take_front(&stored, HADOOP_HEADER_BYTES).data;
        size_t plain_size = load_be32(header), stored_size = load_be32(header + 4);
        if (plain_size > size || stored_size > stored.size ||
            !decompress_lz4(take_front(&stored, stored_size), out, plain_size))
            return false;
        out += plain_size;
        size -= plain_size;
    }
    return !stored.size && !size;
}

static faro_status decompress_zstd(struct page_coder *coder, struct bytes stored, uint8_t *out,
                                   size_t size)
{
    struct region *space = &coder->zstd_space;
    TRY(region_reserve(space, coder->budget, ZSTD_estimateDCtxSize()));
    ZSTD_DCtx *context = ZSTD_initStaticDCtx(space->data, space->size);
    return refuse_unless(ZSTD_decompressDCtx(context, out, size, stored.data, stored.size) == size,
                         PAGE_ZSTD);
}

faro_status page_decompress(struct page_coder *coder, enum page_codec codec, struct bytes stored,
                            uint8_t *out, size_t size)
{
    if (!stored.size && !size)
        return FARO_OK;
    switch (codec) {
    case PAGE_UNCOMPRESSED:
        memcpy(out, stored.data, MIN(stored.size, size));
        return stored.size == size ? FARO_OK : fail(FARO_E_CORRUPT, "a page's two sizes differ");
    case PAGE_SNAPPY:
        return refuse_unless(snappy_decompress(stored, out, size), codec);
    case PAGE_GZIP:
        return decompress_gzip(coder, stored, out, size);
    case PAGE_BROTLI:
        return decompress_brotli(coder, stored, out, size);
    case PAGE_LZ4_HADOOP: /* Early releases of Arrow wrote bare blocks under this number. */
        return refuse_unless(
            decompress_hadoop_lz4(stored, out, size) || decompress_lz4(stored, out, size), codec);
    case PAGE_ZSTD:
        return decompress_zstd(coder, stored, out, size);
    case PAGE_LZ4_RAW:
        return refuse_unless(decompress_lz4(stored, out, size), codec);
    default:
        return fail(FARO_E_INPUT, "faro cannot read the codec '%s'; rewrite the file with snappy",
                    page_codec_name(codec));
    }
}

size_t page_compress_bound(size_t size)
{
    return size + size / 6 + KIB; /* snappy's is the largest */
}

static faro_status compress_gzip(struct page_coder *coder, struct bytes plain, uint8_t *out,
                                 size_t *size)
{
    if (!coder->deflater) {
        size_t held = page_compress_memory_bytes(PAGE_GZIP, coder->level, 0);
        TRY(budget_charge(coder->budget, held));
        if (!(coder->deflater = libdeflate_alloc_compressor(coder->level ?: GZIP_LEVEL))) {
            budget_release(coder->budget, held);
            return fail_memory();
        }
    }
    *size = libdeflate_gzip_compress(coder->deflater, plain.data, plain.size, out, *size);
    return FARO_OK;
}

static faro_status compress_brotli(struct page_coder *coder, struct bytes plain, uint8_t *out,
                                   size_t *size)
{
    size_t held = page_compress_memory_bytes(PAGE_BROTLI, coder->level, plain.size);
    TRY(budget_charge(coder->budget, held));
    bool fits = BrotliEncoderCompress(coder->level ?: BROTLI_LEVEL, BROTLI_WINDOW_BITS,
                                      BROTLI_MODE_GENERIC, plain.size, plain.data, size, out);
    budget_release(coder->budget, held);
    return fits ? FARO_OK : fail_memory();
}

static faro_status compress_zstd(struct page_coder *coder, struct bytes plain, uint8_t *out,
                                 size_t *size)
{
    struct region *space = &coder->zstd_space;
    TRY(region_reserve(space, coder->budget,
                       page_compress_memory_bytes(PAGE_ZSTD, coder->level, plain.size)));
    *size = ZSTD_compressCCtx(ZSTD_initStaticCCtx(space->data, space->size), out, *size, plain.data,
                              plain.size, coder->level ?: ZSTD_LEVEL);
    return ZSTD_isError(*size) ? fail_memory() : FARO_OK;
}

faro_status page_compress(struct page_coder *coder, enum page_codec codec, struct bytes plain,
                          uint8_t *out, size_t *size)
{
    *size = page_compress_bound(plain.size);
    switch (codec) {
    case PAGE_SNAPPY:
        *size = snappy_compress(plain, out);
        return FARO_OK;
    case PAGE_GZIP:
        return compress_gzip(coder, plain, out, size);
    case PAGE_BROTLI:
        return compress_brotli(coder, plain, out, size);
    case PAGE_ZSTD:
        return compress_zstd(coder, plain, out, size);
    case PAGE_LZ4_RAW:
        *size = LZ4_compress_default((const char *)plain.data, (char *)out, (int)plain.size,
                                     (int)MIN(*size, INT32_MAX));
        return FARO_OK;
    default:
        memcpy(out, plain.data, *size = plain.size);
        return FARO_OK;
    }
}
