/*
 * Private to the input and its readers: how workers share the rows of Parquet files.
 *
 * Footers tell how many rows each file has. So a worker claims the next rows, about a chunk of
 * them, whatever row groups and files they lie in, and waits for no other while it decodes them.
 * Claims are made in order and always finished: what has been read is a prefix of the input.
 *
 * A claim comes with a table reader, which is the claim's until its last row has been decoded.
 * There are fewer of those than workers when pages are large.
 */
#ifndef SOURCE_PARQUET_ROW_CLAIMS_H
#define SOURCE_PARQUET_ROW_CLAIMS_H

#include "source/source.h"

struct row_claim;

/* For an input with a table: sets state->claims, and the input's first record. */
faro_status row_claims_open(struct input *input);
/* Takes NULL. */
void row_claims_close(struct row_claims *claims);

/* The bytes of a file that count as read, once `rows` of it have been. */
uint64_t stored_bytes_of_rows(const struct operand *operand, uint64_t rows);

/* *claim is NULL at the end. */
faro_status row_claim_take(const struct input *input, struct worker *worker, size_t chunk_bytes,
                           struct row_claim **claim);
/*
 * Decodes the claim's rows of one file, after room->used_bytes, until the room is full. It gives
 * one row at least if that is empty. After the last, the claim is dropped.
 */
faro_status row_claim_read(struct row_claim **claim, struct worker *worker,
                           const struct chunk_room *room, struct chunk *part, bool *is_full);
/* Sets *claim to NULL, which it may be already. */
void row_claim_drop(struct row_claim **claim);

#endif
