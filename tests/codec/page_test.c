/* The codecs of Parquet's pages. tests/parquet checks them against pyarrow's. */
#include "codec/page.h"
#include "support/support.h"

#define PLAIN_BYTES_MAX (150 * KIB)

static struct budget budget = {.plan_bytes = GIB, .limit_bytes = GIB};

/* Random bytes, and repeats of every length and distance. */
static uint8_t *random_plain(uint64_t *seed, size_t size)
{
    uint8_t *plain = calloc(1, size + SLACK_BYTES);
    for (size_t at = 0; at < size;) {
        size_t length = 1 + random_below(seed, 2u << random_below(seed, 10));
        size_t offset = random_below(seed, 2u << random_below(seed, 17));
        for (; length && at < size; length--, at++)
            plain[at] = offset && offset <= at ? plain[at - offset] : random_next(seed);
    }
    return plain;
}

static struct bytes compress(struct page_coder *coder, enum page_codec codec, struct bytes plain)
{
    uint8_t *stored = calloc(1, page_compress_bound(plain.size) + SLACK_BYTES);
    size_t size;
    assert_ok(page_compress(coder, codec, plain, stored, &size));
    return (struct bytes){realloc(stored, size + SLACK_BYTES), size};
}

Test(codecs, pages_come_back_and_only_at_their_size)
{
    static const enum page_codec codecs[] = {PAGE_UNCOMPRESSED, PAGE_GZIP, PAGE_BROTLI, PAGE_ZSTD,
                                             PAGE_LZ4_RAW};
    struct page_coder coder = {.budget = &budget};
    for (uint64_t seed = 1, i = 0; i < 400; i++) {
        enum page_codec codec = i < 30 ? codecs[i % COUNT_OF(codecs)] : PAGE_SNAPPY;
        size_t size = i % 11 ? random_below(&seed, PLAIN_BYTES_MAX >> i % 13) : 0;
        uint8_t *plain = random_plain(&seed, size), *back = malloc(size + 1 + SLACK_BYTES);
        struct bytes stored = compress(&coder, codec, (struct bytes){plain, size});
        assert_ok(page_decompress(&coder, codec, stored, back, size));
        cr_assert(memcmp(back, plain, size) == 0);
        cr_assert(page_decompress(&coder, codec, stored, back, size + 1) == FARO_E_CORRUPT);
        cr_assert(!size ||
                  page_decompress(&coder, codec, stored, back, size - 1) == FARO_E_CORRUPT);
        free((void *)stored.data);
        free(back);
        free(plain);
    }
    page_coder_free(&coder);
    cr_assert(budget.used_bytes == 0);
}

/* Our own compressor never writes these. */
Test(codecs, snappy_with_far_copies_and_long_sizes)
{
    static const uint8_t stored[32 + SLACK_BYTES] = {12,  63 << 2, 2,          0, 0, 0, 'a',
                                                     'b', 'c',     8 << 2 | 3, 2, 0, 0, 0};
    uint8_t plain[12 + SLACK_BYTES];
    assert_ok(page_decompress(NULL, PAGE_SNAPPY, (struct bytes){stored, 14}, plain, 12));
    cr_assert(memcmp(plain, "abcbcbcbcbcb", 12) == 0);
}

/* A sanitizer sees any access beyond the buffers. */
Test(codecs, damaged_snappy_stays_within_its_buffers)
{
    size_t refused = 0;
    for (uint64_t seed = 1, i = 0; i < 5000; i++) {
        size_t size = 1 + random_below(&seed, 2000);
        uint8_t *plain = random_plain(&seed, size);
        struct bytes stored = compress(NULL, PAGE_SNAPPY, (struct bytes){plain, size});
        struct bytes cut = {stored.data, random_below(&seed, stored.size)};
        cr_assert(page_decompress(NULL, PAGE_SNAPPY, cut, plain, size) == FARO_E_CORRUPT);
        ((uint8_t *)stored.data)[cut.size] = random_next(&seed);
        refused += page_decompress(NULL, PAGE_SNAPPY, stored, plain, size) == FARO_E_CORRUPT;
        free((void *)stored.data);
        free(plain);
    }
    cr_assert(refused > 100);
}
