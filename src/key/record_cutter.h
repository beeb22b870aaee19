/*
 * Turns a chunk of whole records into successive batches, each within a memory allowance.
 *
 * Records stay in the chunk, which is changed only to close the gaps of those left out. One
 * thread calls cutter_start(), then cutter_next() until a batch is empty, and so on for each
 * chunk.
 */
#ifndef KEY_RECORD_CUTTER_H
#define KEY_RECORD_CUTTER_H

#include "format/row_check.h"
#include "key/key.h"

struct row_tally {
    uint64_t count;
    uint64_t line; /* of the first */
};

/* Set the first group and zero the rest. */
struct record_cutter {
    struct budget *budget;
    const struct format *format;
    const struct key_spec *key;      /* NULL for batches without keys */
    const struct row_checks *checks; /* optional */
    size_t extra_bytes;              /* what the caller will need for each record */
    size_t record_limit_bytes;       /* 0 for none */
    /* The records were checked when they were stored. All are kept, and a partial one is left. */
    bool verbatim;

    bool over_limit;                     /* the failure was a record beyond `record_limit_bytes` */
    struct row_tally faults[ROW_FAULTS]; /* since the caller last cleared them */
    /* May be set after cutter_start(): a bit for each byte, set where a record is left out. */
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
void cutter_start(struct record_cutter *cutter, uint8_t *chunk, size_t size, uint64_t line);

/*
 * The next records, valid until the next call; none when the chunk is used up. A batch closes with
 * the record that takes its offsets, keys and extra bytes (not its values) to `memory_bytes`.
 *
 * It also closes before a bad record, and then the next call fails. That message names no place:
 * the line is cutter_line(cutter, 0).
 */
faro_status cutter_next(struct record_cutter *cutter, size_t memory_bytes, struct records *batch);

/*
 * For a chunk of several parts, none of whose records may run on into the next. Once all so far is
 * in batches, this lengthens the chunk to `size`, and goes on filling the last batch.
 */
faro_status cutter_extend(struct record_cutter *cutter, size_t size, size_t memory_bytes,
                          struct records *batch);

/* The line on which a record of the last batch starts. A binary record counts as one line. */
uint64_t cutter_line(const struct record_cutter *cutter, uint32_t ordinal);

/* What is in no batch yet. After a failure, it starts with the bad record. */
static inline struct bytes cutter_rest(const struct record_cutter *cutter)
{
    return (struct bytes){cutter->chunk + cutter->at, cutter->size - cutter->at};
}

/* Gives back the memory. The cutter may be started again. */
void cutter_free(struct record_cutter *cutter);

#endif
