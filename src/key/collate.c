#include "key/collate.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "format/cell.h"
#include "key/date_time.h"
#include "key/version.h"

faro_status key_buffer_grow(struct key_buffer *buffer, size_t size)
{
    if (size > UINT32_MAX)
        return fail(FARO_E_LIMIT, "the key is longer than 4 GiB, which is the limit");
    /* Little to spare, as keys are a large part of a batch's allowance. */
    return region_reserve(&buffer->keys, buffer->budget, size + buffer->used / 8);
}

/* Text that is in `spare` already has this much room, so it does not move. */
static faro_status reserve_spare(struct key_buffer *buffer, size_t size)
{
    return region_reserve(&buffer->spare, buffer->budget, MAX(size, 1));
}

typedef uint8_t byte_vector __attribute__((vector_size(16)));

/* Both are followed by SLACK_BYTES. They may be the same. */
static void fold_case(uint8_t *out, struct bytes text)
{
    for (size_t at = 0; at < text.size; at += sizeof(byte_vector)) {
        byte_vector bytes;
        memcpy(&bytes, text.data + at, sizeof bytes);
        bytes -= (byte_vector)(bytes - 'a' <= 'z' - 'a') & ('a' - 'A');
        memcpy(out + at, &bytes, sizeof bytes);
    }
}

faro_status collate_filter(unsigned flags, struct key_buffer *buffer, struct bytes *text)
{
    TRY(reserve_spare(buffer, text->size));
    uint8_t *out = buffer->spare.data;
    struct bytes from = *text;
    if ((flags & (KEY_FOLD | KEY_DICTIONARY | KEY_PRINTABLE)) == KEY_FOLD) {
        fold_case(out, from);
        text->data = out;
        return FARO_OK;
    }
    size_t size = 0;
    for (size_t at = 0; at < from.size; at++) {
        uint8_t byte = from.data[at];
        out[size] = flags & KEY_FOLD ? to_upper(byte) : byte;
        if (flags & KEY_DICTIONARY)
            size += is_letter(byte) || is_digit(byte) || is_blank(byte);
        else
            size += !(flags & KEY_PRINTABLE) || (byte >= ' ' && byte <= '~');
    }
    *text = (struct bytes){out, size};
    return FARO_OK;
}

faro_status collate_escaped(struct bytes text, struct key_buffer *buffer)
{
    size_t size = text.size + 1;
    for (size_t at = 0; at < text.size; at++)
        size += text.data[at] < 2;
    uint8_t *out;
    TRY(key_buffer_room(buffer, size, &out));
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        *out = 1;
        out += byte < 2;
        *out++ = byte + (byte < 2);
    }
    *out++ = 0;
    return key_buffer_end_at(buffer, out);
}

struct bytes key_decode_text(const uint8_t **at, const uint8_t *end, uint8_t *spare)
{
    const uint8_t *start = *at, *stop = start;
    while (stop < end && *stop >= 2)
        stop++;
    struct bytes text = {start, stop - start};
    if (stop < end && *stop) {
        text.data = memcpy(spare, start, text.size);
        for (; stop < end && *stop; stop++)
            spare[text.size++] = *stop == 1 ? *++stop - 1 : *stop;
    }
    *at = stop + 1;
    return text;
}

static faro_status refuse_number(struct bytes text, const char *column)
{
    return fail(
        FARO_E_INPUT, "%s in column %s is not a number; %s, or drop the flag n to compare as text",
        quoted_text(text).text, quoted_text(bytes_of_string(column)).text, cell_advice(text).text);
}

faro_status collate_read_number(struct bytes text, const char *column, struct decimal *number,
                                bool *empty)
{
    enum decimal_result result = decimal_parse(text, number);
    *empty = result != DECIMAL_NUMBER;
    return result != DECIMAL_TEXT || cell_is_na(text) ? FARO_OK : refuse_number(text, column);
}

/*
 * `number` was parsed from the first `read` bytes of `text`. If it stopped at a 0x80 before the
 * point, this parses it again without those bytes. GNU sort uses 0x80 for the thousands separator
 * that the C locale lacks, and so skips a Windows-1252 euro sign.
 */
