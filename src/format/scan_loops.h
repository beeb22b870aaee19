/*
 * The body of a scan kernel, for scan_portable.c and scan_avx2.c alone.
 *
 * Input goes by in blocks of 64 bytes, each as a few bit masks. Inside quotes is where the running
 * parity of the quotes is odd, but only if no quote is mere data. So the parity is a guess: the
 * first quote that would open in mid-field is struck out, and the guess is made again.
 */
#ifndef FORMAT_SCAN_LOOPS_H
#define FORMAT_SCAN_LOOPS_H

#include "format/byte_masks.h"
#include "format/scan_kernel.h"

/* A constant wherever it is passed, so that each gets a loop of its own. */
enum syntax {
    SYNTAX_LINES,
    SYNTAX_ROWS, /* lines, of which blank ones are skipped */
    SYNTAX_CSV,
    SYNTAX_ESCAPED_CSV,
};

/* What one block hands to the next. */
struct carry {
    enum quoting quoting;
    uint64_t blank; /* 1 if the line so far is blank */
};

struct block_masks {
    uint64_t terminators;
    uint64_t ends;               /* the terminators outside quotes */
    uint64_t indented;           /* spaces and control characters that start lines */
    uint64_t blanks;             /* the ends of blank lines */
    uint64_t separators, quotes; /* of CSV; the separators are outside quotes */
};

static inline enum syntax syntax_of(const struct format *format)
{
    if (format->kind == FORMAT_CSV)
        return format->escape ? SYNTAX_ESCAPED_CSV : SYNTAX_CSV;
    return format->blanks == BLANK_NONE ? SYNTAX_LINES : SYNTAX_ROWS;
}

static ALWAYS_INLINE uint64_t find_quoted(uint64_t quotes, size_t size, uint64_t boundaries,
                                          struct carry *carry)
{
    uint64_t before = carry->quoting == QUOTING_OPEN ? UINT64_MAX : 0, inside = before;
    while (quotes) {
        inside = running_parity(quotes) ^ before;
        uint64_t may_open = (boundaries | quotes) << 1 | (carry->quoting == QUOTING_POSSIBLE);
        uint64_t data = quotes & inside & ~may_open;
        if (LIKELY(!data))
            break;
        quotes ^= data & -data;
        inside = before;
    }
    unsigned last = size - 1;
    carry->quoting = (inside >> last & 1)                  ? QUOTING_OPEN
                     : ((boundaries | quotes) >> last & 1) ? QUOTING_POSSIBLE
                                                           : QUOTING_NONE;
    return inside;
}

/* The same for a block with escapes, a byte at a time. */
static ALWAYS_INLINE uint64_t find_quoted_slowly(const struct format *format, const uint8_t *at,
                                                 size_t size, enum quoting *quoting)
{
    uint64_t inside = 0;
    for (size_t i = 0; i < size; i++) {
        *quoting = quoting_after(format, *quoting, at[i]);
        inside |= (uint64_t)(*quoting >= QUOTING_OPEN) << i;
    }
    return inside;
}

/* Adding a line's first bit to the mask of spaces carries it to the line's first other byte. */
static ALWAYS_INLINE void find_blanks(const struct format *format, const uint8_t *at,
                                      struct block_masks *block, struct carry *carry)
{
    uint64_t starts = block->terminators << 1 | carry->blank, spaces = 0, reached;
    carry->blank = block->terminators >> 63;
    block->indented = starts & match64_below(at, ' ' + 1);
    if (LIKELY(!block->indented) || format->blanks == BLANK_NONE)
        return;
    for (const char *space = " \t\r"; *space; space++)
        spaces |= format_is_space(format, *space) ? match64(at, *space) : 0;
    carry->blank |= __builtin_add_overflow(starts, spaces, &reached);
    block->blanks = reached & block->ends;
}

