/*
 * One worker's reader of an input. Together, the readers give out every record once.
 *
 * A reader takes a chunk of the input at a time. It gives that out as one batch, or as several if
 * the records and keys do not fit in its memory. It keeps worker->position and the engine's
 * statistics up to date, and calls worker_check().
 *
 * Call batch_reader_open(), then batch_reader_next() until the batch is empty, then
 * batch_reader_close().
 *
 * Other workers may be waiting for a chunk that this reader holds. So a worker that has not failed
 * must read on until the empty batch; batch_reader_stop() makes that come sooner. Between batches,
 * it may wait only for work on earlier records.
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
     * For a sequential input: how many records come before, over all operands. The next batch has
     * `serial + records.count`, so workers can use it to take turns.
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

/* For a caller that makes a part's keys itself: adds the notes in `buffer` to the warnings. */
faro_status batch_reader_take_notes(struct batch_reader *reader, size_t part,
                                    const struct key_spec *key, struct key_buffer *buffer);

#endif
