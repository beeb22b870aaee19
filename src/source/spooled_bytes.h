/*
 * A growing array of bytes that keeps only its end in memory, and the rest in a temporary file.
 *
 * One thread appends. Once it has finished, any threads may read, and overwrite different bytes.
 */
#ifndef SOURCE_SPOOLED_BYTES_H
#define SOURCE_SPOOLED_BYTES_H

#include "runtime/job.h"

/* Set `job` and zero the rest. */
struct spooled_bytes {
    struct job *job; /* NULL keeps everything in memory, outside of any budget */
    uint64_t size;

    uint64_t file_bytes; /* `fd` is open unless this is 0 */
    int fd;
    bool lacks_file; /* none could be made */
    uint8_t *tail;
    size_t capacity;
};

/* Brings an array that had no job within the budget of `job`. */
faro_status spooled_set_job(struct spooled_bytes *bytes, struct job *job);

faro_status spooled_append(struct spooled_bytes *bytes, const void *data, size_t size);
/* A read or an overwrite must lie within the bytes of one append. */
faro_status spooled_read(const struct spooled_bytes *bytes, uint64_t offset, void *data,
                         size_t size);
faro_status spooled_overwrite(struct spooled_bytes *bytes, uint64_t offset, const void *data,
                              size_t size);
void spooled_free(struct spooled_bytes *bytes);

#endif
