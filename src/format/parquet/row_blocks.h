/*
 * Turns a row group's rows into pages of one column after another.
 *
 * Reading each column from the rows would pass the whole group through the cache every time. So
 * the rows are first cut into *blocks* that fit it, and each block's cells are put in column order:
 *
 *     of fixed width   | the definition of each row, unless the leaf has none | each row's value |
 *     any other        | each row's cell, as it was |
 *
 *     row_blocks_open(); for each column, in order: { row_blocks_next_page() until its last }
 */
#ifndef FORMAT_PARQUET_ROW_BLOCKS_H
#define FORMAT_PARQUET_ROW_BLOCKS_H

#include "format/parquet/write_plan.h"

/* Before a page's values, so that its levels can usually be put there. */
#define PAGE_HEADROOM_BYTES (8 * KIB)
#define ROW_SAMPLE_VALUES 256

/* One column of some whole rows. */
struct column_page {
    uint8_t *repetitions, *definitions; /* if the leaf has such levels */
    size_t row_count, level_count;
    struct plain_values values; /* that are not null */
    bool is_last;
};

/* Set `plan` and `budget`, and zero the rest. */
struct row_blocks {
    const struct write_plan *plan;
    struct budget *budget;

    struct region list;
    size_t count, next;
    struct region repetitions, definitions, values;
};

/* How much must be free before the rows, since blocks move down as they are rearranged. */
size_t row_blocks_headroom(const struct write_plan *plan);
/* Takes over `count` rows, one or more, which are followed by SLACK_BYTES. */
faro_status row_blocks_open(struct row_blocks *blocks, uint8_t *rows, size_t size, size_t count);
/* The page lasts until the next call, and may be overwritten. */
faro_status row_blocks_next_page(struct row_blocks *blocks, uint32_t leaf,
                                 struct column_page *page);
/* Copies up to ROW_SAMPLE_VALUES from all over the column's further pages, of which it has some. */
faro_status row_blocks_sample(struct row_blocks *blocks, uint32_t leaf, struct region *space,
                              struct plain_values *values);
/* Makes the last page's values start `size` bytes into their buffer, or later. */
faro_status row_blocks_make_headroom(struct row_blocks *blocks, struct column_page *page,
                                     size_t size);
void row_blocks_free(struct row_blocks *blocks);

#endif
