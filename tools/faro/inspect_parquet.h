/* What faro inspect says of Parquet files. */
#ifndef FARO_INSPECT_PARQUET_H
#define FARO_INSPECT_PARQUET_H

#include <jansson.h>

#include "jobs/inspect_parquet.h"

void print_parquet_summary(const struct input *input, bool verified);
void print_parquet_columns(const struct input *input);

/* NULL is a lack of memory. */
json_t *json_of_parquet(const struct input *input, bool verified);
json_t *json_of_parquet_columns(const struct input *input);

#endif