static faro_status skip_gnu_separators(struct bytes text, size_t read, struct key_buffer *buffer,
                                       struct decimal *number)
{
    size_t size = 0;
    if (LIKELY(read == text.size || text.data[read] != 0x80) || memchr(text.data, '.', read))
        return FARO_OK;
    TRY(reserve_spare(buffer, text.size));
    uint8_t *out = buffer->spare.data;
    size_t at = 0;
    for (; at < text.size && (at < read || is_digit(text.data[at]) || text.data[at] == 0x80); at++)
        if (text.data[at] != 0x80)
            out[size++] = text.data[at];
    if (at < text.size && text.data[at] == '.') {
        memmove(out + size, text.data + at, text.size - at);
        size += text.size - at;
    }
    decimal_parse_prefix((struct bytes){out, size}, number);
    return FARO_OK;
}

static faro_status append_number(const struct decimal *number, struct key_buffer *buffer)
{
    uint8_t *out;
    size_t digits = number->whole.size + number->fraction.size;
    TRY(key_buffer_room(buffer, digits + DECIMAL_EXTRA_BYTES, &out));
    return key_buffer_end_at(buffer, decimal_encode(number, out));
}

faro_status collate_any_number(struct bytes text, const char *column, uint8_t na,
                               struct key_buffer *buffer)
{
    struct decimal number;
    bool empty = false;
    if (column)
        TRY(collate_read_number(text, column, &number, &empty));
    else
        TRY(skip_gnu_separators(text, decimal_parse_prefix(text, &number), buffer, &number));
    if (empty)
        return key_buffer_put(buffer, without_outer_blanks(text).size ? na : KEY_EMPTY_CELL);
    return append_number(&number, buffer);
}

faro_status collate_seconds(struct bytes *text, const char *date_format, const char *column,
                            struct key_buffer *buffer)
{
    struct bytes time = without_outer_blanks(*text);
    struct instant instant;
    if (time.size && date_time_read(time, date_format, &instant)) {
        TRY(region_grow(&buffer->scratch, buffer->budget, time.size + INSTANT_EXTRA_BYTES));
        uint8_t *out = buffer->scratch.data;
        *text = (struct bytes){out, instant_spell(&instant, out) - out};
        return FARO_OK;
    }
    if (!time.size || cell_is_na(time))
        return FARO_OK;
    struct short_text value = quoted_text(*text), name = quoted_text(bytes_of_string(column));
    if (date_format)
        return fail(FARO_E_INPUT,
                    "%s in column %s is no date that exists, written as %s; mend it, or change "
                    "{date-format}",
                    value.text, name.text, quoted_text(bytes_of_string(date_format)).text);
    return fail(FARO_E_INPUT,
                "%s in column %s is no date that exists, written like 2024-02-29T13:05:00Z; mend "
                "it, or say how dates are written, as in {date-format %%d/%%m/%%Y}",
                value.text, name.text);
}

faro_status collate_listed(struct value_list *list, struct bytes text, struct key_buffer *buffer)
{
    uint32_t place;
    uint8_t *out;
    if (!value_list_find(list, text, &place))
        return key_buffer_put(buffer, KEY_ABOVE_NUMBERS) ?: collate_text(text, buffer);
    TRY(key_buffer_room(buffer, 1 + sizeof(uint64_t), &out));
    return key_buffer_end_at(buffer, decimal_encode_whole(place, false, out));
}

/* -h: the unit decides, and only then the number. Zero has no unit. */
static faro_status collate_human(struct bytes text, const char *units, struct key_buffer *buffer)
{
    struct decimal number;
    size_t size = decimal_parse_prefix(text, &number);
    int rank = 0;
    if (size < text.size && (number.whole.size || without_leading_zeroes(number.fraction).size)) {
        uint8_t letter = text.data[size] == 'k' ? 'K' : text.data[size];
        const char *unit = letter ? strchr(units, letter) : NULL;
        rank = unit ? unit - units + 1 : 0;
    }
    TRY(key_buffer_put(buffer, 0x80 + (number.negative ? -rank : rank)));
    TRY(skip_gnu_separators(text, size, buffer, &number));
    return append_number(&number, buffer);
}

faro_status collate_human_for_hash(struct bytes text, struct key_buffer *buffer)
{
    return collate_human(text, "KMGTPEZY", buffer);
}