/* `size` is from 1 to 64. */
static ALWAYS_INLINE struct block_masks read_block(enum syntax syntax, const struct format *format,
                                                   const uint8_t *at, size_t size,
                                                   struct carry *carry)
{
    uint64_t terminators = match64(at, format->terminator) & low_bits(size);
    struct block_masks block = {.terminators = terminators, .ends = terminators};
    if (syntax >= SYNTAX_CSV) {
        uint64_t separators = match64(at, format->separator) & low_bits(size);
        block.quotes = match64(at, '"') & low_bits(size);
        bool escapes = syntax == SYNTAX_ESCAPED_CSV &&
                       (carry->quoting == QUOTING_ESCAPED || match64(at, format->escape));
        uint64_t inside = escapes
                              ? find_quoted_slowly(format, at, size, &carry->quoting)
                              : find_quoted(block.quotes, size, terminators | separators, carry);
        block.ends &= ~inside;
        block.separators = separators & ~inside;
    }
    if (syntax != SYNTAX_LINES)
        find_blanks(format, at, &block, carry);
    return block;
}

static uint64_t count_bytes(struct bytes bytes, uint8_t byte)
{
    uint64_t count = 0;
    size_t at = 0;
    for (; at + 64 <= bytes.size; at += 64)
        count += __builtin_popcountll(match64(bytes.data + at, byte));
    if (at < bytes.size)
        count += __builtin_popcountll(match64(bytes.data + at, byte) & low_bits(bytes.size - at));
    return count;
}

static bool line_is_blank_before(const struct format *format, const uint8_t *chunk, size_t at)
{
    while (at && format_is_space(format, chunk[at - 1]))
        at--;
    return at && chunk[at - 1] == format->terminator;
}

static ALWAYS_INLINE uint32_t tally_as(enum syntax syntax, const struct format *format,
                                       const uint8_t *chunk, size_t begin, size_t end,
                                       struct scan_outcome *outcome)
{
    struct carry carry = {outcome->quoting, line_is_blank_before(format, chunk, begin)};
    uint32_t lines = 0, records = outcome->records, cut = outcome->cut;
    for (size_t at = begin; at < end; at += 64) {
        struct block_masks block = LIKELY(end - at >= 64)
                                       ? read_block(syntax, format, chunk + at, 64, &carry)
                                       : read_block(syntax, format, chunk + at, end - at, &carry);
        lines += __builtin_popcountll(block.terminators);
        records += __builtin_popcountll(block.ends & ~block.blanks);
        uint32_t last_end = at + 64 - __builtin_clzll(block.ends | 1);
        cut = block.ends ? last_end : cut;
    }
    *outcome = (struct scan_outcome){records, cut, carry.quoting};
    return lines;
}

/*
 * tally_as() for bytes without quotes, in the usual case that no line starts with a space or a
 * control character, so that none is blank. Else it returns false and leaves `outcome` alone.
 */
static bool tally_unindented(const struct format *format, const uint8_t *chunk, size_t begin,
                             size_t end, struct scan_outcome *outcome)
{
    uint64_t indented = line_is_blank_before(format, chunk, begin) && chunk[begin] <= ' ';
    uint32_t lines = 0;
    size_t at = begin;
#pragma GCC unroll 4
    for (; at + 64 < end; at += 64) {
        lines += __builtin_popcountll(match64(chunk + at, format->terminator));
        indented |= any64_before_space(chunk + at, format->terminator);
    }
    uint64_t last = match64(chunk + at, format->terminator) & low_bits(end - at);
    lines += __builtin_popcountll(last);
    if (indented || last << 1 & match64_below(chunk + at, ' ' + 1) & low_bits(end - at))
        return false;
    outcome->records += lines;
    if (lines)
        outcome->cut = (const uint8_t *)memrchr(chunk, format->terminator, end) + 1 - chunk;
    if (format->kind == FORMAT_CSV)
        outcome->quoting = quoting_after(format, QUOTING_NONE, chunk[end - 1]);
    return true;
}

