/* The encoder and decoder against each other, gzip, zstd, tabix, and bytes that Spark wrote. */
#include <stdlib.h>

#include "codec/encoder.h"
#include "support/support.h"

SANDBOX_SUITE(codecs);

#define PLAIN_MAX (2 * MIB)
#define WINDOW_LIMIT (12 * MIB)
#define LITERAL(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

static const enum codec codecs[] = {CODEC_GZIP, CODEC_ZSTD,  CODEC_LZ4,
                                    CODEC_XZ,   CODEC_BZIP2, CODEC_LZ4_FRAME};
static struct budget budget = {.plan_bytes = 64 * MIB, .limit_bytes = 64 * MIB};
static uint8_t plain[PLAIN_MAX], coded[2 * PLAIN_MAX], decoded[PLAIN_MAX + 1];
static size_t decoded_size;
static uint64_t seed = 1;

/* Stretches that compress, between stretches that do not. */
static struct bytes make_plain(size_t size)
{
    for (size_t at = 0; at < size;) {
        unsigned letters = random_below(&seed, 2) ? 256 : 3;
        size_t length = 1 + random_below(&seed, size / 2 + 1);
        for (size_t end = MIN(size, at + length); at < end; at++)
            plain[at] = 'a' + random_below(&seed, letters);
    }
    return (struct bytes){plain, size};
}

static size_t append(size_t size, struct bytes more)
{
    memcpy(coded + size, more.data, more.size);
    return size + more.size;
}

static struct bytes encode(enum codec codec, struct bytes input, size_t piece_bytes)
{
    struct encoder *encoder;
    assert_ok(encoder_open(codec, 0, &budget, &encoder));
    size_t size = 0;
    for (size_t at = 0, produced; at < input.size; at += piece_bytes, size += produced) {
        struct bytes piece = {input.data + at, MIN(piece_bytes, input.size - at)};
        assert_ok(encoder_run(encoder, piece, coded + size, &produced));
        cr_assert(produced <= encoder_bound(codec, piece.size));
    }
    encoder_close(encoder);
    return (struct bytes){coded, append(size, encoder_trailer(codec, input.size == 0))};
}

/* Gives input, and room for output, in random amounts of up to `step`. */
static faro_status pump(struct decoder *decoder, struct bytes stream, size_t step)
{
    decoded_size = 0;
    for (size_t at = 0; at < stream.size;) {
        size_t amount = 1 + random_below(&seed, step), capacity, produced;
        struct bytes input = {stream.data + at, MIN(amount, stream.size - at)};
        at += input.size;
        do {
            amount = 1 + random_below(&seed, step);
            capacity = MIN(amount, sizeof decoded - decoded_size);
            TRY(decoder_run(decoder, &input, decoded + decoded_size, capacity, &produced));
            decoded_size += produced;
        } while (produced == capacity);
        if (input.size)
            cr_assert_fail("input was left over");
    }
    return decoder_finish(decoder);
}

static faro_status decode(enum codec codec, struct bytes stream, size_t step)
{
    struct decoder *decoder;
    TRY(decoder_open(codec, &budget, WINDOW_LIMIT, &decoder));
    faro_status status = pump(decoder, stream, step);
    decoder_close(decoder);
    if (budget.used_bytes)
        cr_assert_fail("%zu bytes are still charged", (size_t)budget.used_bytes);
    return status;
}

static bool decoded_is(struct bytes expected)
{
    return bytes_equal((struct bytes){decoded, decoded_size}, expected);
}

static struct bytes output_of(const char *command)
{
    assert_shell("{ %s; } >coded", command);
    size_t size;
    char *data = read_file("coded", &size);
    append(0, (struct bytes){(uint8_t *)data, size});
    free(data);
    return (struct bytes){coded, size};
}

Test(codecs, names_choose_in_any_letter_case)
{
    size_t stem;
    cr_assert(codec_of_name("a.csv.GZ", &stem) == CODEC_GZIP && stem == 5);
    cr_assert(codec_of_name("a.Bgz", NULL) == CODEC_GZIP);
    cr_assert(codec_of_name(".zst", &stem) == CODEC_ZSTD && stem == 0);
    cr_assert(codec_of_name("a.gz/b", &stem) == CODEC_NONE && stem == 6);
    cr_assert(codec_of_name("gz", NULL) == CODEC_NONE);
    cr_assert(codec_of_name("a.lz4", NULL) == CODEC_LZ4_FRAME);
    cr_assert_str_eq(codec_suffix_start("a.csv.Bz2"), ".Bz2");
    cr_assert_str_eq(codec_suffix_start("a.xz.csv"), "");
}

