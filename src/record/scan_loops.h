/*
 * The body of a scan kernel, for scan_portable.c and scan_avx2.c alone.
 *
 * Input goes by in blocks of 64 bytes, each as a few bit masks. Inside quotes is where the running
 * parity of the quotes is odd, but only if no quote is mere data. So the parity is a guess: the
 * first quote that would open in mid-field is struck out, and the guess is made again.
 */
#ifndef RECORD_SCAN_LOOPS_H
#define RECORD_SCAN_LOOPS_H

#include "record/match.h"
#include "record/scan_kernel.h"

/* What one block hands to the next. */
struct carry {
    enum quoting quoting;
    uint64_t line_start; /* 1 if the next byte starts a line */
    uint64_t lone_cr;    /* 1 if the line so far is one CR */
};

struct block_masks {
    uint64_t terminators;
    uint64_t ends;   /* the terminators outside quotes */
    uint64_t blanks; /* the ends of blank lines */
};

static ALWAYS_INLINE uint64_t find_quoted(const uint8_t *at, size_t size, uint64_t boundaries,
                                          struct carry *carry)
{
    uint64_t quotes = match64(at, '"') & low_bits(size);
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

/* `size` is from 1 to 64. `kind` is a constant, so that each format gets a loop of its own. */
static ALWAYS_INLINE struct block_masks read_block(enum format_kind kind, struct format format,
                                                   const uint8_t *at, size_t size,
                                                   struct carry *carry)
{
    uint64_t terminators = match64(at, format.terminator) & low_bits(size);
    struct block_masks block = {terminators, terminators, 0};
    if (kind == FORMAT_CSV)
        block.ends &= ~find_quoted(at, size, terminators | match64(at, format.separator), carry);
    if (kind != FORMAT_LINES) {
        uint64_t starts = terminators << 1 | carry->line_start;
        uint64_t lone_crs = format.terminator == '\n' ? starts & match64(at, '\r') : 0;
        block.blanks = block.ends & (starts | lone_crs << 1 | carry->lone_cr);
        carry->line_start = terminators >> 63;
        carry->lone_cr = lone_crs >> 63;
    }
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

static ALWAYS_INLINE uint32_t tally_as(enum format_kind kind, struct format format,
                                       const uint8_t *chunk, size_t begin, size_t end,
                                       struct scan_outcome *outcome)
{
    struct carry carry = {outcome->quoting, 0, 0};
    if (begin) {
        carry.line_start = chunk[begin - 1] == format.terminator;
        carry.lone_cr =
            format.terminator == '\n' && chunk[begin - 1] == '\r' && chunk[begin - 2] == '\n';
    }
    uint32_t lines = 0, records = outcome->records, cut = outcome->cut;
    for (size_t at = begin; at < end; at += 64) {
        struct block_masks block = LIKELY(end - at >= 64)
                                       ? read_block(kind, format, chunk + at, 64, &carry)
                                       : read_block(kind, format, chunk + at, end - at, &carry);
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
    if (format->kind == FORMAT_CSV)
        return tally_as(FORMAT_CSV, *format, chunk, begin, end, outcome);
    return tally_as(FORMAT_JSONL, *format, chunk, begin, end, outcome);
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

static ALWAYS_INLINE void index_as(enum format_kind kind, struct format format, struct bytes chunk,
                                   struct slice *slice)
{
    struct carry carry = {QUOTING_POSSIBLE, 1, 0};
    uint32_t *first = slice->at + 1, *out = first, awaited = format.lines;
    uint64_t irregular = 0;
    size_t enough = slice->at[0] + SLICE_BYTES;
    for (size_t at = slice->at[0]; at < chunk.size; at += 64) {
        size_t left = chunk.size - at;
        struct block_masks block = LIKELY(left >= 64)
                                       ? read_block(kind, format, chunk.data + at, 64, &carry)
                                       : read_block(kind, format, chunk.data + at, left, &carry);
        irregular |= block.blanks | (block.terminators ^ block.ends);
        if (kind == FORMAT_LINES && format.lines > 1)
            block.ends = thin_ends(block.ends, format.lines, &awaited);
        out = write_ends(out, at + 1, block.ends);
        if (out >= first + SLICE_RECORDS || (at >= enough && out > first))
            break;
    }
    slice->count = out - first;
    slice->irregular = irregular != 0;
}

static void index_slice(const struct format *format, struct bytes chunk, struct slice *slice)
{
    if (format->kind == FORMAT_CSV)
        index_as(FORMAT_CSV, *format, chunk, slice);
    else if (format->kind == FORMAT_JSONL)
        index_as(FORMAT_JSONL, *format, chunk, slice);
    else
        index_as(FORMAT_LINES, *format, chunk, slice);
}

#endif
