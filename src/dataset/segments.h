/*
 * Lists the segments of a range in reading order, and decodes them.
 *
 * The indexes are held a window of partitions at a time, so memory does not grow with maps times
 * partitions.
 */
#ifndef DATASET_SEGMENTS_H
#define DATASET_SEGMENTS_H

#include "dataset/member_files.h"

/* Stored bytes of one member. */
struct stored_range {
    uint32_t partition, map, member;
    uint64_t offset, size;
};

struct segments {
    struct member_files files;
    faro_range range;
    uint32_t partition, map;     /* where to look next */
    uint32_t member, member_end; /* the same among plain files */
    struct stored_range peeked;
    struct region offsets; /* for each map, window_capacity + 1 of them */
    uint32_t window_begin, window_end, window_capacity;
};

/* Close `segments` even after a failure. */
faro_status segments_open(struct segments *segments, const struct dataset *dataset,
                          faro_range range, const struct member_options *options);
/* Takes a zeroed one. */
void segments_close(struct segments *segments);

/* The next segment that is not empty; a size of 0 is the end. Peeking does not use it up. */
faro_status segments_next(struct segments *segments, struct stored_range *segment);
faro_status segments_peek(struct segments *segments, struct stored_range *segment);
/* The same, with the following segments for as long as they follow in the file too. */
faro_status segments_next_joined(struct segments *segments, struct stored_range *span);

enum codec segments_codec(const struct segments *segments, uint32_t member);

/* The plain bytes of one span after another. Starts as zeroes. */
struct segment_stream {
    struct stored_range rest;
    bool ended;
    size_t header_bytes; /* still to be dropped */
    enum codec codec;
    struct decoder *decoder;
};

faro_status segment_stream_start(struct segment_stream *stream, const struct segments *segments,
                                 struct stored_range span);
/* *done is less than `size` only when the stream has ended. */
faro_status segment_stream_read(struct segment_stream *stream, struct segments *segments,
                                uint8_t *data, size_t size, size_t *done);
void segment_stream_close(struct segment_stream *stream);

#endif
