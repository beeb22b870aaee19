/* Decimal numbers of any length, taken apart but never rounded. */
#ifndef FORMAT_DECIMAL_H
#define FORMAT_DECIMAL_H

#include "base/bytes.h"

/* Stands for whole.fraction times ten to the `exponent`. The digits point into the text. */
struct decimal {
    struct bytes whole;    /* without leading zeroes, so empty below 1 */
    struct bytes fraction; /* as it was written, with any trailing zeroes */
    int64_t exponent;      /* of 15 digits at most */
    bool negative;         /* -0 too */
};

/* The bitwise or of two of these is the kind of their sum: both infinities give NaN. */
enum nonfinite {
    FINITE,
    PLUS_INFINITY,
    MINUS_INFINITY,
    NOT_A_NUMBER,
};

/* As Python's JSON spells them. Returns the end. */
uint8_t *nonfinite_print(enum nonfinite which, uint8_t *out);

enum decimal_result {
    DECIMAL_NUMBER,
    DECIMAL_EMPTY, /* nothing, or only blanks */
    DECIMAL_TEXT,
};

/* `text` must be one number, such as 12, -0.50, +.5, 5. or 1.5E-7, with any blanks around. */
enum decimal_result decimal_parse(struct bytes text, struct decimal *number);

/* As `sort -n` reads: blanks, a minus, digits and a fraction, or else 0. Returns the size read. */
size_t decimal_parse_prefix(struct bytes text, struct decimal *number);

/* No function below writes more than this many bytes beyond the count of digits. */
#define DECIMAL_EXTRA_BYTES 48

/*
 * Writes bytes that compare with memcmp as the numbers do, and of which none is a prefix of
 * another. The first is from 0x75 to 0x8a. Returns the end.
 */
uint8_t *decimal_encode(const struct decimal *number, uint8_t *out);
/* The same for a number from 0 to 10^18 - 1, and perhaps a fraction, which the caller adds. */
static inline uint8_t *decimal_encode_whole(uint64_t whole, bool has_fraction, uint8_t *out)
{
    uint64_t marked = whole * 2 + has_fraction;
    unsigned size = (bit_width(marked) + 7) / 8;
    *out = 0x80 + (marked != 0) + size;
    store_be64(out + 1, marked << (-8 * size & 63));
    return out + 1 + size;
}

/* Writes the one spelling that equal numbers share, such as 1500 or -0.25. Returns the end. */
uint8_t *decimal_spell(const struct decimal *number, uint8_t *out);

#endif
