#include "source/spooled_bytes.h"

#include <stdlib.h>
#include <unistd.h>

#include "io/file.h"
#include "source/spool.h"

/* An input has three such arrays, which together stay within the budget's share for lists. */
static size_t tail_limit_bytes(const struct job *job)
{
    return job ? MAX(job->work_bytes / 256, 256 * KIB) : SIZE_MAX;
}

/* A job that fits in memory needs no local dir. Without one, the tail grows into the reserve. */
static faro_status write_tail(struct spooled_bytes *bytes, struct job *job)
{
    bytes->lacks_file &= bytes->size < job->reserve_bytes / 4;
    if (bytes->lacks_file)
        return FARO_OK;
    faro_status opening = bytes->file_bytes ? FARO_OK : spool_open(job, &bytes->fd);
    bytes->lacks_file = opening && bytes->size < job->reserve_bytes / 4;
    if (opening)
        return bytes->lacks_file ? FARO_OK : opening;
    uint64_t offset = bytes->file_bytes;
    faro_status status =
        file_write(bytes->fd, SPOOL_NAME, bytes->tail, bytes->size - offset, offset);
    if (!status)
        bytes->file_bytes = bytes->size;
    else if (!offset)
        close(bytes->fd);
    return status;
}

static faro_status grow_tail(struct spooled_bytes *bytes, size_t capacity)
{
    uint8_t *tail = realloc(bytes->tail, capacity);
    if (!tail)
        return fail_memory();
    bytes->tail = tail;
    if (bytes->job)
        TRY(budget_charge(bytes->job->budget, capacity - bytes->capacity));
    bytes->capacity = capacity;
    return FARO_OK;
}

faro_status spooled_set_job(struct spooled_bytes *bytes, struct job *job)
{
    if (bytes->job)
        return FARO_OK;
    if (bytes->capacity > tail_limit_bytes(job))
        TRY(write_tail(bytes, job));
    if (bytes->file_bytes) {
        free(bytes->tail);
        bytes->tail = NULL;
        bytes->capacity = 0;
    }
    TRY(budget_charge(job->budget, bytes->capacity));
    bytes->job = job;
    return FARO_OK;
}

faro_status spooled_append(struct spooled_bytes *bytes, const void *data, size_t size)
{
    size_t limit = tail_limit_bytes(bytes->job), held = bytes->size - bytes->file_bytes;
    if (held && held + size > limit)
        TRY(write_tail(bytes, bytes->job));
    held = bytes->size - bytes->file_bytes;
    size_t most = bytes->lacks_file ? held + limit : limit;
    if (held + size > bytes->capacity)
        TRY(grow_tail(bytes, MAX(held + size, MIN(2 * bytes->capacity, most))));
    memcpy(bytes->tail + held, data, size);
    bytes->size += size;
    return FARO_OK;
}

faro_status spooled_read(const struct spooled_bytes *bytes, uint64_t offset, void *data,
                         size_t size)
{
    size_t done = size;
    if (offset >= bytes->file_bytes)
        memcpy(data, bytes->tail + (offset - bytes->file_bytes), size);
    else
        TRY(file_read(bytes->fd, SPOOL_NAME, data, size, offset, &done));
    return done == size ? FARO_OK : fail(FARO_E_IO, SPOOL_NAME " has been cut short");
}

faro_status spooled_overwrite(struct spooled_bytes *bytes, uint64_t offset, const void *data,
                              size_t size)
{
    if (offset < bytes->file_bytes)
        return file_write(bytes->fd, SPOOL_NAME, data, size, offset);
    memcpy(bytes->tail + (offset - bytes->file_bytes), data, size);
    return FARO_OK;
}

void spooled_free(struct spooled_bytes *bytes)
{
    if (bytes->file_bytes)
        close(bytes->fd);
    if (bytes->job)
        budget_release(bytes->job->budget, bytes->capacity);
    free(bytes->tail);
    *bytes = (struct spooled_bytes){0};
}
