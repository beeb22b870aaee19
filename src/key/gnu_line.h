/* Finds GNU's keys in a line, 64 bytes at a time. Without -t, a field ends before a blank. */
#ifndef KEY_GNU_LINE_H
#define KEY_GNU_LINE_H

#include "format/ascii.h"
#include "format/byte_masks.h"
#include "key/gnu_key.h"

struct gnu_line {
    struct bytes text;
    int separator;
    size_t window; /* the offset of the 64 bytes that were scanned last */
    size_t passed; /* how many fields have been skipped */
    uint64_t ends; /* a bit for each remaining field end in the window */
};

static ALWAYS_INLINE void gnu_line_scan(struct gnu_line *line)
{
    const uint8_t *at = line->text.data + line->window;
    if (line->separator == GNU_BLANKS) {
        uint64_t blanks = match64(at, ' ') | match64(at, '\t') | match64(at, '\n');
        line->ends = blanks & ~(blanks << 1 | (!line->window || is_blank(at[-1])));
    } else {
        line->ends = match64(at, line->separator);
    }
    line->ends &= low_bits(line->text.size - line->window);
}

/* Fields are asked for in order. */
static ALWAYS_INLINE size_t gnu_field_end(struct gnu_line *line, size_t field)
{
    for (;;) {
        for (; line->ends && line->passed < field; line->passed++)
            line->ends &= line->ends - 1;
        if (LIKELY(line->ends))
            return line->window + __builtin_ctzll(line->ends);
        if (line->text.size - line->window <= 64)
            return line->text.size;
        line->window += 64;
        gnu_line_scan(line);
    }
}

/* The offset of a field's character, which may well lie in a later field. */
static ALWAYS_INLINE size_t gnu_field_offset(struct gnu_line *line, size_t field, bool skip_blanks,
                                             size_t character)
{
    size_t at = field ? gnu_field_end(line, field - 1) + (line->separator != GNU_BLANKS) : 0;
    while (skip_blanks && at < line->text.size && is_blank(line->text.data[at]))
        at++;
    return MIN(at + character, line->text.size);
}

/* `text` has no terminator and is followed by SLACK_BYTES. All its keys share this first scan. */
static ALWAYS_INLINE struct gnu_line gnu_line_of(struct bytes text, int separator)
{
    struct gnu_line line = {.text = text, .separator = separator};
    gnu_line_scan(&line);
    return line;
}

static ALWAYS_INLINE struct bytes gnu_key_find(const struct gnu_key *key, struct gnu_line line)
{
    struct gnu_line rest = line;
    size_t start =
        gnu_field_offset(&rest, key->start_field, key->flags & KEY_BLANKS_START, key->start_char);
    if (UNLIKELY(key->end_field < key->start_field))
        rest = line;
    size_t end = line.text.size;
    if (key->end_char)
        end = gnu_field_offset(&rest, key->end_field, key->flags & KEY_BLANKS_END, key->end_char);
    else if (key->end_field != SIZE_MAX)
        end = gnu_field_end(&rest, key->end_field);
    return (struct bytes){line.text.data + start, end > start ? end - start : 0};
}

#endif
