/* Turns a file's list of SchemaElements into a schema of typed rows. */
#ifndef FORMAT_PARQUET_SCHEMA_READ_H
#define FORMAT_PARQUET_SCHEMA_READ_H

#include "format/parquet/thrift_read.h"
#include "format/row_schema.h"

/* `reader` has a window, and stands at the list. Each node's annotation is its whole element. */
faro_status parquet_schema_read(struct thrift_reader *reader, enum thrift_type type,
                                struct row_schema *schema);

/*
 * Fails, naming a column of `other`, unless rows mean the same under both. Field ids may differ,
 * and so may the names that writers make up inside lists and maps.
 */
faro_status parquet_schema_compare(const struct row_schema *first, const struct row_schema *other);

/* For messages: a type such as "int64", "decimal(15,2)", "timestamp(us, UTC)" or "list". */
struct short_text parquet_type_name(const struct row_node *node);

/* The bytes of a value in a row, or 0 for the two kinds of byte array. */
uint32_t parquet_physical_width(enum physical_type type);

#endif
