/*
 * One worker's reader of an input. Together, the readers give out every record once.
 *
 * A reader takes a chunk of the input at a time, and gives it out as one batch or, when its records
 * and keys prove too many for the memory, as several. It keeps worker->position and the engine's
 * statistics up to date, and calls worker_check().
 *
 *     batch_reader_open(); batch_reader_next() until the batch is empty; batch_reader_close()
 *
 * Other workers may be waiting on a chunk that this reader holds. So a worker that has not failed
 * goes on until the empty batch, which batch_reader_stop() brings forward, and between batches it
 * waits only for work on earlier records.
 */
#ifndef SOURCE_BATCH_READER_H
#define SOURCE_BATCH_READER_H

#include "runtime/worker.h"
#include "source/input.h"

struct batch_reader;

/* One unbroken stretch of the input. It lasts until the next batch_reader_next(). */
struct input_batch {
    struct records records;     /* empty only at the end */
    struct position position;   /* of the first record */
    struct records unconverted; /* the same, until a read phase converts `records` */
    const struct batch_part *parts;
    size_t part_count;
    /*
     * Of a sequential input: how many records come before, over all operands. As a ticket, it is
     * followed by `serial + records.count`.
     */
    uint64_t serial;
};

faro_status batch_reader_open(struct input *input, struct worker *worker,
                              const struct batch_options *options, struct batch_reader **reader);
/* Takes NULL. */
void batch_reader_close(struct batch_reader *reader);

/*
 * `memory_bytes` covers the reader's buffers, the offsets, the keys and the caller's extra bytes.
 * It may differ from call to call, and takes effect with the next chunk.
 */
faro_status batch_reader_next(struct batch_reader *reader, size_t memory_bytes,
                              struct input_batch *batch);

/*
 * Takes no further chunk: batch_reader_next() gives what the reader holds, then the empty batch.
 * Readers that are opened later go on from there.
 */
void batch_reader_stop(struct batch_reader *reader);

/*
 * Blames a record of the last batch for the present message: puts its file and line in front, and
 * moves worker->position to it. Returns `status`.
 */
faro_status batch_reader_blame(struct batch_reader *reader, uint32_t ordinal, faro_status status);
/* The same for a record that cannot be read: the message also gets the remedy that fits it. */
faro_status batch_reader_reject(struct batch_reader *reader, uint32_t ordinal, faro_status status);

/* For a caller that makes the keys of a part of the last batch: takes the notes in `buffer`. */
faro_status batch_reader_take_notes(struct batch_reader *reader, size_t part,
                                    const struct key_spec *key, struct key_buffer *buffer);

#endif
