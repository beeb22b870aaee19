/* Decimal numbers of a fixed size, compared and printed exactly. */
#ifndef OPS_REDUCE_NUMBER_H
#define OPS_REDUCE_NUMBER_H

#include "format/cell.h"
#include "key/collate.h"
#include "ops/reduce/words.h"

#define NUMBER_DIGITS 38 /* significant ones: as many as 128 bits always hold */
#define NUMBER_DIGITS_LIMIT ((wide_t)10000000000000000000u * 10000000000000000000u)
#define NUMBER_EXPONENT_MAX 9999
#define NUMBER_TEXT_BYTES 96
#define NUMBER_PACKED_BYTES 24

/* digits * 10^exponent, with the trailing zeroes that it was written with. All zeroes is absent. */
struct number {
    wide_t digits;
    int32_t exponent;
    bool negative; /* never for 0 */
    bool present;
};

/* A shortcut for the likes of 12 and -0.50, of up to 8 bytes after the sign. False for the rest. */
static ALWAYS_INLINE bool number_of_short_text(struct bytes text, struct number *number)
{
    bool negative = text.size && *text.data == '-';
    size_t size = text.size - negative;
    if (size - 1 >= 8)
        return false;
    uint64_t word = load_le64(text.data + negative), others = word ^ EACH_BYTE('.');
    uint64_t points = (others - EACH_BYTE(1)) & ~others & EACH_BYTE(0x80);
    uint64_t before = ((points & -points) >> 7) - 1; /* the bytes before the first point */
    size_t whole = MIN(points ? (size_t)__builtin_ctzll(points) / 8 : 8, size);
    size_t count = size - (whole < size);
    uint8_t joined[8];
    store_le64(joined, (word & before) | (word >> 8 & ~before));
    uint64_t bad = 0, digits = read_digits8(joined, count, &bad);
    number->digits = digits;
    number->exponent = (int)whole - (int)count;
    number->negative = negative && digits;
    number->present = true;
    return count && !(bad & EACH_BYTE(0x80));
}

/* False if it has too many significant digits, or too large an exponent. */
bool number_of_decimal(const struct decimal *decimal, struct number *number);
/* For an integer or a decimal of a typed row. False likewise. */
bool number_of_scalar(struct scalar_type type, struct bytes value, struct number *number);
/* These have exponents beyond any other number's, so they compare as keys do: NaN is greatest. */
struct number number_of_nonfinite(enum nonfinite which);
enum nonfinite number_nonfinite(const struct number *number);
/* By value. */
int number_compare(const struct number *a, const struct number *b);
/* The digits before the point; for a number below 1, minus the zeroes that follow the point. */
int number_magnitude(const struct number *number);

/* Drops the zeroes at the end of its decimals. Its digits fit in a word. */
void number_trim(struct number *number);

/* Each writes at `out` and returns the end. What they print is a JSON number. */
uint8_t *number_print(uint8_t *out, const struct number *number);
uint8_t *number_print_integer(uint8_t *out, uint64_t value);
/* Prints `digits`, which have no leading zeroes, with the last `decimals` after the point. */
uint8_t *number_print_digits(uint8_t *out, bool negative, struct bytes digits, size_t decimals);

/* A short form, for spills. number_unpack() moves *in past it. */
uint8_t *number_pack(uint8_t *out, const struct number *number);
struct number number_unpack(const uint8_t **in);

#endif
