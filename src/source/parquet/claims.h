/*
 * Private to the input and its readers: claims on the rows of Parquet files (source/row_claim.h).
 *
 * Footers tell how many rows each file has. So a claim may span row groups and files, and its
 * worker waits for no other while it decodes them. Each claim has a table reader of its own. When
 * pages are large, there are fewer readers than workers.
 */
#ifndef SOURCE_PARQUET_CLAIMS_H
#define SOURCE_PARQUET_CLAIMS_H

#include "source/input_state.h"

/* For an input with a table: sets state->parquet_claims, the claim type and the first record. */
faro_status parquet_claims_open(struct input *input);
/* Takes NULL. */
void parquet_claims_close(struct parquet_claims *claims);

/* The bytes of a file that count as read, once `rows` of it have been. */
uint64_t stored_bytes_of_rows(const struct operand *operand, uint64_t rows);

#endif