static uint32_t tally(const struct format *format, const uint8_t *chunk, size_t begin, size_t end,
                      struct scan_outcome *outcome)
{
    enum syntax syntax = syntax_of(format);
    bool quoted = syntax >= SYNTAX_CSV &&
                  (outcome->quoting >= QUOTING_OPEN || memchr(chunk + begin, '"', end - begin));
    uint32_t before = outcome->records;
    if (begin == end || (!quoted && tally_unindented(format, chunk, begin, end, outcome)))
        return outcome->records - before;
    if (syntax == SYNTAX_CSV)
        return tally_as(SYNTAX_CSV, format, chunk, begin, end, outcome);
    if (syntax == SYNTAX_ESCAPED_CSV)
        return tally_as(SYNTAX_ESCAPED_CSV, format, chunk, begin, end, outcome);
    return tally_as(SYNTAX_ROWS, format, chunk, begin, end, outcome);
}

/*
 * Writes four offsets at a time, needed or not, since a branch on the count would be mispredicted.
 */
static ALWAYS_INLINE uint32_t *write_ends(uint32_t *out, uint32_t after_first, uint64_t ends)
{
    uint32_t *last = out + __builtin_popcountll(ends);
    do {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            *out++ = after_first + lowest_bit(ends);
            ends &= ends - 1;
        }
    } while (ends);
    return last;
}

/* Keeps every `lines`th of the ends. *awaited counts down to the next. */
static inline uint64_t thin_ends(uint64_t ends, uint32_t lines, uint32_t *awaited)
{
    uint64_t kept = 0;
    for (; ends; ends &= ends - 1) {
        if (--*awaited == 0) {
            kept |= ends & -ends;
            *awaited = lines;
        }
    }
    return kept;
}

/* What the row checks hand from block to block. A `suspect_` is nonzero once it sees a sign. */
struct check_state {
    size_t width;      /* of the header, or 0 if rows may have any */
    uint64_t row_ends; /* every `width`th bit */
    uint64_t due;      /* how many separators the present row still needs */
    uint64_t at_start; /* of CSV: 1 if the next block starts a row */
    uint64_t suspect_width, suspect_quotes, suspect_empty;
};

static inline struct check_state check_start(size_t width)
{
    struct check_state state = {.width = width, .due = width - 1, .at_start = 1};
    for (size_t field = 0; width && field < 64; field += width)
        state.row_ends |= (uint64_t)1 << field;
    return state;
}

/* If all rows are as wide as the header, every `width`th end of a field is the end of a row. */
static ALWAYS_INLINE void check_widths(struct check_state *state, uint64_t separators,
                                       uint64_t ends)
{
    uint64_t stops = separators | ends,
             expected = state->due < 64 ? state->row_ends << state->due : 0;
    state->suspect_width |= deposit_bits(expected, stops) ^ ends;
    state->due += __builtin_popcountll(ends) * state->width - __builtin_popcountll(stops);
}

/*
 * Follows the separators from those that start rows, as find_blanks() follows spaces. A row that
 * leaves the block with nothing else is suspect too.
 */
static ALWAYS_INLINE void check_empty_rows(struct check_state *state, const uint8_t *at,
                                           uint64_t starts, uint64_t separators, uint64_t ends)
{
    uint64_t reached;
    state->suspect_empty |=
        __builtin_add_overflow(starts & separators, separators | match64(at, '\r'), &reached);
    state->suspect_empty |= reached & ends;
}

/* In lines, a separator or terminator is suspect if CSV's rules would put it in quotes. */
static ALWAYS_INLINE void check_lines(struct check_state *state, const struct format *format,
                                      const uint8_t *at, const struct block_masks *block,
                                      struct carry *carry)
{
    if (state->width)
        check_widths(state, match64(at, format->separator), block->ends);
    if (UNLIKELY(block->indented))
        check_empty_rows(state, at, block->indented, match64(at, format->separator), block->ends);
    if (LIKELY(!any64(at, '"') && carry->quoting != QUOTING_OPEN))
        return;
    uint64_t stops = block->ends | match64(at, format->separator);
    carry->quoting = carry->quoting == QUOTING_OPEN ? QUOTING_OPEN : QUOTING_POSSIBLE;
    state->suspect_quotes |= stops & find_quoted(match64(at, '"'), 64, stops, carry);
}

