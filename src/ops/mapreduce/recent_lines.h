/*
 * A cache of the short lines that a sort buffer took last, with one slot for each key's hash.
 *
 * Mappers that count print the same few lines again and again. A line that equals the last one of
 * its key is only counted, which keeps the order of values and spares the sort, the spills and the
 * merge. Any other line with that hash takes the slot.
 */
#ifndef OPS_MAPREDUCE_RECENT_LINES_H
#define OPS_MAPREDUCE_RECENT_LINES_H

#include "base/memory.h"

#define RECENT_LINE_BYTES 24
/* More would find few further repeats, and would leave the processor's cache. */
#define RECENT_LINES_MAX (128 * KIB)

/* All zeroes is an empty slot. */
struct recent_line {
    uint64_t words[RECENT_LINE_BYTES / 8]; /* padded with zeroes */
    uint32_t copies_at;                    /* of its count, among the buffer's values */
    uint16_t size;
    uint16_t room; /* for more copies, in that count of one byte */
};

/* A slot for a first copy of `line`, which is followed by SLACK_BYTES. */
static ALWAYS_INLINE struct recent_line recent_line_of(struct bytes line)
{
    static const uint64_t ones_then_zeroes[2 * RECENT_LINE_BYTES / 8] = {UINT64_MAX, UINT64_MAX,
                                                                         UINT64_MAX};
    if (line.size > RECENT_LINE_BYTES)
        return (struct recent_line){.size = UINT16_MAX};
    const uint8_t *mask = (const uint8_t *)ones_then_zeroes + RECENT_LINE_BYTES - line.size;
    return (struct recent_line){{load_le64(line.data) & load_le64(mask),
                                 load_le64(line.data + 8) & load_le64(mask + 8),
                                 load_le64(line.data + 16) & load_le64(mask + 16)},
                                .size = (uint16_t)line.size,
                                .room = UINT8_MAX - 1};
}

/* If `line` is what the slot holds, and there is room, adds a copy to its count in `values`. */
static ALWAYS_INLINE bool recent_line_count(struct recent_line *slot,
                                            const struct recent_line *line, uint8_t *values)
{
    if ((slot->words[0] ^ line->words[0]) | (slot->words[1] ^ line->words[1]) |
        (slot->words[2] ^ line->words[2]) | (slot->size ^ line->size) | !slot->room)
        return false;
    values[slot->copies_at] = (uint8_t)(UINT8_MAX - --slot->room);
    return true;
}

#endif
