/* Private to the chunk reader: reads the range of a file that a worker has claimed. */
#ifndef SOURCE_FILE_RANGE_H
#define SOURCE_FILE_RANGE_H

#include "source/source.h"

/* A range of a split source, and the buffer that it is read into. */
struct file_range {
    struct source *source; /* NULL when there is no claim */
    uint64_t begin, end;
    uint64_t base; /* the offset of the buffer's first byte: aligned, and a little before `begin` */
    struct region buffer;
    struct io_op read;
};

static inline uint8_t *range_at(const struct file_range *range, uint64_t offset)
{
    return range->buffer.data + (offset - range->base);
}

static inline struct bytes range_piece_at(const struct file_range *range, uint64_t offset)
{
    return (struct bytes){range_at(range, offset), MIN(range->end - offset, SOURCE_PIECE_BYTES)};
}

/* Call it once the range is claimed. With direct I/O, it starts the read. */
faro_status range_start(struct worker *worker, struct file_range *range);
/* Reads it, and puts a summary of each piece in `summaries`. */
faro_status range_read(struct worker *worker, struct file_range *range, struct region *summaries);
/* Extends the buffer back to `start`. */
faro_status range_read_back(struct worker *worker, struct file_range *range, uint64_t start);

#endif
