/*
 * The shape of a join's output: its columns, its header, and the text that every row has in common.
 *
 * Each record is rendered once, as its *share* of an output row, so that a match costs two copies.
 *
 *     left share    | stamp | text |
 *     right share   | stamp | text, to the line's end | stand-in | size of the stand-in:32 |
 *
 * The stand-in takes the left's place where the row has no match: empty fields, with the key filled
 * in. Only right and full joins have one. Semi and anti joins have no text on the right. A stamp is
 * the start of this big-endian word, as far as the strategy needs it:
 *
 *     | is left:1 | input:23 | record:40 |
 */
#ifndef JOBS_JOIN_SHAPE_H
#define JOBS_JOIN_SHAPE_H

#include "jobs/join/match.h"

#define STAMP_SIDE_BYTES 1
#define STAMP_BYTES 8
#define STAND_IN_SIZE_BYTES 4

enum shape_kind {
    SHAPE_FILTER,  /* the left's records as they are */
    SHAPE_COLUMNS, /* lines or CSV */
    SHAPE_JSON,    /* {"left":...,"right":...} */
};

enum shape_text {
    SHAPE_LINE_END,
    SHAPE_NO_RIGHT, /* follows a left share that has no match */
    SHAPE_TOP,
    SHAPE_MEMBERS, /* and on: "name": for each of the right's columns, where they become JSON */
};

struct shape {
    enum shape_kind kind;
    const struct format *formats[2];
    bool same_format; /* fields are copied as they are */
    bool stand_ins;
    uint8_t stamp_bytes;

    size_t widths[2]; /* in fields, by the header or the first record */
    bool strict[2];   /* the header says how wide every row is */
    size_t key_count; /* 0 for a whole record */
    size_t key_fields[2][COLUMNS_MAX];
    struct arena texts;
};

/* `shape` starts as zeroes, and is closed after a failure too. */
faro_status shape_open(const struct join_options *options, const struct join_key keys[2],
                       struct shape *shape);
void shape_close(struct shape *shape);

/* Followed by SLACK_BYTES. */
static inline struct bytes shape_text(const struct shape *shape, size_t which)
{
    const uint32_t *at = (const uint32_t *)shape->texts.value_at.data + which;
    return (struct bytes){shape->texts.values.data + at[0], at[1] - at[0]};
}

/* Which key column a side's field is, or `key_count` for none. */
static inline size_t shape_key_at(const struct shape *shape, enum join_side side, size_t field)
{
    size_t column = 0;
    while (column < shape->key_count && shape->key_fields[side][column] != field)
        column++;
    return column;
}

static inline uint64_t stamp_make(enum join_side side, struct position position)
{
    return (uint64_t)(side == SIDE_LEFT) << 63 | position.input << 40 | position.record;
}

static inline enum join_side stamp_side(struct bytes share)
{
    return share.data[0] >> 7 ? SIDE_LEFT : SIDE_RIGHT;
}

#endif
