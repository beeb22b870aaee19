/*
 * Results for the library's caller, who pulls them while the job runs on a team of its own. A
 * writer lends its buffer to the caller and waits to get it back, so a slow caller holds the job
 * up.
 */
#ifndef SINK_ITERATOR_SINK_H
#define SINK_ITERATOR_SINK_H

#include "sink/sink.h"

/* The caller's end. Set `team` with team_start(), and zero the rest. */
struct iterator {
    struct team *team;
    struct format format;
    struct region header;
    size_t header_bytes;
    struct bytes rest;   /* whole records */
    struct region parts; /* of a record that was lent in several buffers */
};

faro_status iterator_sink_open(struct job *job, struct sink_options *options,
                               struct iterator *iterator, struct sink **sink);

/* The next records, or none at the end. */
faro_status iterator_next(struct iterator *iterator, struct job *job, faro_bytes *records,
                          size_t capacity, size_t *count);
void iterator_free(struct iterator *iterator);

#endif
