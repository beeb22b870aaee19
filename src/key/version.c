/*
 * A version is a series of pairs: a run of other bytes, then a number, which is 0 if absent. In a
 * run, '~' comes before the run's end, the end before letters, and letters before all else. Digits
 * never occur in a run, so their ten codes are free to mark its end and the number's size at once:
 *
 *     0 '~'    1 to 9 a number of 0 to 8 bytes    10 a longer one    11 to 62 letters    63... rest
 *
 * File suffixes (".tar.gz") count only between versions that are equal without them, so they
 * follow, after a mark. The mark too lies between '~' and the letters, as no run follows it.
 */
#include "key/version.h"

#include "format/ascii.h"

enum {
    NAME_EMPTY,
    NAME_DOT,
    NAME_DOT_DOT,
    NAME_HIDDEN,
    NAME_OTHER
};
enum {
    CODE_TILDE,
    CODE_NUMBER,
    CODE_LONG_NUMBER = 10,
    CODE_LETTERS,
    CODE_REST = CODE_LETTERS + 52
};
/* Of "a0.x" and "a.x", the first ends a run where the second goes on with '.'. */
enum {
    SUFFIX_NONE = 1,
    SUFFIX_AFTER_DIGIT,
    SUFFIX_IN_RUN
};

static uint8_t run_code(uint8_t byte)
{
    if (is_letter(byte))
        return CODE_LETTERS + (byte <= 'Z' ? byte - 'A' : byte - 'a' + 26);
    if (byte == '~')
        return CODE_TILDE;
    int coded_elsewhere = 10 * (byte > '9') + 26 * (byte > 'Z') + 26 * (byte > 'z') + (byte > '~');
    return CODE_REST + byte - coded_elsewhere;
}

static uint8_t *encode_number(struct bytes digits, uint8_t *out)
{
    uint64_t value = value_of_digits(digits);
    if (value == UINT64_MAX) {
        digits = without_leading_zeroes(digits);
        *out = CODE_LONG_NUMBER;
        store_be32(out + 1, digits.size);
        return mempcpy(out + 5, digits.data, digits.size);
    }
    unsigned size = (bit_width(value) + 7) / 8;
    *out++ = CODE_NUMBER + size;
    while (size--)
        *out++ = value >> 8 * size;
    return out;
}

static uint8_t *encode_pairs(const uint8_t *at, const uint8_t *end, uint8_t *out)
{
    do {
        while (at < end && !is_digit(*at))
            *out++ = run_code(*at++);
        out = encode_number(take_digits(&at, end), out);
    } while (at < end);
    return out;
}

/* Where the longest match of (\.[A-Za-z~][A-Za-z0-9~]*)*$ starts. */
static const uint8_t *find_suffix(struct bytes text)
{
    const uint8_t *suffix = text.data + text.size;
    for (const uint8_t *at = suffix; at > text.data;) {
        uint8_t byte = *--at;
        if (byte == '.' && at + 1 < suffix && !is_digit(at[1]))
            suffix = at;
        else if (!is_letter(byte) && !is_digit(byte) && byte != '~')
            break;
    }
    return suffix;
}

uint8_t *version_encode(struct bytes text, uint8_t *out)
{
    if (text.size <= 2 && memcmp(text.data, "..", text.size) == 0) {
        *out++ = NAME_EMPTY + text.size;
        return out;
    }
    *out++ = *text.data == '.' ? NAME_HIDDEN : NAME_OTHER;
    const uint8_t *suffix = find_suffix(text), *end = text.data + text.size;
    out = encode_pairs(text.data, suffix, out);
    if (suffix < end) {
        *out++ = suffix > text.data && is_digit(suffix[-1]) ? SUFFIX_AFTER_DIGIT : SUFFIX_IN_RUN;
        out = encode_pairs(suffix, end, out);
    }
    *out++ = SUFFIX_NONE;
    return out;
}
