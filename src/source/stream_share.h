/*
 * Private to the input and its readers: how workers share a stream, so that none does much alone.
 *
 * A worker holds the stream only to fetch its share: plain bytes, or whole compressed frames. It
 * decodes and summarizes them while others do theirs. Then, in the order of fetching, it puts the
 * start of its first record before them, and leaves the start of the next share's in the source.
 *
 *     buffer: | lead, for that start | plain bytes from the stream | frames | what they hold |
 *
 * Frames that prove damaged are given back, with all shares after them. The stream's own decoder
 * then meets the damage, and reports it as it would have without sharing.
 *
 * Between two shares, the start of a long record is held without the readers' reserve. So a stream
 * is shared only while no other is read.
 */
#ifndef SOURCE_STREAM_SHARE_H
#define SOURCE_STREAM_SHARE_H

#include "source/source.h"

/*
 * For planning: whether a file starts with frames that all workers could decode side by side.
 * Raises *room_bytes to the buffer that each would need for that, however small its chunks are.
 */
bool share_suits_operand(const struct job *job, const struct operand *operand, size_t *room_bytes);
/* Takes those buffers out of the job's memory, unless some has been set aside already. */
void share_set_room_aside(struct input *input, size_t room_bytes);

/* Whether a source that is not split should be shared from now on. The caller holds the mutex. */
bool share_suits_source(const struct source *source, const struct worker *worker,
                        size_t buffer_bytes);

/*
 * Takes a chunk of a source that the caller has made busy, then frees or drops the source. The
 * chunk may be empty. After a failure, it holds the records that came before.
 */
faro_status share_read_chunk(struct source *source, struct worker *worker,
                             const struct chunk_room *room, struct region *summaries,
                             struct chunk *chunk);

#endif
