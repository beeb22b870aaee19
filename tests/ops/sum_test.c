/* Numbers and sums, against known answers and against addition done a digit at a time. */
#include "ops/reduce/sum.h"

#include <stdio.h>

#include "support/support.h"

#define NINES "99999999999999999999999999999999999999"

static bool read_number(const char *text, struct number *number)
{
    uint8_t padded[128 + SLACK_BYTES] = {0};
    struct bytes bytes = {memcpy(padded, text, strlen(text) + 1), strlen(text)};
    struct decimal decimal;
    return decimal_parse(bytes, &decimal) == DECIMAL_NUMBER && number_of_decimal(&decimal, number);
}

/* By way of the packed form, as in a spill. */
static struct number number_of(const char *text)
{
    struct number number;
    uint8_t packed[NUMBER_PACKED_BYTES];
    const uint8_t *in = packed;
    cr_assert(read_number(text, &number), "%s", text);
    const uint8_t *end = number_pack(packed, &number);
    number = number_unpack(&in);
    cr_assert(in == end);
    return number;
}

static void merge(struct sum *sum, const struct sum *other)
{
    uint8_t packed[SUM_PACKED_BYTES];
    const uint8_t *in = packed, *end = sum_pack(packed, other);
    sum_merge_packed(sum, &in);
    cr_assert(in == end);
}

static void add(struct sum *sum, const char *text)
{
    struct number number = number_of(text);
    struct sum term;
    cr_assert(sum_of(&number, &term), "%s", text);
    merge(sum, &term);
}

static const char *printed(uint8_t *(*print)(uint8_t *, const struct sum *), const struct sum *sum)
{
    static uint8_t text[SUM_TEXT_BYTES];
    *print(text, sum) = 0;
    return (char *)text;
}