static uint8_t month_of(struct bytes text)
{
    static const char names[] = "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC";
    text = without_leading_blanks(text);
    if (text.size < 3)
        return 0;
    uint8_t name[] = {to_upper(text.data[0]), to_upper(text.data[1]), to_upper(text.data[2])};
    for (size_t month = 0; month < 12; month++)
        if (memcmp(names + 3 * month, name, 3) == 0)
            return month + 1;
    return 0;
}

enum general_class {
    GENERAL_TEXT,
    GENERAL_NAN,
    GENERAL_MINUS_INFINITY,
    GENERAL_NEGATIVE,
    GENERAL_ZERO,
    GENERAL_POSITIVE,
    GENERAL_INFINITY,
};

/*
 * The biased exponent, then the mantissa in 7 bits a byte, with the low bit set if more follow.
 * That is short for round numbers, and does not depend on how a long double is laid out.
 */
static uint8_t *encode_magnitude(long double magnitude, uint8_t *out)
{
    int exponent;
    long double rest = frexpl(magnitude, &exponent);
    *out++ = (exponent + 0x8000) >> 8;
    *out++ = exponent;
    while (rest > 0) {
        rest *= 0x1p63L;
        int64_t bits = (int64_t)rest;
        rest -= (long double)bits;
        for (int shift = 56; shift >= 0 && (bits || rest > 0); shift -= 7) {
            uint8_t group = bits >> shift;
            bits &= low_bits(shift);
            *out++ = group * 2 + (bits || rest > 0);
        }
    }
    return out;
}

/* For "C", glibc returns a static object, so this neither fails nor leaks. */
static locale_t c_locale(void)
{
    static _Atomic(locale_t) cached;
    locale_t locale = cached;
    if (UNLIKELY(!locale))
        cached = locale = newlocale(LC_ALL_MASK, "C", 0);
    return locale;
}

/* -g: as strtold() reads it in the C locale. A program that calls the library may set another. */
static faro_status collate_general(struct bytes text, struct key_buffer *buffer)
{
    TRY(reserve_spare(buffer, text.size));
    char *string = memmove(buffer->spare.data, text.data, text.size), *stop;
    string[text.size] = '\0';
    long double value = strtold_l(string, &stop, c_locale());
    uint8_t *out;
    TRY(key_buffer_room(buffer, 32, &out));
    uint8_t *end = out + 1;
    if (stop == string) {
        *out = GENERAL_TEXT;
    } else if (isnan(value)) {
        *out = GENERAL_NAN;
        *end++ = signbit(value) != 0;
    } else if (isinf(value) || value == 0) {
        *out = value == 0 ? GENERAL_ZERO : value < 0 ? GENERAL_MINUS_INFINITY : GENERAL_INFINITY;
    } else {
        *out = value < 0 ? GENERAL_NEGATIVE : GENERAL_POSITIVE;
        end = encode_magnitude(fabsl(value), end);
        for (uint8_t *at = out + 1; value < 0 && at < end; at++)
            *at = ~*at;
    }
    return key_buffer_end_at(buffer, end);
}

/* -R: by a salted hash, and then by the text, so that only equal texts tie. */
static faro_status collate_random(uint64_t salt, struct bytes text, struct key_buffer *buffer)
{
    uint8_t *out;
    TRY(key_buffer_room(buffer, sizeof salt, &out));
    store_be64(out, XXH3_64bits_withSeed(text.data, text.size, salt));
    buffer->used += sizeof salt;
    return collate_text(text, buffer);
}

faro_status collate_special(unsigned flags, uint64_t salt, struct bytes text,
                            struct key_buffer *buffer)
{
    if (flags & KEY_GENERAL)
        return collate_general(text, buffer);
    if (flags & KEY_HUMAN)
        return collate_human(text, "KMGTPEZYRQ", buffer);
    if (flags & KEY_MONTH)
        return key_buffer_put(buffer, month_of(text));
    if (flags & KEY_RANDOM)
        return collate_random(salt, text, buffer);
    uint8_t *out;
    TRY(key_buffer_room(buffer, version_bound(text.size), &out));
    return key_buffer_end_at(buffer, version_encode(text, out));
}
