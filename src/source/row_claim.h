/*
 * Private to the input and its readers: how workers divide typed rows among themselves.
 *
 * A worker claims the next rows of the input, about a chunk of them, and converts them while others
 * claim theirs. Claims are made in order and always finished, so what has been read is a prefix of
 * the input. Parquet and Arrow each have a type of claim, which starts with a struct row_claim.
 */
#ifndef SOURCE_ROW_CLAIM_H
#define SOURCE_ROW_CLAIM_H

#include "format/row_output.h"
#include "source/source.h"

struct row_claim {
    const struct input *input;
    struct position position; /* of the next row */
    uint64_t serial;          /* how many rows of the input come before it */
    uint64_t rows;            /* the most that the next conversion may give */
    size_t room_bytes;        /* how much buffer is worth reserving */
    struct row_claim *next;   /* under the input's mutex */
};

struct row_claim_type {
    /* Leaves *claim NULL at the end of the input. Drop it after a failure too. */
    faro_status (*take)(const struct input *input, struct worker *worker, size_t chunk_bytes,
                        struct row_claim **claim);
    /* Converts rows of one operand, from claim->position on. */
    faro_status (*convert)(struct row_claim *claim, struct worker *worker,
                           struct row_output *output);
    /* Called once `position` and `rows` have moved past `part`. Leaves `rows` 0 only at the end. */
    void (*advance)(struct row_claim *claim, const struct chunk *part);
    /* The claim is no longer listed, and the mutex is not held. */
    void (*release)(struct row_claim *claim);
};

/* Adds a claim to the end of the input's list. The caller holds the mutex. */
void row_claim_begin(struct row_claim *claim, const struct input *input);
/* Sets room_bytes for rows that should take `expected_bytes`. */
void row_claim_expect(struct row_claim *claim, double expected_bytes);

/*
 * Converts the claim's rows of one operand, after room->used_bytes, until the room is full. An
 * empty room gets at least one row. After the last row, the claim is dropped.
 */
faro_status row_claim_read(struct row_claim **claim, struct worker *worker,
                           const struct chunk_room *room, struct chunk *part, bool *is_full);
/* Sets *claim to NULL, which it may be already. */
void row_claim_drop(struct row_claim **claim);

#endif
