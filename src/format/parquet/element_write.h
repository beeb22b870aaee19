/* The SchemaElement of a node: as its file had it, or else as its type is usually written. */
#ifndef FORMAT_PARQUET_ELEMENT_WRITE_H
#define FORMAT_PARQUET_ELEMENT_WRITE_H

#include "base/pack.h"
#include "format/parquet/constants.h"
#include "format/parquet/statistics.h"
#include "format/row_schema.h"

void element_write(const struct row_node *node, struct packer *out);

/* Of a leaf. */
enum physical_type element_physical_type(const struct row_node *leaf);
enum value_order element_order(const struct row_node *leaf);

#endif
