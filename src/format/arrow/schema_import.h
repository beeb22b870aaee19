/* Turns Arrow's schema into one of typed rows, with lists and maps in Parquet's three levels. */
#ifndef FORMAT_ARROW_SCHEMA_IMPORT_H
#define FORMAT_ARROW_SCHEMA_IMPORT_H

#include "format/arrow/type.h"

/* `schema` starts as zeroes, and the caller frees it in any case. A message names the column. */
faro_status arrow_schema_import(const struct ArrowSchema *from, struct row_schema *schema);

/* Sets the `order` in the description of an imported leaf. Fails if it is malformed. */
faro_status arrow_set_order(struct row_schema *schema, uint32_t leaf, struct bytes order);

/*
 * Fails, naming a column, unless two imported schemas have the same names and types. Metadata may
 * differ.
 */
faro_status arrow_schema_compare(const struct row_schema *first, const struct row_schema *other);

#endif
