/*
 * Splits lines and CSV into fields, inline, for the loops of this folder.
 *
 * One look at 64 bytes finds all their separators, so a short row costs one look and then a few
 * instructions for each field. Quotes need no mask: only a field's first byte can open one.
 */
#ifndef FORMAT_SPLIT_H
#define FORMAT_SPLIT_H

#include "format/byte_masks.h"
#include "format/field.h"
#include "format/format.h"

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

#endif
