/* Checks typed rows that are read from a dataset, since format/row.h trusts its input. */
#ifndef FORMAT_ROW_VALIDATION_H
#define FORMAT_ROW_VALIDATION_H

#include "format/row_schema.h"

/* Shortens *rows to those that are whole. FARO_E_CORRUPT if one is not laid out by `schema`. */
faro_status rows_validate(const struct row_schema *schema, struct bytes *rows);

#endif
