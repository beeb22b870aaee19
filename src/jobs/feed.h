/*
 * One worker's tap on an input. Together, the feeds give out every record once.
 *
 * A feed takes a chunk of the input at a time, and gives it out as one batch or, when its records
 * and keys prove too many for the memory, as several. It keeps worker->position and the engine's
 * statistics up to date, and calls worker_check().
 *
 *     feed_open(); feed_next() until the batch is empty; feed_close()
 *
 * Other workers may be waiting on a chunk that this feed holds. So a worker that has not failed
 * goes on until the empty batch, which feed_stop() brings forward, and between batches it waits
 * only for work on earlier records.
 */
#ifndef JOBS_FEED_H
#define JOBS_FEED_H

#include "jobs/input.h"
#include "shuffle/worker.h"

struct feed;

struct feed_options {
    const struct key_spec *key; /* usually input->key; NULL leaves the batches without keys */
    size_t extra_bytes;         /* what the caller spends on each record, out of the same memory */
    /* Optional, for --rejects: fails for a record as the caller would, were it given. */
    faro_status (*check)(void *context, struct bytes record, struct key_buffer *keys);
    void *context;
};

/* One unbroken stretch of one operand. It lasts until the feed's next call to feed_next(). */
struct feed_batch {
    struct records records;   /* empty only at the end */
    struct position position; /* of the first record */
    /*
     * Of a sequential input: how many records come before, over all operands. As a ticket, it is
     * followed by `serial + records.count`.
     */
    uint64_t serial;
};

faro_status feed_open(struct input *input, struct worker *worker,
                      const struct feed_options *options, struct feed **feed);
/* Takes NULL. */
void feed_close(struct feed *feed);

/*
 * `memory_bytes` covers the feed's buffers, the offsets, the keys and the caller's extra bytes.
 * It may differ from call to call, and takes effect with the next chunk.
 */
faro_status feed_next(struct feed *feed, size_t memory_bytes, struct feed_batch *batch);

/*
 * Takes no further chunk: feed_next() gives what the feed holds, then the empty batch. Feeds that
 * are opened later go on from there.
 */
void feed_stop(struct feed *feed);

/*
 * Blames a record of the last batch for the present message: puts its file and line in front, and
 * moves worker->position to it. Returns `status`.
 */
faro_status feed_blame(struct feed *feed, uint32_t ordinal, faro_status status);
/* The same for a record that cannot be read: the message also gets the remedy that fits it. */
faro_status feed_reject(struct feed *feed, uint32_t ordinal, faro_status status);

/* For a caller that makes keys of the last batch itself: takes the notes out of `buffer`. */
faro_status feed_take_notes(struct feed *feed, const struct key_spec *key,
                            struct key_buffer *buffer);

#endif
