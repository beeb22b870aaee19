/*
 * Decodes any rows of a table, for one thread at a time. It keeps its place between calls, and
 * skips forward by reading only footers and page headers.
 */
#ifndef SOURCE_PARQUET_TABLE_READER_H
#define SOURCE_PARQUET_TABLE_READER_H

#include "source/parquet/staged_rows.h"
#include "source/parquet/table.h"

struct table_reader {
    const struct input *input;
    size_t memory_bytes, spare_bytes;

    struct operand *file;     /* or NULL */
    struct position position; /* of the next row */
    struct row_group_list later_groups;
    uint32_t group_number;
    uint64_t group_begin, group_end; /* rows of the file */
    struct region chunks;
    uint8_t folder_cells[HIVE_CELLS_BYTES];
    size_t folder_bytes;

    struct page_source source;
    struct row_decoder decoder;
    struct staged_rows staged; /* takes over from the decoder, until the row group ends */
};

/* `spare_bytes` more may be used before a row group goes through a temporary file. */
void table_reader_init(struct table_reader *reader, const struct input *input, size_t memory_bytes,
                       size_t spare_bytes);
/* Gives back its file and memory. It stays usable. */
void table_reader_release(struct table_reader *reader);

/*
 * Reads from `from` on, until `output` is satisfied or full, or the file ends. Without a worker it
 * also stops where it would need a temporary file. Release it after that, or after a failure.
 */
faro_status table_reader_read(struct table_reader *reader, struct worker *worker,
                              struct position from, struct row_output *output);

#endif
