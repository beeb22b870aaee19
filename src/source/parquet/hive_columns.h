/* The columns that folders named NAME=VALUE stand for. sink/hive_path.h makes such paths. */
#ifndef SOURCE_PARQUET_HIVE_COLUMNS_H
#define SOURCE_PARQUET_HIVE_COLUMNS_H

#include <limits.h>

#include "format/row_schema.h"

#define HIVE_COLUMNS_MAX 32
/* Enough for the cells of any path. */
#define HIVE_CELLS_BYTES (HIVE_COLUMNS_MAX * (NAME_MAX + 16))

/* Starts as zeroes. `folders` is always the end of a file's path, with the file's own name. */
struct hive_columns {
    bool has_names;
    unsigned count;
    struct hive_column {
        char name[NAME_MAX + 1];
        bool has_integers, has_text;
        uint32_t node; /* in the schema; 0 if the files have such a column themselves */
    } at[HIVE_COLUMNS_MAX];
};

/* Learns the names from the first file, and the types from all. Fails if the names differ. */
faro_status hive_columns_note(struct hive_columns *columns, const char *folders);
faro_status hive_columns_add_to(struct hive_columns *columns, struct row_schema *schema);

/* Writes a file's cells for those that are leaves of `schema`, by their nodes. Returns the end. */
uint8_t *hive_columns_put(const struct hive_columns *columns, const struct row_schema *schema,
                          const char *folders, uint8_t *out);

#endif
