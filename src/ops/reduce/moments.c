#include "ops/reduce/moments.h"

#include <math.h>

#define DEVIATION_DIGITS 16

static void scale_squares(uint64_t *squares, unsigned from_decimals, const struct sum *to)
{
    if (from_decimals != to->decimals && sum_is_finite(to))
        words_scale(squares, SQUARES_WORDS, 2 * (to->decimals - from_decimals));
}

static void square(uint64_t *squares, struct sum sum)
{
    words_make_absolute(sum.words, SUM_WORDS);
    words_square(squares, sum.words, SUM_WORDS);
}

uint8_t *moments_pack(uint8_t *out, const struct moments *moments)
{
    out = sum_pack(out, &moments->sum);
    if (moments->sum.terms <= 1)
        return out;
    *out = words_length(moments->squares, SQUARES_WORDS);
    return mempcpy(out + 1, moments->squares, *out * sizeof(uint64_t));
}

void moments_merge_packed(struct moments *moments, const uint8_t **in)
{
    struct moments other = {0};
    sum_unpack(&other.sum, in);
    if (other.sum.terms <= 1) {
        square(other.squares, other.sum);
    } else {
        size_t bytes = **in * sizeof(uint64_t);
        memcpy(other.squares, *in + 1, bytes);
        *in += 1 + bytes;
    }
    unsigned decimals = moments->sum.decimals;
    sum_add(&moments->sum, other.sum);
    scale_squares(moments->squares, decimals, &moments->sum);
    scale_squares(other.squares, other.sum.decimals, &moments->sum);
    words_add(moments->squares, other.squares, SQUARES_WORDS);
}

/* Sets `spread` to n (n - 1) times the variance, in the squares' unit. Returns the variance. */
static long double find_spread(const struct moments *moments, uint64_t *spread)
{
    uint64_t terms = moments->sum.terms, squared_sum[SQUARES_WORDS];
    square(squared_sum, moments->sum);
    words_negate(squared_sum, SQUARES_WORDS);
    memcpy(spread, moments->squares, sizeof moments->squares);
    words_multiply(spread, SQUARES_WORDS, terms);
    words_add(spread, squared_sum, SQUARES_WORDS);
    return words_value(spread, SQUARES_WORDS) / terms / (terms - 1);
}

long double moments_deviation(const struct moments *moments)
{
    uint64_t spread[SQUARES_WORDS];
    long double deviation = sqrtl(find_spread(moments, spread));
    for (unsigned places = moments->sum.decimals; places; places -= MIN(places, WORD_DIGITS))
        deviation /= word_powers_of_ten[MIN(places, WORD_DIGITS)];
    return deviation;
}

/* Rounded down. */
static uint64_t square_root(wide_t number)
{
    uint64_t root = (uint64_t)sqrtl((long double)number);
    while ((wide_t)root * root > number)
        root--;
    while ((wide_t)(root + 1) * (root + 1) <= number)
        root++;
    return root;
}

/* Every step but the last rounds down to an integer, which changes none of the digits it keeps. */
uint8_t *moments_print_deviation(uint8_t *out, const struct moments *moments)
{
    uint64_t spread[SQUARES_WORDS], terms = moments->sum.terms;
    if (!sum_is_finite(&moments->sum))
        return nonfinite_print(NOT_A_NUMBER, out);
    double variance = (double)find_spread(moments, spread);
    if (!words_length(spread, SQUARES_WORDS))
        return number_print_integer(out, 0);

    /* The root gets a digit or two to spare, so the logarithm need not be exact. */
    int places = DEVIATION_DIGITS + 1 - (int)floor(log10(variance) / 2);
    words_scale(spread, SQUARES_WORDS, 2 * MAX(places, 0));
    for (int i = places; i < 0; i++)
        words_divide(spread, SQUARES_WORDS, 100);
    words_divide(spread, SQUARES_WORDS, terms);
    words_divide(spread, SQUARES_WORDS, terms - 1);
    uint64_t root = square_root((wide_t)spread[1] << 64 | spread[0]);
    for (; root >= word_powers_of_ten[DEVIATION_DIGITS + 1]; places--)
        root /= 10;
    struct number deviation = {(root + 5) / 10, 1 - places - (int)moments->sum.decimals,
                               .present = true};
    number_trim(&deviation);
    uint8_t text[WORD_DIGITS + 1];
    struct bytes digits = {text, number_print_integer(text, deviation.digits) - text};
    size_t zeroes = MAX(deviation.exponent, 0);
    out = number_print_digits(out, false, digits, MAX(-deviation.exponent, 0));
    return (uint8_t *)memset(out, '0', zeroes) + zeroes;
}
