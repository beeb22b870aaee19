/*
 * The shape of a join's output: its columns, its header, and the text that every row has in common.
 *
 * Each record is rendered once, as a *fragment* of an output row, so that a match costs two copies.
 *
 *     left fragment    | row id | text |
 *     right fragment   | row id | text, to the line's end | stand-in | size of the stand-in:32 |
 *
 * The stand-in takes the left's place where the row has no match: empty fields, with the key filled
 * in. Only right and full joins have one. Semi and anti joins have no text on the right. A row id
 * is the start of this big-endian word, as far as the strategy needs it:
 *
 *     | is left:1 | input:23 | record:40 |
 */
#ifndef OPS_JOIN_ROW_LAYOUT_H
#define OPS_JOIN_ROW_LAYOUT_H

#include "ops/join/typed_layout.h"

#define ROW_ID_SIDE_BYTES 1
#define ROW_ID_BYTES 8
#define STAND_IN_SIZE_BYTES 4

enum layout_kind {
    LAYOUT_FILTER,  /* the left's records as they are */
    LAYOUT_COLUMNS, /* lines or CSV */
    LAYOUT_JSON,    /* {"left":...,"right":...} */
    LAYOUT_TYPED,   /* cells for text, and room on the left for the row's size */
};

enum layout_text {
    LAYOUT_LINE_END,
    LAYOUT_NO_RIGHT, /* follows a left fragment that has no match */
    LAYOUT_PREAMBLE,
    LAYOUT_MEMBERS, /* and on: "name": for each of the right's columns, where they become JSON */
};

struct row_layout {
    enum layout_kind kind;
    const struct format *formats[2];
    bool same_format; /* fields are copied as they are */
    bool stand_ins;
    uint8_t row_id_bytes;

    size_t widths[2]; /* in fields, by the header or the first record */
    bool strict[2];   /* the header says how wide every row is */
    size_t key_count; /* 0 for a whole record */
    size_t key_fields[2][COLUMNS_MAX];
    struct record_buffer texts;
    struct typed_layout typed;
};

/* `layout` starts as zeroes. Close it after a failure too. */
faro_status layout_open(const struct join_options *options, const struct join_key keys[2],
                        struct row_layout *layout);
void layout_close(struct row_layout *layout);

/* Followed by SLACK_BYTES. */
static inline struct bytes layout_text(const struct row_layout *layout, size_t which)
{
    const uint32_t *at = (const uint32_t *)layout->texts.value_at.data + which;
    return (struct bytes){layout->texts.values.data + at[0], at[1] - at[0]};
}

/* Which key column a side's field is, or `key_count` for none. */
static inline size_t layout_key_at(const struct row_layout *layout, enum join_side side,
                                   size_t field)
{
    size_t column = 0;
    while (column < layout->key_count && layout->key_fields[side][column] != field)
        column++;
    return column;
}

static inline uint64_t row_id_make(enum join_side side, struct position position)
{
    return (uint64_t)(side == SIDE_LEFT) << 63 | position.input << 40 | position.record;
}

static inline enum join_side row_id_side(struct bytes fragment)
{
    return fragment.data[0] >> 7 ? SIDE_LEFT : SIDE_RIGHT;
}

#endif
