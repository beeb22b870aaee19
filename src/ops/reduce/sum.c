/* Exact sums, and the means that come of them. */
#include "ops/reduce/sum.h"

#include "base/varint.h"

/* A mean has this many significant digits, and at least this many more decimals than its sum. */
#define MEAN_DIGITS 16
#define MEAN_EXTRA_DECIMALS 6

/* The first byte of a packed sum is its decimals, with these flags. */
enum {
    PACKED_ONE_TERM = 0x40, /* otherwise the count of terms follows */
    PACKED_WIDE = 0x80,     /* every word follows, not just a zigzag form of the lowest */
};

bool sum_takes(const struct number *term)
{
    struct sum unused;
    return (term->exponent <= 0 && term->exponent >= -SUM_DIGITS) || sum_of(term, &unused);
}

bool sum_of(const struct number *term, struct sum *sum)
{
    wide_t digits = term->digits;
    int exponent = term->exponent;

    if (exponent > 0 && number_magnitude(term) > SUM_DIGITS) {
        *sum = (struct sum){.terms = 1, .decimals = SUM_NONFINITE | number_nonfinite(term)};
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
        words_scale(sum->words, SUM_WORDS, exponent);
    return true;
}

static bool is_negative(const struct sum *sum)
{
    return words_are_negative(sum->words, SUM_WORDS);
}

/* The digits of the absolute value, none for 0, written so that they stop at `end`. */
static struct bytes digits_of(const struct sum *sum, uint8_t *end)
{
    struct sum rest = *sum;
    uint8_t *first = end;
    words_make_absolute(rest.words, SUM_WORDS);
    while (words_length(rest.words, SUM_WORDS) > 1) {
        uint64_t remainder = words_divide(rest.words, SUM_WORDS, word_powers_of_ten[WORD_DIGITS]);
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
    if (!sum_is_finite(sum))
        return nonfinite_print(sum->decimals - SUM_NONFINITE, out);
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

    if (!sum_is_finite(sum))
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

double sum_divide(const struct sum *sum, uint64_t divisor)
{
    struct sum absolute = *sum;
    double sign = words_make_absolute(absolute.words, SUM_WORDS) ? -1 : 1;
    long double above = words_value(absolute.words, SUM_WORDS), below = divisor;
    for (unsigned places = sum->decimals; places; places -= MIN(places, WORD_DIGITS))
        below *= word_powers_of_ten[MIN(places, WORD_DIGITS)];
    /* Where doubles hold both, the quotient is rounded only once. */
    bool fit = above < 0x1p53 && below < 0x1p53;
    return sign * (fit ? (double)above / (double)below : (double)(above / below));
}

bool sum_to_integer(const struct sum *sum, unsigned decimals, signed_wide_t *integer)
{
    struct sum scaled = *sum;
    words_scale(scaled.words, SUM_WORDS, decimals - sum->decimals);
    *integer = (wide_t)scaled.words[1] << 64 | scaled.words[0];
    words_make_absolute(scaled.words, SUM_WORDS);
    return words_length(scaled.words, SUM_WORDS) <= 2 &&
           ((wide_t)scaled.words[1] << 64 | scaled.words[0]) < NUMBER_DIGITS_LIMIT;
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

uint8_t *sum_pack_term(uint8_t *out, const struct number *term)
{
    struct sum sum = {0};
    if (LIKELY(term->present && !(term->digits >> 63) && term->exponent <= 0 &&
               term->exponent >= -SUM_DIGITS)) {
        *out = -term->exponent | PACKED_ONE_TERM;
        return varint_put(out + 1, 2 * (uint64_t)term->digits - term->negative);
    }
    if (term->present)
        sum_of(term, &sum);
    return sum_pack(out, &sum);
}

/* Sets `words` and *terms, and returns the decimals. */
static ALWAYS_INLINE unsigned unpack(const uint8_t **in, uint64_t *words, uint64_t *terms)
{
    uint8_t flags = *(*in)++;
    *terms = flags & PACKED_ONE_TERM ? 1 : varint_take(in);
    if (flags & PACKED_WIDE) {
        memcpy(words, *in, SUM_WORDS * sizeof *words);
        *in += SUM_WORDS * sizeof *words;
    } else {
        uint64_t zigzag = varint_take(in), sign = -(zigzag & 1);
        words[0] = zigzag >> 1 ^ sign;
        for (int i = 1; i < SUM_WORDS; i++)
            words[i] = sign;
    }
    return flags & (PACKED_ONE_TERM - 1);
}

void sum_unpack(struct sum *sum, const uint8_t **in)
{
    uint64_t terms;
    sum->decimals = unpack(in, sum->words, &terms);
    sum->terms = terms;
}

/* It may change `words`. */
static ALWAYS_INLINE void add(struct sum *sum, uint64_t *words, uint64_t terms, unsigned decimals)
{
    unsigned own = sum->decimals;
    if (own != decimals && MAX(own, decimals) > SUM_NONFINITE) {
        sum->decimals = MAX(own, SUM_NONFINITE) | MAX(decimals, SUM_NONFINITE);
    } else if (own < decimals) {
        if (sum->terms)
            words_scale(sum->words, SUM_WORDS, decimals - own);
        sum->decimals = decimals;
    } else if (own > decimals) {
        words_scale(words, SUM_WORDS, own - decimals);
    }
    words_add(sum->words, words, SUM_WORDS);
    sum->terms += terms;
}

void sum_add(struct sum *sum, struct sum other)
{
    add(sum, other.words, other.terms, other.decimals);
}

void sum_merge_packed(struct sum *sum, const uint8_t **in)
{
    uint64_t terms, words[SUM_WORDS];
    unsigned decimals = unpack(in, words, &terms);
    add(sum, words, terms, decimals);
}
