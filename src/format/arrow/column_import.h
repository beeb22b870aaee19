/* Turns one leaf of an Arrow batch into the cells of a few hundred rows. */
#ifndef FORMAT_ARROW_COLUMN_IMPORT_H
#define FORMAT_ARROW_COLUMN_IMPORT_H

#include "base/pack.h"
#include "format/arrow/fields.h"

#define ROW_PIECE_ROWS 256

/* One leaf of a batch. A *slot* is a place in an array, with the array's offset added. */
struct arrow_column {
    const struct row_leaf *leaf;
    size_t depth;
    const struct arrow_field *path[ARROW_DEPTH_MAX], *field;
    const struct ArrowArray *arrays[ARROW_DEPTH_MAX];
    const struct ArrowArray *values; /* the last of those, or its dictionary */
    int64_t first_slot;              /* of row 0 in the first, before that array's offset */
    const char *fault;               /* set if the data is bad; the loops go on safely */
};

/* Row i has its first cell at base + starts[i], and that of the next leaf goes to base + at[i]. */
struct row_piece {
    int64_t first_row;
    size_t count;
    uint8_t *base;
    uint32_t at[ROW_PIECE_ROWS], starts[ROW_PIECE_ROWS + 1];
};

/* The batch has passed arrow_batch_check(). */
void arrow_column_find(struct arrow_column *column, const struct arrow_fields *fields,
                       const struct ArrowArray *batch, uint32_t leaf);
/* Adds the sizes of cells that vary to those of their rows. */
void arrow_column_measure(struct arrow_column *column, int64_t row, size_t count,
                          uint64_t *restrict sizes);
/* Writes a cell in each row, and moves the piece past them. */
void arrow_column_put(struct arrow_column *column, struct row_piece *piece);
/* Fails, naming the column, if either has met a fault. */
faro_status arrow_column_check(const struct arrow_fields *fields,
                               const struct arrow_column *column);

/* Adds the values of a leaf's dictionary to `order`, as struct arrow_description has them. */
faro_status arrow_dictionary_list(const struct arrow_fields *fields, const struct ArrowArray *batch,
                                  uint32_t leaf, size_t most_bytes, struct packer *order);

#endif
