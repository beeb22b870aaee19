/* Copies a file's key-value metadata to files that have other rows, or another order. */
#ifndef FORMAT_PARQUET_METADATA_WRITE_H
#define FORMAT_PARQUET_METADATA_WRITE_H

#include "base/pack.h"
#include "format/row_schema.h"

/* Adds a KeyValue to `out` for each entry, less what is known to describe the old rows. */
faro_status metadata_write(const struct row_schema *schema, struct packer *out, uint32_t *count);

#endif
