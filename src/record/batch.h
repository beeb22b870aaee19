/*
 * Turns a chunk of whole records into successive batches, each within a memory allowance.
 *
 * Records stay in the chunk, which is changed only to close the gaps of those left out. One
 * thread calls batcher_start(), then batcher_next() until a batch is empty, and so on for each
 * chunk.
 */
#ifndef RECORD_BATCH_H
#define RECORD_BATCH_H

#include "record/key.h"
#include "record/row_check.h"

struct row_tally {
    uint64_t count;
    uint64_t line; /* of the first */
};

/* Set the first group and zero the rest. */
struct batcher {
    struct budget *budget;
    const struct format *format;
    const struct key_spec *key;      /* NULL for batches without keys */
    const struct row_checks *checks; /* optional */
    size_t extra_bytes;              /* what the caller will need for each record */
    size_t record_limit_bytes;       /* 0 for none */

    bool over_limit;                     /* the failure was a record beyond `record_limit_bytes` */
    struct row_tally faults[ROW_FAULTS]; /* since the caller last cleared them */
    /* May be set after batcher_start(): a bit for each byte, set where a record is to be left out.
     */
    const uint8_t *dropped;

    /* Private. */
    uint8_t *chunk;
    size_t size, at;
    uint64_t line;
    uint32_t count, jump_count;
    struct region value_at, key_at, jumps;
    struct key_buffer keys;
};

/*
 * `chunk` starts with a record, on line `line`, is under 4 GiB and is followed by SLACK_BYTES. It
 * ends at a cut or at the end of the input, where the caller has added any missing terminator. A
 * record that is still not whole there (an unclosed quote, say) is a bad record.
 */
void batcher_start(struct batcher *batcher, uint8_t *chunk, size_t size, uint64_t line);

/*
 * The next records, valid until the next call; none when the chunk is used up. A batch closes with
 * the record that takes its offsets, keys and extra bytes (not its values) to `memory_bytes`.
 *
 * It also closes before a bad record, and then the next call fails. That message names no place:
 * the line is batcher_line(batcher, 0).
 */
faro_status batcher_next(struct batcher *batcher, size_t memory_bytes, struct records *batch);

/* The line on which a record of the last batch starts. A binary record counts as one line. */
uint64_t batcher_line(const struct batcher *batcher, uint32_t ordinal);

/* After a failure: the bad record, and all that follows it in the chunk. */
static inline struct bytes batcher_rest(const struct batcher *batcher)
{
    return (struct bytes){batcher->chunk + batcher->at, batcher->size - batcher->at};
}

/* Gives back the memory. The batcher may be started again. */
void batcher_free(struct batcher *batcher);

#endif
