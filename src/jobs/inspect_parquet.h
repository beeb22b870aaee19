/* Examines Parquet files, as one input. What their footers say is in its table. */
#ifndef JOBS_INSPECT_PARQUET_H
#define JOBS_INSPECT_PARQUET_H

#include "source/input.h"
#include "source/parquet/table.h"

/* Whether a path is a Parquet file, or a directory of those that is no dataset. */
bool path_is_parquet(struct job *job, const char *path);

/* Decodes every page, and checks the checksums that there are, and a dataset's counts. */
faro_status inspect_parquet_verify(struct input *input);

#endif
