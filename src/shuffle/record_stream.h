/* Cuts a segment into records, with their sort keys if it is to be merged. */
#ifndef SHUFFLE_RECORD_STREAM_H
#define SHUFFLE_RECORD_STREAM_H

#include "shuffle/segments.h"

/* What the streams of one reader share. Set the first group and zero the rest. */
struct record_cutter {
    struct segments *segments;
    const struct key_spec *key; /* for SORTING_BY_KEY */
    size_t batch_bytes;         /* values, keys and offsets; only a single record takes more */

    bool met_long_record; /* one that takes more than a batch */
    struct region value_at, key_at;
    struct key_buffer keys;
};

void record_cutter_free(struct record_cutter *cutter);

/* Starts as zeroes. While under way, it holds half of `batch_bytes`, and perhaps a decoder. */
struct record_stream {
    struct record_cutter *cutter;
    struct stretch segment;
    bool keyed, started;
    struct segment_stream bytes;
    struct region pending;
    size_t begin, end; /* of the bytes in `pending` that have not been handed out */
};

/* Takes no memory yet. The stream's last segment, if it had one, has been read to its end. */
void record_stream_start(struct record_stream *stream, struct record_cutter *cutter,
                         struct stretch segment, bool keyed);
/* The next records, wholly within `buffer`, or none at the end. */
faro_status record_stream_next(struct record_stream *stream, struct region *buffer,
                               struct records *records);
void record_stream_close(struct record_stream *stream);

#endif
