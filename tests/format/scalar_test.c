/* Scalars' text and keys, against the C library and against the keys of that text. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "format/scalar.h"
#include "support/support.h"

#define TRIALS 20000

struct sample {
    uint8_t bytes[SCALAR_DECIMAL_BYTES_MAX + SLACK_BYTES];
    char text[SCALAR_TEXT_BYTES + SLACK_BYTES];
};

static const char *print(struct sample *sample, struct scalar_type type, const void *value,
                         size_t size)
{
    memcpy(sample->bytes, value, size);
    *scalar_print(type, (struct bytes){sample->bytes, size}, (uint8_t *)sample->text) = 0;
    return sample->text;
}

/* A number has one key, whether it comes as a scalar or as text. */
static void check_key(const struct sample *sample, struct scalar_type type, size_t size)
{
    uint8_t own[2 * SCALAR_TEXT_BYTES], of_text[2 * SCALAR_TEXT_BYTES];
    struct decimal number;
    cr_assert(decimal_parse(bytes_of_string(sample->text), &number) == DECIMAL_NUMBER, "%s",
              sample->text);
    struct bytes a = {own, scalar_encode(type, (struct bytes){sample->bytes, size}, own) - own};
    struct bytes b = {of_text, decimal_encode(&number, of_text) - of_text};
    cr_assert(bytes_equal(a, b), "%s", sample->text);
}

static uint64_t random_magnitude(uint64_t *seed)
{
    return random_next(seed) >> random_below(seed, 64);
}

Test(format_scalar, integers)
{
    struct sample sample = {0};
    char expected[32];
    for (uint64_t seed = 1, i = 0; i < TRIALS; i++) {
        uint64_t bits = i % 2 ? random_magnitude(&seed) : ~random_magnitude(&seed);
        struct scalar_type is_signed = {SCALAR_INT, 0}, is_unsigned = {SCALAR_UINT, 0};
        sprintf(expected, "%" PRId64, (int64_t)bits);
        cr_assert_str_eq(print(&sample, is_signed, &bits, 8), expected);
        check_key(&sample, is_signed, 8);
        sprintf(expected, "%" PRId32, (int32_t)bits);
        cr_assert_str_eq(print(&sample, is_signed, &bits, 4), expected);
        check_key(&sample, is_signed, 4);
        sprintf(expected, "%" PRIu64, bits);
        cr_assert_str_eq(print(&sample, is_unsigned, &bits, 8), expected);
        check_key(&sample, is_unsigned, 8);
    }
}

Test(format_scalar, decimals_of_every_width)
{
    struct sample little = {0}, big = {0};
    cr_assert_str_eq(print(&little, (struct scalar_type){SCALAR_DECIMAL, 3}, &(int32_t){-50}, 4),
                     "-0.050");
    uint8_t most[32] = {0x80};
    cr_assert_str_eq(
        print(&big, (struct scalar_type){SCALAR_DECIMAL_BE, 2}, most, sizeof most),
        "-578960446186580977117854925043439539266349923328202820197287920039565648199.68");
    for (uint64_t seed = 1, i = 0; i < TRIALS; i++) {
        int64_t number = (int64_t)(i % 2 ? random_magnitude(&seed) : ~random_magnitude(&seed));
        struct scalar_type type = {SCALAR_DECIMAL, (int8_t)random_below(&seed, 39)};
        print(&little, type, &number, 8);
        check_key(&little, type, 8);
        long double exact = number / powl(10, type.scale);
        cr_assert(fabsl(strtold(little.text, NULL) - exact) <= fabsl(exact) * 1e-17L);

        uint8_t wide[SCALAR_DECIMAL_BYTES_MAX];
        size_t size = 8 + random_below(&seed, sizeof wide - 7);
        memset(wide, number < 0 ? 0xff : 0, size);
        store_be64(wide + size - 8, number);
        type.kind = SCALAR_DECIMAL_BE;
        cr_assert_str_eq(print(&big, type, wide, size), little.text);
        check_key(&big, type, size);
    }
}

static int significant_digits(const char *text)
{
    int first = 0, last = 0, at = 0;
    for (; *text && *text != 'e'; text++) {
        at += *text >= '0';
        first = first ?: *text > '0' ? at : 0;
        last = *text > '0' ? at : last;
    }
    return last - first + 1;
}

Test(format_scalar, floats_are_short_and_read_back)
{
    const struct scalar_type type = {SCALAR_FLOAT, 0};
    struct sample sample = {0};
    char shorter[64];
    for (uint64_t seed = 1, i = 0; i < TRIALS; i++) {
        uint64_t bits = random_next(&seed) & (i % 7 ? UINT64_MAX : UINT64_MAX << 52);
        double wide;
        float narrow;
        memcpy(&wide, &bits, sizeof wide);
        memcpy(&narrow, &bits, sizeof narrow);
        if (i % 3 == 0)
            narrow = (float)(wide = (double)random_magnitude(&seed) / pow(10, (double)(i % 25)));
        if (!isfinite(wide) || !isfinite(narrow))
            continue;
        cr_assert(strtod(print(&sample, type, &wide, 8), NULL) == wide, "%s", sample.text);
        check_key(&sample, type, 8);
        int digits = significant_digits(sample.text);
        sprintf(shorter, "%.*e", MAX(digits - 2, 0), wide);
        cr_assert(digits == 1 || strtod(shorter, NULL) != wide, "%s", sample.text);

        cr_assert(strtof(print(&sample, type, &narrow, 4), NULL) == narrow, "%s", sample.text);
        check_key(&sample, type, 4);
        cr_assert(significant_digits(sample.text) <= 9);
    }
    cr_assert_str_eq(print(&sample, type, &(uint16_t){0x2e66}, 2), "0.1");
    cr_assert_str_eq(print(&sample, type, &(double){-INFINITY}, 8), "-Infinity");
    cr_assert_str_eq(print(&sample, type, &(float){NAN}, 4), "NaN");
}

Test(format_scalar, times_agree_with_gmtime)
{
    struct sample sample = {0};
    char expected[64];
    for (uint64_t seed = 1, i = 0; i < TRIALS; i++) {
        time_t seconds = (time_t)random_below(&seed, 280000000000) - 30000000000;
        int64_t milliseconds = seconds * 1000 + 250;
        int32_t days = (int32_t)floor((double)seconds / 86400);
        struct tm parts;
        strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%S.25Z", gmtime_r(&seconds, &parts));
        cr_assert_str_eq(print(&sample, (struct scalar_type){SCALAR_INSTANT, 3}, &milliseconds, 8),
                         expected);
        expected[strlen("2000-01-01")] = 0;
        cr_assert_str_eq(print(&sample, (struct scalar_type){SCALAR_DATE, 0}, &days, 4), expected);
    }
}
