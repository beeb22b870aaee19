/* Turns one leaf's pages into the cells of rows (format/row.h), a few hundred rows at a time. */
#ifndef FORMAT_PARQUET_COLUMN_READ_H
#define FORMAT_PARQUET_COLUMN_READ_H

#include "format/parquet/page_read.h"

#define LEVELS_AHEAD 256

/* Set up `pages`, set the next four fields, and zero the rest. */
struct column_decoder {
    struct page_cursor pages;
    uint8_t *space;             /* for the values of one call, if their width is fixed; shared */
    struct pending_cell *cells; /* for the rows of one call, if their cells vary */
    size_t cell_limit_bytes;
    /* For each repetition level, the definition level of the node that it repeats. */
    uint8_t least_definitions[ROW_DEPTH_MAX + 1];

    uint64_t rows_left; /* in the row group, beyond those that are skipped or in `cells` */
    uint64_t skip_rows, skip_entries; /* to be passed over before any is decoded */
    uint32_t first_cell, cell_count;  /* those that are not in rows yet */

    /* Of a repeated leaf. */
    struct region elements;            /* what `cells` point into */
    uint8_t repetitions[LEVELS_AHEAD]; /* the next entries', to see where a row ends */
    uint32_t first_repetition, repetition_count;
    uint8_t last_definition;
};

void column_decoder_start(struct column_decoder *column, const struct column_chunk *chunk,
                          uint64_t rows);
/* It may be started again. */
void column_decoder_free(struct column_decoder *column);
void column_decoder_skip(struct column_decoder *column, uint64_t rows);

/*
 * Gets up to *count rows ready, and lowers *count to how many are: one or more. Cells of varying
 * size are then in `cells`, and the caller counts off those that it has used.
 */
faro_status column_decoder_prepare(struct column_decoder *column, size_t *count);
/* Takes `count` prepared cells of fixed size, and writes cell i at base + at[i]. */
faro_status column_decoder_put_fixed(struct column_decoder *column, size_t count, uint8_t *base,
                                     const uint32_t *at);

#endif
