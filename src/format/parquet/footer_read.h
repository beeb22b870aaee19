/*
 * Reads a file's footer. One with many columns and row groups may be larger than the budget, so
 * only the schema is kept. Row groups are read from the file one after another, when they are due.
 */
#ifndef FORMAT_PARQUET_FOOTER_READ_H
#define FORMAT_PARQUET_FOOTER_READ_H

#include "codec/page.h"
#include "format/parquet/file_window.h"
#include "format/row_schema.h"

/* So that sums over all files cannot overflow. */
#define PARQUET_ROWS_MAX ((uint64_t)1 << 40)

/* The row groups that have not been read yet. */
struct row_group_list {
    uint64_t offset;
    uint32_t count;
};

/* Starts as zeroes. */
struct parquet_footer {
    struct row_schema schema;
    struct row_group_list groups;
    struct short_text writer;

    struct budget *budget;
    size_t charged_bytes; /* for the schema */
};

/* One leaf's part of a row group. Its sizes are only fit for estimates: writers get them wrong. */
struct column_chunk {
    uint64_t offset;      /* of its first page */
    uint64_t value_count; /* nulls included */
    uint64_t page_bytes;  /* decompressed */
    uint64_t text_bytes;  /* of its values of varying size, or 0 if the file does not say */
    enum page_codec codec;
};

/* Whether these first or last bytes are those of a Parquet file, which may be encrypted. */
bool parquet_is_magic(const uint8_t *four_bytes);

/* Free it even after a failure. No message here names the file. */
faro_status parquet_footer_read(struct file_window *file, bool with_metadata,
                                struct parquet_footer *footer);
void parquet_footer_free(struct parquet_footer *footer);

/* Takes the first of `groups`. There is one of `chunks` for each leaf of the file's `schema`. */
faro_status row_group_read(struct file_window *file, const struct row_schema *schema,
                           struct row_group_list *groups, struct column_chunk *chunks,
                           uint64_t *rows);

#endif
