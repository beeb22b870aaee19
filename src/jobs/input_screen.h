/*
 * Private to the input: takes comments and bad records out of chunks, for --all-comments and
 * --rejects.
 *
 * It works on a stream while that is busy, before the records are numbered. So the others have the
 * numbers that they would have in a clean file, at the price of one reader at a time.
 */
#ifndef JOBS_INPUT_SCREEN_H
#define JOBS_INPUT_SCREEN_H

#include "jobs/feed.h"
#include "jobs/input_preamble.h"

/* Set `job` or `comments`, and zero the rest. */
struct screen {
    struct feed_options job;   /* what a record must pass, beside the input's own key */
    struct preamble *comments; /* gathers these, and leaves bad records for a later pass */

    struct key_buffer keys;
    struct region dropped;
};

/* source_read_chunk(), with the chunk's `dropped` set if it has records to leave out. */
faro_status screen_read_chunk(struct screen *screen, struct source *source, struct worker *worker,
                              const struct chunk_room *room, struct chunk *chunk);
void screen_free(struct screen *screen);

/* Reads a rewindable input through, and adds the comments from all of it to its preamble. */
faro_status screen_gather_comments(struct input *input);

#endif
