/* One-shot compression of Parquet's pages. One thread uses a coder at a time. */
#ifndef CODEC_PAGE_H
#define CODEC_PAGE_H

#include "base/memory.h"

/* As Parquet numbers them. */
enum page_codec {
    PAGE_UNCOMPRESSED,
    PAGE_SNAPPY,
    PAGE_GZIP,
    PAGE_LZO, /* neither read nor written */
    PAGE_BROTLI,
    PAGE_LZ4_HADOOP, /* only read */
    PAGE_ZSTD,
    PAGE_LZ4_RAW,
    PAGE_CODECS,
};

/* Set `budget` and `level`, and zero the rest. The codecs' state is made on first use. */
struct page_coder {
    struct budget *budget;
    int level; /* of gzip, brotli or zstd; 0 for the default */

    struct region zstd_space;
    struct libdeflate_compressor *deflater;
    struct libdeflate_decompressor *inflater;
};

void page_coder_free(struct page_coder *coder);
/* In lower case: "snappy". Both kinds of lz4 are "lz4". */
const char *page_codec_name(enum page_codec codec);
/* The highest level that the codec takes, or 0 if it has none. */
int page_codec_level_max(enum page_codec codec);

/*
 * FARO_E_CORRUPT unless it gives exactly `size` bytes. Here and below, sizes are under 2 GiB, and
 * the input and the output are each followed by SLACK_BYTES.
 */
faro_status page_decompress(struct page_coder *coder, enum page_codec codec, struct bytes stored,
                            uint8_t *out, size_t size);

/* The most that `size` bytes can become, with any codec. */
size_t page_compress_bound(size_t size);
/* What a coder holds while it compresses a page of `size` bytes. */
size_t page_compress_memory_bytes(enum page_codec codec, int level, size_t size);
faro_status page_compress(struct page_coder *coder, enum page_codec codec, struct bytes plain,
                          uint8_t *out, size_t *size);

#endif
