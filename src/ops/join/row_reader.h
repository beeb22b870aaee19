/*
 * One side's rows, for a team to share out: rendered from an input, or loaded from a spill.
 *
 *     in each worker { open; next, until there are no rows; close }
 */
#ifndef OPS_JOIN_ROW_READER_H
#define OPS_JOIN_ROW_READER_H

#include "ops/join/render.h"
#include "ops/join/state.h"

/* Set `side`, and `input` or `spill`, and zero the rest. */
struct row_source {
    enum join_side side;
    struct input *input;
    struct spill *spill; /* whose blocks are dropped as they are read */

    pthread_mutex_t mutex;        /* for taking a block from the spill */
    bool failed;                  /* taking a block failed, perhaps in the middle of a record */
    _Atomic uint64_t input_bytes; /* read so far */
    _Atomic uint64_t members_met; /* by the renderers of the readers that have closed */
};

/* A source's size: exact if *known, and else a lower bound. Not while workers read it. */
uint64_t row_source_bytes(const struct row_source *source, bool *known);
bool row_source_ended(const struct row_source *source);

/* One worker's reader of a source. It must not move once it is open. */
struct row_reader {
    struct row_source *source;
    struct worker *worker;
    /* The caller may change these two. From a spill, a `piece_bytes` of 0 gives single blocks. */
    size_t batch_bytes;       /* as for batch_reader_next() */
    size_t piece_bytes;       /* as for render_rows() */
    struct position position; /* of the first of the last rows, from an input */

    _Atomic uint64_t *empty_keys; /* of its side */
    struct batch_reader *batches;
    struct input_batch batch;
    uint32_t next;
    struct renderer renderer;

    /* One block is read while the one before is in use. */
    struct region buffers[2];
    struct spill_reading reading;
    bool loading;
    unsigned turn;
    bool collecting; /* the worker's `rows` have yet to be given out */
};

/* `extra_bytes` is as for batch_reader_open(). Call row_reader_close() after a failure too. */
faro_status row_reader_open(struct row_reader *reader, const struct join *join,
                            struct row_source *source, struct worker *worker, size_t extra_bytes);
void row_reader_close(struct row_reader *reader);

/* The rows last until the next call. */
faro_status row_reader_next(struct row_reader *reader, struct records *rows);

#endif
