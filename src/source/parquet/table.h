/*
 * The Parquet files of an input, taken as one table: their schema, the columns that the job reads,
 * and how much memory decoding gets. It is made from all the footers, and never changes after.
 */
#ifndef SOURCE_PARQUET_TABLE_H
#define SOURCE_PARQUET_TABLE_H

#include "format/parquet/footer_read.h"
#include "format/parquet/nesting_check.h"
#include "source/input_state.h"
#include "source/parquet/hive_columns.h"

struct parquet_table {
    struct parquet_footer first; /* the first file's, whose schema all have */
    struct hive_columns hive;
    struct row_schema schema; /* of the rows */
    uint32_t *leaves;         /* of the files' schema: those that are read */
    uint32_t leaf_count;
    struct nesting_check nesting;

    uint64_t rows, row_groups;
    unsigned codecs;   /* a bit for each enum page_codec in use */
    double size_ratio; /* of the rows' bytes to the operands' `expected_bytes` */

    unsigned readers;    /* how many may decode at once */
    size_t reader_bytes; /* set aside for each */
    bool pages_fit;      /* in that, as far as the largest row group tells */
};

/* Sets state->table and what the input says of its rows, and lowers the job's `work_bytes`. */
faro_status parquet_table_open(struct input *input);
/* Takes NULL. */
void parquet_table_close(struct parquet_table *table);

/* Puts a window on a file that has not changed since it was first seen. */
faro_status parquet_file_open(const struct operand *operand, struct file_window *window);
/* Also after a failure. */
void parquet_file_close(const struct operand *operand, struct file_window *window);

#endif
