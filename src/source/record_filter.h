/*
 * Takes comments and bad records out of chunks, for --all-comments and --rejects.
 *
 * It runs before the records are numbered, so the others get the numbers that they would have in a
 * clean file. The price is that only one worker reads at a time.
 */
#ifndef SOURCE_RECORD_FILTER_H
#define SOURCE_RECORD_FILTER_H

#include "source/preamble.h"

/* Set `job` or `comments`, and zero the rest. */
struct record_filter {
    struct batch_options job;  /* what a record must pass, beside the input's own key */
    struct preamble *comments; /* gathers these, and leaves bad records for a later pass */

    struct key_buffer keys;
    struct region dropped;
};

/* source_read_chunk(), with the chunk's `dropped` set if it has records to leave out. */
faro_status record_filter_read_chunk(struct record_filter *filter, struct source *source,
                                     struct worker *worker, const struct chunk_room *room,
                                     struct chunk *chunk);
void record_filter_free(struct record_filter *filter);

/* Reads a rewindable input through, and adds the comments from all of it to its preamble. */
faro_status record_filter_gather_comments(struct input *input);

#endif
