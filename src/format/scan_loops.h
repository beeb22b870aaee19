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
static uint64_t find_quoted_slowly(const struct format *format, const uint8_t *at, size_t size,
                                   enum quoting *quoting)
{
    uint64_t inside = 0;
    for (size_t i = 0; i < size; i++) {
        *quoting = quoting_after(format, *quoting, at[i]);
        inside |= (uint64_t)(*quoting >= QUOTING_OPEN) << i;
    }
    return inside;
}

/* Adding a line's first bit to the spaces that follow it carries that bit to the first other byte.
 */
static ALWAYS_INLINE uint64_t find_blanks(const struct format *format, const uint8_t *at,
                                          uint64_t terminators, struct carry *carry)
{
    uint64_t starts = terminators << 1 | carry->blank, spaces = 0, reached;
    carry->blank = terminators >> 63;
    if (LIKELY(!(starts & match64_below(at, ' ' + 1))) || format->blanks == BLANK_NONE)
        return 0;
    for (const char *space = " \t\r"; *space; space++)
        spaces |= format_is_space(format, *space) ? match64(at, *space) : 0;
    carry->blank |= __builtin_add_overflow(starts, spaces, &reached);
    return reached & terminators;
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
        block.blanks = block.ends & find_blanks(format, at, terminators, carry);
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

static uint32_t tally(const struct format *format, const uint8_t *chunk, size_t begin, size_t end,
                      struct scan_outcome *outcome)
{
    switch (syntax_of(format)) {
    case SYNTAX_CSV:
        return tally_as(SYNTAX_CSV, format, chunk, begin, end, outcome);
    case SYNTAX_ESCAPED_CSV:
        return tally_as(SYNTAX_ESCAPED_CSV, format, chunk, begin, end, outcome);
    default:
        return tally_as(SYNTAX_ROWS, format, chunk, begin, end, outcome);
    }
}

/* Writes in fours, wanted or not: that costs less than a branch on the count, which is erratic. */
static ALWAYS_INLINE uint32_t *write_ends(uint32_t *out, uint32_t after_first, uint64_t ends)
{
    uint32_t *last = out + __builtin_popcountll(ends);
    do {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            *out++ = after_first + __builtin_ctzll(ends | (uint64_t)1 << 63);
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

/* What the checks on rows hand from block to block. A set bit in a `doubts` is a reason for one. */
struct audit {
    size_t width;
    uint64_t row_ends; /* of a run of fields that starts with a row's last: those that end rows */
    uint64_t due;      /* how many separators the present row still needs */
    uint64_t width_doubts, quote_doubts;
};

static inline struct audit audit_start(size_t width)
{
    struct audit audit = {.width = width, .due = width - 1};
    for (size_t field = 0; width && field < 64; field += width)
        audit.row_ends |= (uint64_t)1 << field;
    return audit;
}

/* If all rows are as wide as the header, every so many of the fields' ends are rows' ends. */
static ALWAYS_INLINE void audit_widths(struct audit *audit, uint64_t separators, uint64_t ends)
{
    uint64_t stops = separators | ends,
             expected = audit->due < 64 ? audit->row_ends << audit->due : 0;
    audit->width_doubts |= deposit_bits(expected, stops) ^ ends;
    audit->due += __builtin_popcountll(ends) * audit->width - __builtin_popcountll(stops);
}

/* Doubts a separator or terminator that would be in quotes, were the lines CSV. */
static ALWAYS_INLINE void audit_lines(struct audit *audit, const struct format *format,
                                      const uint8_t *at, uint64_t ends, struct carry *carry)
{
    uint64_t quotes = match64(at, '"');
    if (audit->width)
        audit_widths(audit, match64(at, format->separator), ends);
    if (LIKELY(!quotes && carry->quoting != QUOTING_OPEN))
        return;
    uint64_t stops = ends | match64(at, format->separator);
    carry->quoting = carry->quoting == QUOTING_OPEN ? QUOTING_OPEN : QUOTING_POSSIBLE;
    audit->quote_doubts |= stops & find_quoted(quotes, 64, stops, carry);
}

/* Doubts a quote after a backslash. */
static ALWAYS_INLINE void audit_csv(struct audit *audit, const uint8_t *chunk, size_t at,
                                    const struct block_masks *block)
{
    if (audit->width)
        audit_widths(audit, block->separators, block->ends);
    if (block->quotes)
        audit->quote_doubts |=
            block->quotes & (at ? match64(chunk + at - 1, '\\') : match64(chunk, '\\') << 1);
}

/* `checks` may be NULL, as a constant. */
static ALWAYS_INLINE void index_as(enum syntax syntax, const struct format *restrict format,
                                   const struct row_checks *checks, struct bytes chunk,
                                   struct scan_slice *slice)
{
    struct carry carry = {QUOTING_POSSIBLE, 1};
    struct audit audit = audit_start(checks && checks->wide ? checks->width : 0);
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
            audit_csv(&audit, chunk.data, at, &block);
        else if (checks)
            audit_lines(&audit, format, chunk.data + at, block.ends, &carry);
        else if (syntax == SYNTAX_LINES && lines > 1)
            block.ends = thin_ends(block.ends, lines, &awaited);
        out = write_ends(out, at + 1, block.ends);
        if (out >= first + SLICE_RECORDS || (at >= enough && out > first))
            break;
    }
    slice->count = out - first;
    slice->irregular = irregular != 0;
    slice->doubts = (audit.width_doubts ? DOUBT_WIDTH : 0) |
                    (checks && checks->quotes && audit.quote_doubts ? DOUBT_QUOTES : 0);
}

static void index_slice(const struct format *format, const struct row_checks *checks,
                        struct bytes chunk, struct scan_slice *slice)
{
#define INDEX_AS(syntax)                                                                           \
    (checks && (checks->wide || checks->quotes) ? index_as(syntax, format, checks, chunk, slice)   \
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
