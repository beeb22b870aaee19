/*
 * Lists the segments of a range in reading order, and decodes them.
 *
 * The indexes are held a window of partitions at a time, so memory does not grow with maps times
 * partitions.
 */
#ifndef SHUFFLE_SEGMENTS_H
#define SHUFFLE_SEGMENTS_H

#include "shuffle/member_files.h"

/* Stored bytes of one member. */
struct stretch {
    uint32_t partition, map, member;
    uint64_t offset, size;
};

struct segments {
    struct member_files files;
    struct read_range range;
    uint32_t partition, map; /* where to look next */
    struct stretch peeked;
    struct region offsets; /* for each map, window_capacity + 1 of them */
    uint32_t window_begin, window_end, window_capacity;
};

/* Close `segments` even after a failure. */
faro_status segments_open(struct segments *segments, const struct dataset *dataset,
                          struct read_range range, const struct member_options *options);
/* Takes a zeroed one. */
void segments_close(struct segments *segments);

/* The next segment that is not empty; a size of 0 is the end. Peeking does not use it up. */
faro_status segments_next(struct segments *segments, struct stretch *segment);
faro_status segments_peek(struct segments *segments, struct stretch *segment);
/* The same, with the following segments for as long as they follow in the file too. */
faro_status segments_next_joined(struct segments *segments, struct stretch *stretch);

enum codec segments_codec(const struct segments *segments, uint32_t member);

/* The plain bytes of one stretch after another. Starts as zeroes. */
struct segment_stream {
    struct stretch rest;
    bool ended;
    size_t header_bytes; /* still to be dropped */
    enum codec codec;
    struct decoder *decoder;
};

faro_status segment_stream_start(struct segment_stream *stream, const struct segments *segments,
                                 struct stretch stretch);
/* *done is less than `size` only when the stream has ended. */
faro_status segment_stream_read(struct segment_stream *stream, struct segments *segments,
                                uint8_t *data, size_t size, size_t *done);
void segment_stream_close(struct segment_stream *stream);

#endif
