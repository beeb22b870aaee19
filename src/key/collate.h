/*
 * Encodes one value so that memcmp orders it as its flags ask, ascending, and so that no encoding
 * is a prefix of another. The two commonest cases are inline. Values are followed by SLACK_BYTES.
 */
#ifndef KEY_COLLATE_H
#define KEY_COLLATE_H

#include "format/ascii.h"
#include "format/byte_masks.h"
#include "format/decimal.h"
#include "key/gnu_key.h"
#include "key/key_buffer.h"
#include "key/value_list.h"

#define KEY_FILTERS (KEY_DICTIONARY | KEY_FOLD | KEY_PRINTABLE)
#define KEY_NUMBERS (KEY_NUMERIC | KEY_GENERAL | KEY_HUMAN)
/* The orders of decimal_encode(). A time is its seconds. */
#define KEY_DECIMALS (KEY_NUMERIC | KEY_TIME)
/* The orders that have an encoding of their own, other than decimal_encode(). */
#define KEY_COLLATIONS (KEY_GENERAL | KEY_HUMAN | KEY_MONTH | KEY_RANDOM | KEY_VERSION)

faro_status key_buffer_grow(struct key_buffer *buffer, size_t size);

/* Sets *out to room for `size` more bytes, and slack. */
static ALWAYS_INLINE faro_status key_buffer_room(struct key_buffer *buffer, size_t size,
                                                 uint8_t **out)
{
    if (UNLIKELY(buffer->used + size > buffer->keys.size))
        TRY(key_buffer_grow(buffer, buffer->used + size));
    *out = buffer->keys.data + buffer->used;
    return FARO_OK;
}

static ALWAYS_INLINE faro_status key_buffer_end_at(struct key_buffer *buffer, const uint8_t *end)
{
    buffer->used = end - buffer->keys.data;
    return FARO_OK;
}

static inline faro_status key_buffer_put(struct key_buffer *buffer, uint8_t byte)
{
    uint8_t *out;
    TRY(key_buffer_room(buffer, 1, &out));
    *out = byte;
    return key_buffer_end_at(buffer, out + 1);
}

/* Applies -d, -f and -i. The result is in buffer->spare, where `text` may be too. */
faro_status collate_filter(unsigned flags, struct key_buffer *buffer, struct bytes *text);

faro_status collate_escaped(struct bytes text, struct key_buffer *buffer);

/* The bytes, with 0 as 1 1 and 1 as 1 2, and then a 0. */
static ALWAYS_INLINE faro_status collate_text(struct bytes text, struct key_buffer *buffer)
{
    uint8_t *out;
    TRY(key_buffer_room(buffer, text.size + 1, &out));
    for (size_t at = 0;; at += 16) {
        unsigned low = match16_below(text.data + at, 2);
        memcpy(out + at, text.data + at, 16);
        bool last = text.size - at <= 16;
        if (UNLIKELY(last ? low & low_bits(text.size - at) : low))
            return collate_escaped(text, buffer);
        if (last)
            break;
    }
    out[text.size] = 0;
    return key_buffer_end_at(buffer, out + text.size + 1);
}

/*
 * For a key described by nothing but "text" or "record": the value of the column at *at, which
 * moves past it. It lies in the key or, if it had escapes, in `spare`, which is as long as the key.
 */
struct bytes key_decode_text(const uint8_t **at, const uint8_t *end, uint8_t *spare);

