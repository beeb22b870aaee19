/* Checks UTF-8, as RFC 3629 has it: no surrogates, no overlong forms, nothing past U+10FFFF. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include "base/bytes.h"

/* The size that a character's first byte announces, or 1 for any other byte. */
static inline unsigned utf8_size(uint8_t first)
{
    return 1 + (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
}

/* The size of the valid character of several bytes that `text` starts with, or 0. */
static inline size_t utf8_sequence_size(struct bytes text)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t size = 8 - bit_width((uint8_t) ~*text.data);
    if (size < 2 || size > 4 || size > text.size)
        return 0;
    uint32_t code = *text.data & (0x7f >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text.data[i] & 0x3f);
    }
    return code >= least[size] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? size : 0;
}

static inline bool utf8_is_valid(struct bytes text)
{
    for (size_t step; text.size; take_front(&text, step)) {
        if (text.size >= 8 && !(load_le64(text.data) & UINT64_C(0x8080808080808080)))
            step = 8;
        else if (!(step = *text.data < 0x80 ? 1 : utf8_sequence_size(text)))
            return false;
    }
    return true;
}

#endif
