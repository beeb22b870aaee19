/* Private to the batch reader: takes the input's chunks, in step with the other workers. */
#ifndef SOURCE_CHUNK_READER_H
#define SOURCE_CHUNK_READER_H

#include "source/file_range.h"
#include "source/record_filter.h"

/* What a chunk has of one operand. */
struct chunk_part {
    struct position position;
    uint64_t line;
    size_t end; /* an offset in the chunk */
};

/* Set the first three fields and zero the rest. */
struct chunk_reader {
    struct input *input;
    struct worker *worker;
    struct record_filter filter;
    bool stopped;     /* the owner may set it: claim no more */
    bool has_reserve; /* the chunk holds a larger record than usual */

    struct region parts; /* of the last chunk, in order */
    size_t part_count;

    struct file_range current, ahead;
    struct row_claim *claim; /* typed rows that are not in a chunk yet */
    struct region dropped;   /* the filter's bits for all the parts */
    /* A failure after the last chunk's records. It is raised later, as one of those may be bad. */
    struct failure failure;
    struct position failure_position;
    struct region summaries;
    size_t longest_head_bytes;             /* of a record that began before a claim's buffer */
    uint64_t returned_ns, returned_cpu_ns; /* when the last chunk was returned; 0 if not noted */
    bool was_blocked;                      /* the worker mostly waited while it had that one */
};

/*
 * Ends the last chunk and takes the next, which is empty only at the end. `buffer_bytes` is for
 * all the reader's buffers.
 */
faro_status chunk_reader_next(struct chunk_reader *chunks, size_t buffer_bytes,
                              struct chunk *chunk);
/* What the buffers hold now of the reader's own memory. */
size_t chunk_reader_bytes(const struct chunk_reader *chunks);
void chunk_reader_free(struct chunk_reader *chunks);

#endif
