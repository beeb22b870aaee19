/* Reads a segment as batches of records, with their sort keys if it is to be merged. */
#ifndef DATASET_SEGMENT_RECORDS_H
#define DATASET_SEGMENT_RECORDS_H

#include "base/record_buffer.h"
#include "dataset/segments.h"
#include "key/record_cutter.h"

/* Common to the streams of one reader. Set the first group and zero the rest. */
struct stream_context {
    struct segments *segments;
    const struct key_spec *key; /* for SORTING_BY_KEY */
    size_t batch_bytes;         /* values, keys and offsets; only a single record takes more */

    bool met_long_record; /* one that takes more than a batch */
    struct record_cutter cutter;
    struct record_buffer stored_keys;
};

void stream_context_free(struct stream_context *context);

/* Starts as zeroes. While under way, it holds half of `batch_bytes`, and perhaps a decoder. */
struct record_stream {
    struct stream_context *context;
    struct stored_range segment;
    bool keyed, started;
    struct segment_stream bytes;
    struct region pending;
    size_t begin, end; /* of the bytes in `pending` that have not been handed out */
};

/* Takes no memory yet. The stream's last segment, if it had one, has been read to its end. */
void record_stream_start(struct record_stream *stream, struct stream_context *context,
                         struct stored_range segment, bool keyed);
/* The next records, wholly within `buffer`, or none at the end. */
faro_status record_stream_next(struct record_stream *stream, struct region *buffer,
                               struct records *records);
void record_stream_close(struct record_stream *stream);

#endif
