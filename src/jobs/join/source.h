/*
 * One side's rows, for a team to share out: rendered from an input, or loaded from a spill.
 *
 *     in each worker { tap_open(); tap_next() until there are no rows; tap_close() }
 */
#ifndef JOBS_JOIN_SOURCE_H
#define JOBS_JOIN_SOURCE_H

#include "jobs/join/render.h"
#include "jobs/join/state.h"

/* Set `side`, and `input` or `spill`, and zero the rest. */
struct source {
    enum join_side side;
    struct input *input;
    struct spill *spill; /* whose blocks are dropped as they are read */

    _Atomic size_t next_block;
    _Atomic uint64_t input_bytes; /* read so far */
    _Atomic uint64_t members_met; /* by the renderers of the taps that have closed */
};

/* What a source has: exactly where *known, and at least that otherwise. Between teams only. */
uint64_t source_bytes(const struct source *source, bool *known);
bool source_ended(const struct source *source);

/* One worker's draw on a source. It does not move once it is open. */
struct tap {
    struct source *source;
    struct worker *worker;
    size_t feed_bytes;        /* the caller may change these two: as for feed_next() ... */
    size_t piece_bytes;       /* ... and for render_rows() */
    struct position position; /* of the first of the last rows, from an input */

    _Atomic uint64_t *empty_keys; /* of its side */
    struct feed *feed;
    struct feed_batch batch;
    uint32_t next;
    struct renderer renderer;

    /* One block is read while the one before is in use. */
    struct region buffers[2];
    struct spill_load load;
    size_t loading; /* which block, or SIZE_MAX */
    unsigned turn;
};

/* `extra_bytes` is as for feed_open(). Call tap_close() after a failure too. */
faro_status tap_open(struct tap *tap, const struct join *join, struct source *source,
                     struct worker *worker, size_t extra_bytes);
void tap_close(struct tap *tap);

/* The rows last until the next call. */
faro_status tap_next(struct tap *tap, struct records *rows);

#endif