/* The value of up to 8 digits. A non-digit sets the high bit of one of *bad's bytes. */
static ALWAYS_INLINE uint64_t read_digits8(const uint8_t *at, size_t count, uint64_t *bad)
{
    unsigned half_shift = 4 * (8 - count); /* a shift by all 64 bits would be undefined */
    uint64_t word = (load_le64(at) ^ EACH_BYTE('0')) << half_shift << half_shift;
    *bad |= word | (word + EACH_BYTE(0x80 - 10));
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

/* Whether `text` is 1 to 16 digits. No branch depends on how many. */
static ALWAYS_INLINE bool read_small_number(struct bytes text, uint64_t *value)
{
    if (text.size - 1 >= 16)
        return false;
#ifdef __AVX2__
    /* Read from the right place, this moves the digits to the end, with zeroes before them. */
    static const int8_t moves[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1,
                                     -1, -1, -1, -1, -1, 0,  1,  2,  3,  4,  5,
                                     6,  7,  8,  9,  10, 11, 12, 13, 14, 15};
    __m128i digits = _mm_sub_epi8(_mm_loadu_si128((void *)text.data), _mm_set1_epi8('0'));
    digits = _mm_shuffle_epi8(digits, _mm_loadu_si128((void *)(moves + text.size)));
    __m128i twos = _mm_maddubs_epi16(digits, _mm_set1_epi16(1 << 8 | 10));
    __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
    uint64_t eights = _mm_cvtsi128_si64(
        _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000)));
    *value = (eights & UINT32_MAX) * 100000000 + (eights >> 32);
    return !_mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x80 - 10)));
#else
    size_t low = MIN(text.size, 8), high = text.size - low;
    uint64_t bad = 0;
    *value = read_digits8(text.data, high, &bad) * 100000000;
    *value += read_digits8(text.data + high, low, &bad);
    return !(bad & EACH_BYTE(0x80));
#endif
}

/* One-byte keys that sort around decimal_encode()'s, and above JSON's missing and null. */
#define KEY_EMPTY_CELL 0x02
#define KEY_MINUS_INFINITY 0x74
#define KEY_PLUS_INFINITY 0x8b
#define KEY_NOT_A_NUMBER 0x8c
/* A JSON key starts with its enum field_type, moved up by this for the types above numbers. */
#define KEY_ABOVE_NUMBERS 0xf0

static inline faro_status collate_nonfinite(enum nonfinite which, struct key_buffer *buffer)
{
    static const uint8_t keys[] = {[PLUS_INFINITY] = KEY_PLUS_INFINITY,
                                   [MINUS_INFINITY] = KEY_MINUS_INFINITY,
                                   [NOT_A_NUMBER] = KEY_NOT_A_NUMBER};
    return key_buffer_put(buffer, keys[which]);
}

/* Fails for text, naming `column`. Sets *empty in place of *number for an empty cell or an NA. */
faro_status collate_read_number(struct bytes text, const char *column, struct decimal *number,
                                bool *empty);
faro_status collate_any_number(struct bytes text, const char *column, uint8_t na,
                               struct key_buffer *buffer);

/* With a `column`, text is an error and NA is the byte `na`. Without, reads as `sort -n` does. */
static ALWAYS_INLINE faro_status collate_number(struct bytes text, const char *column, uint8_t na,
                                                struct key_buffer *buffer)
{
    uint64_t value;
    if (!read_small_number(without_leading_blanks(text), &value))
        return collate_any_number(text, column, na, buffer);
    uint8_t *out;
    TRY(key_buffer_room(buffer, 1 + sizeof value, &out));
    return key_buffer_end_at(buffer, decimal_encode_whole(value, false, out));
}

/*
 * Makes a time its seconds, as a number in buffer->scratch. An empty cell and an NA stay as they
 * are. Fails for other text, naming `column`. `date_format` is NULL for ISO 8601.
 */
faro_status collate_seconds(struct bytes *text, const char *date_format, const char *column,
                            struct key_buffer *buffer);

/* A listed value is its place, as a number. Any other comes after those, as text. */
faro_status collate_listed(struct value_list *list, struct bytes text, struct key_buffer *buffer);

/* What is hashed under the flag h. It ignores the units R and Q, as the first release did. */
faro_status collate_human_for_hash(struct bytes text, struct key_buffer *buffer);

/* For `flags` with one of KEY_COLLATIONS. */
faro_status collate_special(unsigned flags, uint64_t salt, struct bytes text,
                            struct key_buffer *buffer);

#endif
