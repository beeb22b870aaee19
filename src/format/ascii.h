/* The C locale's classes of bytes, whatever locale the program has set. */
#ifndef FORMAT_ASCII_H
#define FORMAT_ASCII_H

#include "base/bytes.h"

static inline bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool is_letter(uint8_t byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

/* A newline counts, as in GNU sort, for the records that can hold one. */
static inline bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n';
}

static inline uint8_t to_upper(uint8_t byte)
{
    return byte >= 'a' && byte <= 'z' ? byte - ('a' - 'A') : byte;
}

static inline struct bytes without_leading_blanks(struct bytes text)
{
    while (text.size && is_blank(*text.data))
        text = (struct bytes){text.data + 1, text.size - 1};
    return text;
}

static inline struct bytes without_outer_blanks(struct bytes text)
{
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    return without_leading_blanks(text);
}

/* Equal but for letter case and outer blanks. */
static inline bool loosely_equal(struct bytes a, struct bytes b)
{
    a = without_outer_blanks(a);
    b = without_outer_blanks(b);
    for (size_t at = 0; at < a.size && a.size == b.size; at++)
        if (to_upper(a.data[at]) != to_upper(b.data[at]))
            return false;
    return a.size == b.size;
}

static inline struct bytes without_leading_zeroes(struct bytes digits)
{
    while (digits.size && *digits.data == '0')
        digits = (struct bytes){digits.data + 1, digits.size - 1};
    return digits;
}

/* The digits that start at *at, which moves past them. */
static inline struct bytes take_digits(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *start = *at, *stop = start;
    while (stop < end && is_digit(*stop))
        stop++;
    *at = stop;
    return (struct bytes){start, stop - start};
}

/* UINT64_MAX for more than 19 digits after any zeroes. */
static inline uint64_t value_of_digits(struct bytes digits)
{
    digits = without_leading_zeroes(digits);
    if (digits.size > 19)
        return UINT64_MAX;
    uint64_t value = 0;
    for (size_t i = 0; i < digits.size; i++)
        value = value * 10 + (digits.data[i] - '0');
    return value;
}

#endif
