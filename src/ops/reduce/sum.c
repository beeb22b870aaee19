/* Exact sums, and the means that come of them. */
#include "ops/reduce/sum.h"

#include "base/varint.h"

/* The largest power of ten in a word. */
#define STEP 10000000000000000000u

/* A mean has this many significant digits, and at least this many more decimals than its sum. */
#define MEAN_DIGITS 16
#define MEAN_EXTRA_DECIMALS 6

/* With an enum nonfinite in its low bits, this stands in place of the decimals. */
#define NONFINITE 60

/* The first byte of a packed sum is its decimals, with these flags. */
enum {
    PACKED_ONE_TERM = 0x40, /* otherwise the count of terms follows */
    PACKED_WIDE = 0x80,     /* every word follows, not just a zigzag form of the lowest */
};

static ALWAYS_INLINE void add_words(uint64_t *words, const uint64_t *other)
{
    wide_t carry = 0;
#pragma GCC unroll 5
    for (int i = 0; i < SUM_WORDS; i++) {
        carry += (wide_t)words[i] + other[i];
        words[i] = carry;
        carry >>= 64;
    }
}

static void negate(uint64_t *words)
{
    for (int i = 0; i < SUM_WORDS; i++)
        words[i] = ~words[i];
    add_words(words, (const uint64_t[SUM_WORDS]){1});
}

/* Multiplies by 10^places, which two's complement allows for either sign. */
static void shift_left(uint64_t *words, unsigned places)
{
    while (places) {
        uint64_t factor = 1;
        for (; places && factor < STEP; places--)
            factor *= 10;
        wide_t carry = 0;
        for (int i = 0; i < SUM_WORDS; i++) {
            carry += (wide_t)words[i] * factor;
            words[i] = carry;
            carry >>= 64;
        }
    }
}

bool sum_of(const struct number *term, struct sum *sum)
{
    wide_t digits = term->digits;
    int exponent = term->exponent;

    if (exponent > 0 && number_magnitude(term) > SUM_DIGITS) {
        *sum = (struct sum){.terms = 1, .decimals = NONFINITE | number_nonfinite(term)};
        return number_nonfinite(term);
    }
    for (; exponent < -SUM_DIGITS; exponent++, digits /= 10)
        if (digits % 10)
            return false;
    if (term->negative)
        digits = -digits;
    uint64_t sign = -(uint64_t)term->negative;
    *sum = (struct sum){{digits, digits >> 64, sign, sign, sign}, 1, MAX(-exponent, 0)};
    if (exponent > 0)
        shift_left(sum->words, exponent);
    return true;
}

static bool is_negative(const struct sum *sum)
{
    return sum->words[SUM_WORDS - 1] >> 63;
}

/* The digits of the absolute value, none for 0, written so that they stop at `end`. */
static struct bytes digits_of(const struct sum *sum, uint8_t *end)
{
    struct sum rest = *sum;
    uint8_t *first = end;
    if (is_negative(sum))
        negate(rest.words);
    for (int highest = SUM_WORDS - 1; highest > 0;) {
        if (!rest.words[highest]) {
            highest--;
            continue;
        }
        uint64_t remainder = 0;
        for (int i = highest; i >= 0; i--) {
            wide_t dividend = (wide_t)remainder << 64 | rest.words[i];
            rest.words[i] = dividend / STEP;
            remainder = dividend % STEP;
        }
        for (int i = 0; i < WORD_DIGITS; i++, remainder /= 10)
            *--first = '0' + remainder % 10;
    }
    for (uint64_t word = rest.words[0]; word; word /= 10)
        *--first = '0' + word % 10;
    return (struct bytes){first, end - first};
}

uint8_t *sum_print(uint8_t *out, const struct sum *sum)
{
    uint8_t text[SUM_TEXT_BYTES];
    if (sum->decimals > NONFINITE)
        return nonfinite_print(sum->decimals - NONFINITE, out);
    return number_print_digits(out, is_negative(sum), digits_of(sum, text + sizeof text),
                               sum->decimals);
}

/* Adds 1 to the digits from `first` to `end`. Returns their new start. */
static uint8_t *increment(uint8_t *first, uint8_t *end)
{
    while (end > first && end[-1] == '9')
        *--end = '0';
    if (end == first)
        *--first = '1';
    else
        end[-1]++;
    return first;
}

/* Long division, rounding half away from zero. */
uint8_t *sum_print_mean(uint8_t *out, const struct sum *sum)
{
    uint8_t text[SUM_TEXT_BYTES], quotient[SUM_TEXT_BYTES], *first = quotient + 1, *end = first;
    struct bytes dividend = digits_of(sum, text + sizeof text);
    uint64_t divisor = sum->terms, remainder = 0;
    size_t extra = 0;

    if (sum->decimals > NONFINITE)
        return sum_print(out, sum);
    if (!dividend.size)
        return number_print_integer(out, 0);
    for (size_t i = 0; i < dividend.size ||
                       (remainder && (extra < MEAN_EXTRA_DECIMALS || end - first < MEAN_DIGITS));
         i++) {
        remainder = remainder * 10 + (i < dividend.size ? dividend.data[i] - '0' : 0);
        extra += i >= dividend.size;
        *end = '0' + remainder / divisor;
        remainder %= divisor;
        end += end > first || *end != '0';
    }
    if (remainder * 2 >= divisor)
        first = increment(first, end);
    size_t decimals = sum->decimals + extra;
    for (; decimals && end > first && end[-1] == '0'; end--)
        decimals--;
    return number_print_digits(out, is_negative(sum), (struct bytes){first, end - first}, decimals);
}

uint8_t *sum_pack(uint8_t *out, const struct sum *sum)
{
    uint64_t sign = -(sum->words[0] >> 63);
    bool wide = false;
    for (int i = 1; i < SUM_WORDS; i++)
        wide |= sum->words[i] != sign;
    *out++ = sum->decimals | (sum->terms == 1 ? PACKED_ONE_TERM : 0) | (wide ? PACKED_WIDE : 0);
    if (sum->terms != 1)
        out = varint_put(out, sum->terms);
    if (wide)
        return mempcpy(out, sum->words, sizeof sum->words);
    return varint_put(out, sum->words[0] << 1 ^ sign);
}

void sum_merge_packed(struct sum *sum, const uint8_t **in)
{
    uint8_t flags = *(*in)++;
    uint64_t terms = flags & PACKED_ONE_TERM ? 1 : varint_take(in), words[SUM_WORDS];
    if (flags & PACKED_WIDE) {
        memcpy(words, *in, sizeof words);
        *in += sizeof words;
    } else {
        uint64_t zigzag = varint_take(in), sign = -(zigzag & 1);
        words[0] = zigzag >> 1 ^ sign;
        for (int i = 1; i < SUM_WORDS; i++)
            words[i] = sign;
    }

    unsigned decimals = flags & (PACKED_ONE_TERM - 1), own = sum->decimals;
    if (own != decimals && MAX(own, decimals) > NONFINITE) {
        sum->decimals = MAX(own, NONFINITE) | MAX(decimals, NONFINITE);
    } else if (sum->decimals < decimals) {
        shift_left(sum->words, decimals - sum->decimals);
        sum->decimals = decimals;
    } else if (sum->decimals > decimals) {
        shift_left(words, sum->decimals - decimals);
    }
    add_words(sum->words, words);
    sum->terms += terms;
}
