/*
 * Splits lines and CSV into fields, inline, for the loops of this folder.
 *
 * One look at 64 bytes finds all their separators, so a short row costs one look and then a few
 * instructions for each field. Quotes need no mask: only a field's first byte can open one.
 */
#ifndef FORMAT_SPLIT_H
#define FORMAT_SPLIT_H

#include "format/byte_masks.h"
#include "format/columns.h"

struct splitter {
    const struct format *format;
    const uint8_t *at, *end; /* `at` is beyond `end` after the last field */
    const uint8_t *window;
    uint64_t stops; /* the separators in the window that are not yet passed, and `end` */
};

static ALWAYS_INLINE void splitter_look(struct splitter *splitter, const uint8_t *window)
{
    const struct format *format = splitter->format;
    splitter->window = window;
    splitter->stops = match64(window, format->separator) | ~low_bits(splitter->end - window);
    if (UNLIKELY(format->lines > 1))
        splitter->stops |= match64(window, format->terminator);
}

static ALWAYS_INLINE struct splitter splitter_at(const struct format *format, const uint8_t *at,
                                                 const uint8_t *end)
{
    struct splitter splitter = {.format = format, .at = at, .end = end};
    splitter_look(&splitter, at);
    return splitter;
}

static ALWAYS_INLINE const uint8_t *splitter_next_stop(struct splitter *splitter)
{
    while (UNLIKELY(!splitter->stops))
        splitter_look(splitter, splitter->window + 64);
    const uint8_t *stop = splitter->window + __builtin_ctzll(splitter->stops);
    splitter->stops &= splitter->stops - 1;
    return stop;
}

/* The first stop that is not before `from`. */
static ALWAYS_INLINE const uint8_t *splitter_stop(struct splitter *splitter, const uint8_t *from)
{
    if (from - splitter->window >= 64)
        splitter_look(splitter, from);
    else
        splitter->stops &= UINT64_MAX << (from - splitter->window);
    return splitter_next_stop(splitter);
}

/*
 * The quote that closes the one at `open`, or else `end`. Sets *escaped if it passes a pair of
 * quotes or an `escape`, which may be 0 for none.
 */
static inline const uint8_t *closing_quote(const uint8_t *open, const uint8_t *end, uint8_t escape,
                                           bool *escaped)
{
    for (const uint8_t *at = open + 1; at < end;) {
        unsigned special = match16(at, '"') | (UNLIKELY(escape) ? match16(at, escape) : 0);
        if (!special) {
            at += 16;
            continue;
        }
        at += __builtin_ctz(special);
        if (at >= end || (*at == '"' && (at + 1 == end || at[1] != '"')))
            return MIN(at, end);
        *escaped = true;
        at += 2;
    }
    return end;
}

/* There must be a next field. */
static ALWAYS_INLINE struct field splitter_next(struct splitter *splitter)
{
    const struct format *format = splitter->format;
    const uint8_t *start = splitter->at, *stop;
    struct field field = {.type = FIELD_PLAIN};
    if (format->kind == FORMAT_CSV && *start == '"') {
        const uint8_t *close = closing_quote(start, splitter->end, format->escape, &field.escaped);
        stop = splitter_stop(splitter, close);
        field.type = FIELD_QUOTED;
        field.escape = format->escape;
        field.escaped |= stop != close + 1;
    } else {
        stop = splitter_next_stop(splitter);
    }
    splitter->at = stop + 1;
    if (UNLIKELY(format->lines > 1) && stop > start && stop[-1] == '\r' && *stop == '\n' &&
        format->terminator == '\n')
        stop--;
    field.raw = (struct bytes){start, stop - start};
    return field;
}

/* columns_pick() for any row of lines or CSV, one field at a time. */
faro_status split_columns_slowly(const struct columns *columns, struct bytes record,
                                 struct field *fields);

/*
 * The same, if the columns end within the row's first 64 bytes and no quote is there: then a field
 * is skipped by clearing two bits. `count` is columns->count, perhaps as a constant.
 */
static ALWAYS_INLINE bool split_columns_quickly(const struct columns *columns, size_t count,
                                                struct bytes record, struct field *fields)
{
    const struct format *format = &columns->format;
    struct bytes row = format_content(format, record);
    uint64_t within = low_bits(row.size);
    if (format->lines > 1 || (format->kind == FORMAT_CSV && (match64(row.data, '"') & within)))
        return false;
    uint64_t stops = (match64(row.data, format->separator) & within) | (within + 1);
    uint64_t starts = stops << 1 | 1;
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        size_t column = count == 1 ? 0 : columns->by_index[i];
        for (size_t index = MIN(columns->at[column].index, 64); passed < index; passed++) {
            stops &= stops - 1;
            starts &= starts - 1;
        }
        if (!stops)
            return false;
        size_t start = __builtin_ctzll(starts), stop = __builtin_ctzll(stops);
        fields[column] = plain_field((struct bytes){row.data + start, stop - start});
    }
    return true;
}

/*
 * For a single column, whose field can then stay in registers. Quotes with no escape between them
 * are dropped here, so that callers take their fast path for plain fields.
 */
static ALWAYS_INLINE faro_status split_column(const struct columns *columns, struct bytes record,
                                              struct field *field)
{
    if (LIKELY(split_columns_quickly(columns, 1, record, field)))
        return FARO_OK;
    struct field found;
    TRY(split_columns_slowly(columns, record, &found));
    bool only_quoted = found.type == FIELD_QUOTED && !found.escaped;
    *field = only_quoted ? plain_field(field_unquoted(&found)) : found;
    return FARO_OK;
}

#endif