/* In CSV, a quote is suspect after a backslash. */
static ALWAYS_INLINE void check_csv(struct check_state *state, const uint8_t *chunk, size_t at,
                                    const struct block_masks *block)
{
    if (state->width)
        check_widths(state, block->separators, block->ends);
    uint64_t starts = block->ends << 1 | state->at_start;
    state->at_start = block->ends >> 63;
    if (UNLIKELY(starts & block->separators))
        check_empty_rows(state, chunk + at, starts, block->separators, block->ends);
    if (block->quotes)
        state->suspect_quotes |=
            block->quotes & (at ? match64(chunk + at - 1, '\\') : match64(chunk, '\\') << 1);
}

/* `checks` may be NULL, as a constant. */
static ALWAYS_INLINE void index_as(enum syntax syntax, const struct format *shared,
                                   const struct row_checks *checks, struct bytes chunk,
                                   struct scan_slice *slice)
{
    /* No store can change a local copy, so its bytes stay in registers. */
    const struct format copy = *shared, *format = &copy;
    struct carry carry = {QUOTING_POSSIBLE, 1};
    struct check_state state = check_start(checks && checks->wide ? checks->width : 0);
    uint32_t *first = slice->at + 1, *out = first, lines = format->lines, awaited = lines;
    uint64_t irregular = 0;
    size_t enough = slice->at[0] + SLICE_BYTES;
    for (size_t at = slice->at[0]; at < chunk.size; at += 64) {
        size_t left = chunk.size - at;
        struct block_masks block = LIKELY(left >= 64)
                                       ? read_block(syntax, format, chunk.data + at, 64, &carry)
                                       : read_block(syntax, format, chunk.data + at, left, &carry);
        irregular |= block.blanks | (block.terminators ^ block.ends);
        if (checks && syntax >= SYNTAX_CSV)
            check_csv(&state, chunk.data, at, &block);
        else if (checks)
            check_lines(&state, format, chunk.data + at, &block, &carry);
        else if (syntax == SYNTAX_LINES && lines > 1)
            block.ends = thin_ends(block.ends, lines, &awaited);
        out = write_ends(out, at + 1, block.ends);
        if (out >= first + SLICE_RECORDS || (at >= enough && out > first))
            break;
    }
    slice->count = out - first;
    slice->irregular = irregular != 0;
    slice->suspicions = (state.suspect_width ? SUSPECT_WIDTH : 0) |
                        (checks && checks->quotes && state.suspect_quotes ? SUSPECT_QUOTES : 0) |
                        (checks && checks->empty && state.suspect_empty ? SUSPECT_EMPTY : 0);
}

static void index_slice(const struct format *format, const struct row_checks *checks,
                        struct bytes chunk, struct scan_slice *slice)
{
    bool checked = checks && (checks->wide || checks->quotes || checks->empty);
#define INDEX_AS(syntax)                                                                           \
    (checked ? index_as(syntax, format, checks, chunk, slice)                                      \
             : index_as(syntax, format, NULL, chunk, slice))
    switch (syntax_of(format)) {
    case SYNTAX_LINES:
        INDEX_AS(SYNTAX_LINES);
        break;
    case SYNTAX_ROWS:
        INDEX_AS(SYNTAX_ROWS);
        break;
    case SYNTAX_CSV:
        INDEX_AS(SYNTAX_CSV);
        break;
    case SYNTAX_ESCAPED_CSV:
        INDEX_AS(SYNTAX_ESCAPED_CSV);
    }
#undef INDEX_AS
}

#endif
