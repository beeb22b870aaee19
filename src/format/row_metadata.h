/* Some of a schema's metadata describes its rows, and is false once a job has moved them. */
#ifndef FORMAT_ROW_METADATA_H
#define FORMAT_ROW_METADATA_H

#include "format/row_schema.h"

/*
 * Sets *text, which the caller frees, to the entry's corrected value; or to NULL if it needs none.
 */
faro_status row_metadata_correct(const struct metadata_entry *entry, char **text);

#endif