Test(codecs, pieces_come_back_however_they_are_cut)
{
    static const size_t sizes[] = {0, 1, 5, 3000, 32768, 32769, 65280, 65281, 400000};
    for (size_t c = 0; c < COUNT_OF(codecs); c++) {
        for (size_t s = 0; s < COUNT_OF(sizes); s++) {
            struct bytes input = make_plain(sizes[s]);
            struct bytes stream = encode(codecs[c], input, s % 2 ? MIB : input.size / 3 + 1);
            for (size_t step = input.size > 40000 ? 100 : 1; step <= 1000000; step *= 100) {
                assert_ok(decode(codecs[c], stream, step));
                cr_assert(decoded_is(input), "codec %zu, size %zu, step %zu", c, sizes[s], step);
            }
        }
    }
}

Test(codecs, one_decoder_takes_many_streams)
{
    for (size_t c = 0; c < COUNT_OF(codecs); c++) {
        struct decoder *decoder;
        assert_ok(decoder_open(codecs[c], &budget, WINDOW_LIMIT, &decoder));
        for (size_t size = 0; size < 100000; size = size * 10 + 9) {
            struct bytes input = make_plain(size);
            assert_ok(pump(decoder, encode(codecs[c], input, MIB), 5000));
            cr_assert(decoded_is(input));
        }
        assert_fails(decoder_finish(decoder), FARO_E_CORRUPT, "no bytes");
        decoder_close(decoder);
    }
}

Test(codecs, standard_tools_read_ours)
{
    for (size_t size = 0; size <= 300000; size += 300000) {
        struct bytes input = make_plain(size);
        write_file("plain", input.data, input.size);
        write_file("a.gz", coded, encode(CODEC_GZIP, input, 100000).size);
        write_file("a.zst", coded, encode(CODEC_ZSTD, input, 100000).size);
        assert_prints("", "gzip -dc a.gz | cmp - plain && zstd -dc a.zst | cmp - plain");
        assert_prints("", "bgzip -dc a.gz 2>&1 | cmp - plain");
    }
    struct bytes rows = LITERAL("chr1\t5\t9\nchr2\t7\t8\nchr3\t1\t2\n");
    write_file("a.bed.gz", coded, encode(CODEC_GZIP, rows, 7).size);
    assert_prints("chr2\t7\t8\n", "{ tabix -p bed a.bed.gz && tabix a.bed.gz chr2; } 2>&1");
}

Test(codecs, we_read_the_standard_tools)
{
    static const struct {
        enum codec codec;
        const char *command;
    } streams[] = {
        {CODEC_GZIP, "gzip -c a b"},
        {CODEC_GZIP, "bgzip -c a; gzip </dev/null; gzip -1 <b; head -c 700 /dev/zero"},
        {CODEC_GZIP, "bgzip -c a; bgzip -c b"},
        {CODEC_ZSTD, "zstd -c a b"},
        {CODEC_ZSTD, "zstd --no-check <a; printf 'P*M\\x18\\2\\0\\0\\0hi'; zstd --long=23 <b"},
        {CODEC_ZSTD, "printf 'P*M\\x18\\0\\0\\0\\0'; cat a b | zstd; zstd </dev/null"},
        {CODEC_XZ, "xz -0 <a; head -c 8 /dev/zero; xz </dev/null; xz --block-size=99K <b"},
        {CODEC_BZIP2, "bzip2 -1 <a; bzip2 </dev/null; bzip2 <b"},
        {CODEC_LZ4_FRAME, "lz4 -BD -B4 <a; printf 'P*M\\x18\\2\\0\\0\\0hi'; lz4 -BX <b"},
    };
    struct bytes input = make_plain(400000);
    write_file("a", plain, 150000);
    write_file("b", plain + 150000, 250000);
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        struct bytes stream = output_of(streams[i].command);
        for (size_t step = 10; step <= 1000000; step *= 300) {
            assert_ok(decode(streams[i].codec, stream, step));
            cr_assert(decoded_is(input), "%s", streams[i].command);
        }
    }
}

/* Extra bytes, a name, a comment and the header's own checksum, as RFC 1952 orders them. */
Test(codecs, a_gzip_header_with_every_field_may_be_cut_anywhere)
{
    struct bytes stream = output_of(
        "printf '\\37\\213\\10\\36\\0\\0\\0\\0\\0\\3\\6\\0XY\\2\\0abname\\0comment\\0' >head; "
        "for i in 1 2; do cat head; gzip <head | tail -c 8 | head -c 2; "
        "echo hello | gzip | tail -c +11; done");
    assert_prints("hello\nhello\n", "gzip -dc <coded");
    for (size_t turn = 0; turn < 1000; turn++) {
        assert_ok(decode(CODEC_GZIP, stream, 1 + turn % 50));
        cr_assert(decoded_is(LITERAL("hello\nhello\n")));
    }
    coded[20] ^= 1;
    assert_fails(decode(CODEC_GZIP, stream, 99), FARO_E_CORRUPT, "header crc");
    coded[3] = 0x20;
    assert_fails(decode(CODEC_GZIP, stream, 99), FARO_E_CORRUPT, "unknown header flags");
}

