/*
 * Typed rows: the records of columnar formats, while they are in memory or in spills.
 *
 * A row is its size, as in a length-prefixed record, then one *cell* for each leaf of its schema
 * (format/row_schema.h). With `max` as the leaf's greatest definition level, a cell is one of:
 *
 *     of fixed width   | definition:8, unless max is 0 | the value, or zeroes for a null |
 *     of varying size  | varint: the definition of a null, else max + size | the value |
 *     repeated         | varint: the size of the rest | one or more elements |
 *
 *     an element       | repetition:8 | definition:8 | if that is max: the value |
 *
 * An element's value of varying size comes after that size, as a varint. Varints are as short as
 * they can be, so equal rows have equal bytes. No cell depends on another, so columns are dropped
 * and joined by copying. Only our own code makes rows, and nothing here checks them.
 */
#ifndef FORMAT_ROW_H
#define FORMAT_ROW_H

#include "base/varint.h"
#include "format/row_schema.h"

#define ROW_SIZE_BYTES 4

/* A value with its levels. */
struct leaf_value {
    struct bytes bytes; /* empty for a null */
    uint8_t repetition, definition;
};

static inline bool leaf_value_is_null(const struct row_leaf *leaf, const struct leaf_value *value)
{
    return value->definition != leaf->max_definition;
}

/* Reads a cell that is not repeated, and moves *at past it. */
static ALWAYS_INLINE struct leaf_value cell_take(const struct row_leaf *leaf, const uint8_t **at)
{
    unsigned max = leaf->max_definition;
    if (leaf->cell_bytes) {
        uint8_t definition = max ? **at : 0;
        *at += leaf->cell_bytes;
        return (struct leaf_value){{*at - leaf->width, definition == max ? leaf->width : 0},
                                   .definition = definition};
    }
    uint64_t head = varint_take(at), size = head - MIN(head, max);
    *at += size;
    return (struct leaf_value){{*at - size, size}, .definition = MIN(head, max)};
}

/* The elements of a repeated cell. Moves *at past them. */
static ALWAYS_INLINE struct bytes cell_take_elements(const uint8_t **at)
{
    uint64_t size = varint_take(at);
    *at += size;
    return (struct bytes){*at - size, size};
}

/* Cuts the first one off. */
static ALWAYS_INLINE struct leaf_value element_take(const struct row_leaf *leaf,
                                                    struct bytes *elements)
{
    const uint8_t *at = elements->data + 2;
    struct leaf_value value = {{at, 0}, elements->data[0], elements->data[1]};
    if (value.definition == leaf->max_definition) {
        value.bytes.size = leaf->width ?: varint_take(&at);
        value.bytes.data = at;
    }
    take_front(elements, at + value.bytes.size - elements->data);
    return value;
}

/* The end of any cell. */
static ALWAYS_INLINE const uint8_t *cell_end(const struct row_leaf *leaf, const uint8_t *at)
{
    if (leaf->max_repetition)
        cell_take_elements(&at);
    else
        cell_take(leaf, &at);
    return at;
}

/* Finds cells of one row, from left to right. */
struct row_cursor {
    const struct row_schema *schema;
    const uint8_t *at;  /* the end of the last cell of varying size that it has passed */
    uint32_t variables; /* how many it has passed */
};

static inline struct row_cursor row_cursor_of(const struct row_schema *schema, struct bytes row)
{
    return (struct row_cursor){schema, row.data + ROW_SIZE_BYTES, 0};
}

/* The cell of a leaf, which is not before the last one sought. */
static ALWAYS_INLINE const uint8_t *row_seek(struct row_cursor *cursor, uint32_t leaf)
{
    const struct row_leaf *leaves = cursor->schema->leaves;
    while (cursor->variables < leaves[leaf].variables_before) {
        const struct row_leaf *passed = &leaves[cursor->schema->variables[cursor->variables++]];
        cursor->at = cell_end(passed, cursor->at + passed->offset);
    }
    return cursor->at + leaves[leaf].offset;
}

/* The cells of `count` leaves, one or more, from `first` on. The cursor stays at `first`. */
static inline struct bytes row_cells(struct row_cursor *cursor, uint32_t first, uint32_t count)
{
    const uint8_t *begin = row_seek(cursor, first);
    struct row_cursor ahead = *cursor;
    uint32_t last = first + count - 1;
    const uint8_t *end = cell_end(&cursor->schema->leaves[last], row_seek(&ahead, last));
    return (struct bytes){begin, end - begin};
}

/* The most that cell_put() writes. */
static inline size_t cell_bound(const struct row_leaf *leaf, size_t value_size)
{
    return leaf->cell_bytes ?: VARINT_BYTES_MAX + value_size;
}

/* Writes a cell that is not repeated, or a repeated one's that is null. Returns the end. */
static inline uint8_t *cell_put(const struct row_leaf *leaf, struct leaf_value value, uint8_t *out)
{
    if (leaf->max_repetition)
        return mempcpy(out, (uint8_t[]){2, 0, value.definition}, 3);
    if (!leaf->cell_bytes)
        out = varint_put(out, value.definition + value.bytes.size);
    else if (leaf->max_definition)
        *out++ = value.definition;
    if (!value.bytes.size)
        return (uint8_t *)memset(out, 0, leaf->width) + leaf->width;
    return mempcpy(out, value.bytes.data, value.bytes.size);
}

#endif
