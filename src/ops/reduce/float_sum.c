#include "ops/reduce/float_sum.h"

#include <math.h>

#include "base/varint.h"
#include "ops/reduce/moments.h"

#define FRACTION_BITS 52
#define EXPONENT_MASK 0x7ff
/* The first bit of the bin at place 0 is that of the least double. */
#define LEAST_EXPONENT (-1074)

/* The first byte of a packed sum. */
enum {
    PACKED_NOTHING,
    PACKED_TERM, /* a double follows */
    PACKED_BINS, /* terms, `lowest`, `nonfinite`, a mask of the nonzero bins, and those bins */
};

double float_of_scalar(struct bytes value)
{
    double wide;
    float narrow;
    if (value.size == sizeof wide) {
        memcpy(&wide, &(uint64_t){load_le64(value.data)}, sizeof wide);
        return wide;
    }
    if (value.size == sizeof narrow) {
        memcpy(&narrow, &(uint32_t){load_le32(value.data)}, sizeof narrow);
        return narrow;
    }
    int bits = load_le16(value.data), exponent = bits >> 10 & 31, fraction = bits & 1023;
    double half = ldexp(exponent ? fraction + 1024 : fraction, MAX(exponent, 1) - 25);
    if (exponent == 31)
        half = fraction ? NAN : INFINITY;
    return bits >> 15 ? -half : half;
}

static void drop_bins(signed_wide_t *bins, size_t count, size_t dropped)
{
    for (size_t i = 0; i < count; i++)
        bins[i] = i + dropped < count ? bins[i + dropped] : 0;
}

static ALWAYS_INLINE void raise_lowest(struct float_sum *sum, int lowest, bool squares)
{
    if (lowest <= sum->lowest)
        return;
    size_t steps = lowest - sum->lowest;
    drop_bins(sum->bins, FLOAT_BINS, steps);
    if (squares)
        drop_bins(sum->bins + FLOAT_BINS, 2 * FLOAT_BINS, 2 * steps);
    sum->lowest = lowest;
}

static ALWAYS_INLINE void add_to_sum(struct float_sum *sum, int place, signed_wide_t amount)
{
    if ((unsigned)(place - sum->lowest) < FLOAT_BINS)
        sum->bins[place - sum->lowest] += amount;
}

static ALWAYS_INLINE void add_to_squares(struct float_sum *sum, int place, signed_wide_t amount)
{
    if ((unsigned)(place - 2 * sum->lowest) < 2 * FLOAT_BINS)
        sum->bins[FLOAT_BINS + place - 2 * sum->lowest] += amount;
}

static void add_term(struct float_sum *sum, uint64_t bits, bool squares)
{
    uint64_t fraction = bits & ((UINT64_C(1) << FRACTION_BITS) - 1);
    int exponent = bits >> FRACTION_BITS & EXPONENT_MASK;
    bool negative = bits >> 63;
    sum->terms++;
    if (UNLIKELY(exponent == EXPONENT_MASK)) {
        sum->nonfinite |= fraction ? NOT_A_NUMBER : negative ? MINUS_INFINITY : PLUS_INFINITY;
        return;
    }
    int first_bit = MAX(exponent, 1) - 1, place = first_bit / 64;
    wide_t shifted = (wide_t)(fraction | (uint64_t)(exponent > 0) << FRACTION_BITS)
                     << first_bit % 64;
    uint64_t words[2] = {shifted, shifted >> 64}, square[4];
    raise_lowest(sum, place + (words[1] != 0) - (FLOAT_BINS - 1), squares);
    for (int i = 0; i < 2; i++)
        add_to_sum(sum, place + i, negative ? -(signed_wide_t)words[i] : words[i]);
    if (!squares)
        return;
    words_square(square, words, 2);
    for (int i = 0; i < 4; i++)
        add_to_squares(sum, 2 * place + i, square[i]);
}

uint8_t *float_sum_pack_term(uint8_t *out, const double *term)
{
    *out++ = term ? PACKED_TERM : PACKED_NOTHING;
    return term ? mempcpy(out, term, sizeof *term) : out;
}

uint8_t *float_sum_pack(uint8_t *out, const struct float_sum *sum, bool squares)
{
    *out++ = PACKED_BINS;
    out = varint_put(out, sum->terms);
    *out++ = sum->lowest;
    *out++ = sum->nonfinite;
    uint8_t *end = out + sizeof(uint16_t);
    unsigned mask = 0;
    for (int i = 0; i < (squares ? FLOAT_BINS_WITH_SQUARES : FLOAT_BINS); i++) {
        if (sum->bins[i]) {
            mask |= 1U << i;
            end = mempcpy(end, &sum->bins[i], sizeof(wide_t));
        }
    }
    store_le16(out, mask);
    return end;
}

static void merge_bins(struct float_sum *sum, const uint8_t **in, bool squares)
{
    sum->terms += varint_take(in);
    int lowest = *(*in)++;
    sum->nonfinite |= *(*in)++;
    unsigned mask = load_le16(*in);
    raise_lowest(sum, lowest, squares);
    for (*in += sizeof(uint16_t); mask; mask &= mask - 1, *in += sizeof(wide_t)) {
        int bin = __builtin_ctz(mask);
        signed_wide_t amount;
        memcpy(&amount, *in, sizeof amount);
        if (bin < FLOAT_BINS)
            add_to_sum(sum, lowest + bin, amount);
        else
            add_to_squares(sum, 2 * lowest + bin - FLOAT_BINS, amount);
    }
}

void float_sum_merge_packed(struct float_sum *sum, const uint8_t **in, bool squares)
{
    uint8_t form = *(*in)++;
    uint64_t bits;
    if (form == PACKED_TERM) {
        memcpy(&bits, *in, sizeof bits);
        *in += sizeof bits;
        add_term(sum, bits, squares);
    } else if (form == PACKED_BINS) {
        merge_bins(sum, in, squares);
    }
}

/* Makes one integer of the bins. There are more words than bins. */
static void carry(const signed_wide_t *bins, size_t bin_count, uint64_t *words, size_t word_count)
{
    signed_wide_t carried = 0;
    for (size_t i = 0; i < word_count; i++, carried >>= 64) {
        carried += i < bin_count ? bins[i] : 0;
        words[i] = carried;
    }
}

static long double in_units(const struct float_sum *sum, long double number)
{
    return ldexpl(number, 64 * sum->lowest + LEAST_EXPONENT);
}

double float_sum_divide(const struct float_sum *sum, uint64_t divisor)
{
    static const double nonfinites[] = {
        [PLUS_INFINITY] = INFINITY, [MINUS_INFINITY] = -INFINITY, [NOT_A_NUMBER] = NAN};
    uint64_t words[FLOAT_BINS + 1];
    if (sum->nonfinite)
        return nonfinites[sum->nonfinite];
    carry(sum->bins, FLOAT_BINS, words, COUNT_OF(words));
    double sign = words_make_absolute(words, COUNT_OF(words)) ? -1 : 1;
    return sign * (double)in_units(sum, words_value(words, COUNT_OF(words)) / divisor);
}

double float_sum_deviation(const struct float_sum *sum)
{
    struct moments moments = {.sum.terms = sum->terms};
    if (sum->nonfinite)
        return NAN;
    carry(sum->bins, FLOAT_BINS, moments.sum.words, SUM_WORDS);
    carry(sum->bins + FLOAT_BINS, 2 * FLOAT_BINS, moments.squares, SQUARES_WORDS);
    return (double)in_units(sum, moments_deviation(&moments));
}