#define SPARK_END "LZ4Block\x15\0\0\0\0\0\0\0\0\0\0\0\0"

Test(codecs, spark_vectors)
{
    struct bytes hello = LITERAL("LZ4Block\x15\5\0\0\0\5\0\0\0\xe3\xbf\x41\x0ahello" SPARK_END);
    cr_assert(bytes_equal(encode(CODEC_LZ4, LITERAL("hello"), MIB), hello));

    struct bytes row = LITERAL("\0\0\0\x10\0\0\0\0\0\0\0\0\x2a\0\0\0\0\0\0\0");
    struct bytes lz4 = LITERAL("LZ4Block\x25\x11\0\0\0\x14\0\0\0\xdd\x81\xf8\x06"
                               "\x53\0\0\0\x10\0\1\0\x80\x2a\0\0\0\0\0\0\0" SPARK_END);
    struct bytes zstd = LITERAL("\x28\xb5\x2f\xfd\0\x48\xa0\0\0"
                                "\0\0\0\x10\0\0\0\0\0\0\0\0\x2a\0\0\0\0\0\0\0\1\0\0");
    assert_ok(decode(CODEC_LZ4, lz4, 4));
    cr_assert(decoded_is(row));
    assert_ok(decode(CODEC_ZSTD, zstd, 4));
    cr_assert(decoded_is(row));
}

Test(codecs, every_cut_is_an_error)
{
    for (size_t c = 0; c < COUNT_OF(codecs); c++) {
        struct bytes stream = encode(codecs[c], make_plain(300), MIB);
        while (stream.size--)
            for (size_t step = 3; step <= 3000; step *= 1000)
                assert_fails(decode(codecs[c], stream, step), FARO_E_CORRUPT, "cut short");
    }
    struct bytes stream = output_of("seq 100 >a; gzip -c a");
    while (stream.size--)
        assert_fails(decode(CODEC_GZIP, stream, 50), FARO_E_CORRUPT, "cut short");
}

/* A few header bits, such as gzip's time, mean nothing. */
Test(codecs, no_flipped_bit_changes_the_result_silently)
{
    for (size_t c = 0; c < COUNT_OF(codecs); c++) {
        struct bytes input = make_plain(300), stream = encode(codecs[c], input, 200);
        for (size_t bit = 0; bit < 8 * stream.size; bit++) {
            coded[bit / 8] ^= 1 << bit % 8;
            if (decode(codecs[c], stream, bit % 3 ? MIB : 30) == FARO_OK && !decoded_is(input))
                cr_assert_fail("codec %zu, bit %zu", c, bit);
            coded[bit / 8] ^= 1 << bit % 8;
        }
    }
}

Test(codecs, other_bytes_are_named)
{
    assert_fails(decode(CODEC_GZIP, LITERAL("id,name\n"), 9), FARO_E_CORRUPT, "not in gzip");
    assert_fails(decode(CODEC_ZSTD, LITERAL("id,name\n"), 9), FARO_E_CORRUPT, "not in zstd");
    assert_fails(decode(CODEC_XZ, LITERAL("id,name,price\n"), 9), FARO_E_CORRUPT, "not in xz");
    assert_fails(decode(CODEC_BZIP2, LITERAL("id,name\n"), 9), FARO_E_CORRUPT, "not in bzip2");
    assert_fails(decode(CODEC_LZ4_FRAME, LITERAL("id,name\n"), 9), FARO_E_CORRUPT, "not in lz4");
    assert_fails(decode(CODEC_BZIP2, output_of("echo a | bzip2; echo b"), 9), FARO_E_CORRUPT,
                 "follow its end");
    assert_fails(decode(CODEC_LZ4_FRAME, output_of("echo a | lz4; echo id,name"), 9),
                 FARO_E_CORRUPT, "follow its end");
    assert_fails(decode(CODEC_GZIP, output_of("echo a | gzip; echo b"), 9), FARO_E_CORRUPT,
                 "follow its end");
    assert_fails(decode(CODEC_ZSTD, output_of("echo a | zstd; echo more"), 9), FARO_E_CORRUPT,
                 "follow its end");
}

Test(codecs, a_window_is_limited_and_charged)
{
    assert_fails(decode(CODEC_ZSTD, output_of("echo a | zstd --long=24"), 99), FARO_E_LIMIT,
                 "use `memory_bytes` 96M");
    struct bytes stream = output_of("echo a | zstd --long=23");
    assert_ok(decode(CODEC_ZSTD, stream, 99));
    budget.plan_bytes = budget.limit_bytes = 4 * MIB;
    cr_assert_eq(decode(CODEC_ZSTD, stream, 99), FARO_E_MEMORY);
}
