/* Private to the feed: takes the input's chunks, in step with the other workers. */
#ifndef JOBS_FEED_CHUNK_H
#define JOBS_FEED_CHUNK_H

#include "jobs/input_screen.h"
#include "jobs/input_supply.h"

/* A range of a split source, and the buffer that it is read into. */
struct claim {
    struct source *source; /* NULL when there is no claim */
    uint64_t begin, end;
    uint64_t base; /* the offset of the buffer's first byte: aligned, and a little before `begin` */
    struct region buffer;
    struct io_op read;
};

/* Set the first three fields and zero the rest. */
struct chunker {
    struct input *input;
    struct worker *worker;
    struct screen screen;
    bool stopped;     /* the owner may set it: claim no more */
    bool has_reserve; /* the chunk holds a larger record than usual */

    struct claim current, ahead;
    struct region summaries;
    size_t longest_head_bytes;     /* of a record that began before a claim's buffer */
    uint64_t gave_ns, gave_cpu_ns; /* when the last chunk was handed over; 0 if not noted */
    bool held_up;                  /* the worker mostly waited while it had that one */
};

/*
 * Ends the last chunk and takes the next, which is empty only at the end. `buffer_bytes` is for
 * all the chunker's buffers.
 */
faro_status chunker_next(struct chunker *chunker, size_t buffer_bytes, struct chunk *chunk);
/* What the buffers hold now. */
size_t chunker_bytes(const struct chunker *chunker);
void chunker_free(struct chunker *chunker);

#endif