Test(number, prints_its_own_decimals_as_json)
{
    static const char *const cases[][2] = {
        {"0", "0"},
        {"-0.00", "0.00"},
        {"+007", "7"},
        {".5", "0.5"},
        {"5.", "5"},
        {"-1.50", "-1.50"},
        {"1.5E3", "1500"},
        {"12e-4", "0.0012"},
        {"0e999999", "0"},
        {"1e-300", "1e-300"},
        {NINES, NINES},
        {"-125e40", "-1.25e+42"},
        {"1"
         "0000000000000000000000000000000000000000",
         "1.0000000000000000000000000000000000000e+40"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t text[NUMBER_TEXT_BYTES];
        struct number number = number_of(cases[i][0]);
        *number_print(text, &number) = 0;
        cr_assert_str_eq((char *)text, cases[i][1]);
    }
}

Test(number, compares_by_value)
{
    static const char *const rising[] = {"-1e300", ("-" NINES), "-10",        "-9.99", "-1e-300",
                                         "0",      "1e-300",    ("0." NINES), "1",     "1.000001",
                                         "9",      "1e1",       NINES,        "1e38"};
    for (size_t i = 0; i < COUNT_OF(rising); i++)
        for (size_t j = 0; j < COUNT_OF(rising); j++) {
            struct number a = number_of(rising[i]), b = number_of(rising[j]);
            int sign = number_compare(&a, &b);
            cr_assert((sign < 0) == (i < j) && (sign > 0) == (i > j), "%s, %s", rising[i],
                      rising[j]);
        }
    struct number a = number_of("1.50"), b = number_of("15e-1");
    cr_assert(number_compare(&a, &b) == 0);
}

Test(sum, refuses_what_it_would_have_to_round)
{
    struct number number;
    struct sum sum;
    cr_assert_not(read_number(NINES "9", &number));
    cr_assert_not(read_number("1e10000", &number));
    cr_assert(read_number("1e38", &number) && !sum_of(&number, &sum));
    cr_assert(read_number("1e-39", &number) && !sum_of(&number, &sum));
    cr_assert(read_number("10e-39", &number) && sum_of(&number, &sum));
}

Test(sum, knows_its_digits)
{
    static const struct {
        const char *terms[4], *sum, *mean;
    } cases[] = {
        {{"0.1", "0.2"}, "0.3", "0.15"},
        {{"1.50", "1.5"}, "3.00", "1.5"},
        {{"-1.5", "1.5"}, "0.0", "0"},
        {{"1e2", "100"}, "200", "100"},
        {{"1", "0", "0"}, "1", "0.3333333333333333"},
        {{"-2", "0", "0"}, "-2", "-0.6666666666666667"},
        {{"0.001", "0", "0"}, "0.001", "0.0003333333333333333"},
        {{"1e20", "0", "0"}, "100000000000000000000", "33333333333333333333.333333"},
        {{"9223372036854775807", "1"}, "9223372036854775808", "4611686018427387904"},
        {{"1e37", "1e-38", "-1e37"},
         "0.00000000000000000000000000000000000001",
         "0.000000000000000000000000000000000000003333333333333333"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sum sum = {0};
        for (const char *const *term = cases[i].terms; *term; term++)
            add(&sum, *term);
        cr_assert_str_eq(printed(sum_print, &sum), cases[i].sum);
        cr_assert_str_eq(printed(sum_print_mean, &sum), cases[i].mean);
    }
}

Test(sum, rounds_a_mean_up_through_its_nines)
{
    struct sum sum = {0};
    add(&sum, "99999999999999999");
    sum.terms = 100000000000000000;
    cr_assert_str_eq(printed(sum_print_mean, &sum), "1");
}

Test(sum, holds_as_many_of_the_largest_terms_as_it_can_count)
{
    struct sum sum = {0};
    add(&sum, "-9e37");
    add(&sum, "-1e-38");
    for (int i = 0; i < 56; i++)
        merge(&sum, &sum);
    /* 2^56 is 72057594037927936. */
    cr_assert_str_eq(printed(sum_print, &sum),
                     "-6485183463413514240000000000000000000000000000000000000."
                     "00000000000000000000072057594037927936");
    cr_assert_str_eq(printed(sum_print_mean, &sum), "-45000000000000000000000000000000000000."
                                                    "000000000000000000000000000000000000005");
}

#define PLACES (2 * SUM_DIGITS + 4)

/* `places` holds the sum of each column of digits, from the one for 10^-SUM_DIGITS. */
static void print_places(const int *places, int decimals, char *out)
{
    int digits[PLACES], carry = -1, sign = -1;
    for (int attempt = 0; carry; attempt++) {
        sign = attempt ? -1 : 1;
        carry = 0;
        for (int i = 0; i < PLACES; i++) {
            carry += sign * places[i];
            digits[i] = (carry % 10 + 10) % 10;
            carry = (carry - digits[i]) / 10;
        }
    }
    int top = PLACES - 1;
    while (top > SUM_DIGITS && !digits[top])
        top--;
    if (sign < 0)
        *out++ = '-';
    for (int i = top; i >= SUM_DIGITS - decimals; i--)
        out += sprintf(out, i == SUM_DIGITS - 1 ? ".%d" : "%d", digits[i]);
}

Test(sum, equals_long_addition_however_it_is_grouped)
{
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round;
        struct sum halves[2] = {0};
        int places[PLACES] = {0}, decimals = 0, reach = 1 + random_below(&seed, SUM_DIGITS);
        char text[SUM_TEXT_BYTES];

        for (int terms = 1 + random_below(&seed, 20); terms; terms--) {
            int sign = random_below(&seed, 2) ? 1 : -1, size = 1 + random_below(&seed, reach);
            int exponent = (int)random_below(&seed, 2 * reach - size + 1) - reach;
            char *at = text + sprintf(text, sign < 0 ? "-" : "+");
            for (int i = size - 1; i >= 0; i--) {
                int digit = 1 + random_below(&seed, 9);
                *at++ = '0' + digit;
                places[SUM_DIGITS + exponent + i] += sign * digit;
            }
            sprintf(at, "e%d", exponent);
            decimals = MAX(decimals, -exponent);
            add(&halves[random_below(&seed, 2)], text);
        }
        merge(&halves[0], &halves[1]);
        print_places(places, decimals, text);
        cr_assert_str_eq(printed(sum_print, &halves[0]), text, "seed %d", (int)round);
    }
}
