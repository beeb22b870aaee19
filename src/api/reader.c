/* The public reader: the engine's, with framing taken off and misuse refused. */
#include "shuffle/reader.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/callbacks.h"
#include "api/dataset.h"
#include "api/shape.h"
#include "api/sized.h"
#include "api/tenant.h"

/* Enough to keep reads in flight on many disks, or to merge some hundreds of maps at once. */
#define READER_BYTES (32 * MIB)

enum way {
    WAY_UNCHOSEN,
    WAY_RECORDS,
    WAY_READ,
    WAY_SEND,
    WAY_SEGMENTS
};

struct faro_reader {
    struct tenant tenant;
    struct callbacks callbacks;
    struct reader *source;
    enum way way;
    struct selection rest; /* of the records in hand */
    uint32_t partition;    /* theirs */
};

faro_status faro_reader_open(const faro_dataset *handle, const faro_reader_options *given,
                             faro_reader **opened)
{
    const struct dataset *dataset = dataset_of(handle);
    faro_reader_options options;
    *opened = NULL;
    TRY(sized_read(&options, sizeof options, given));
    if (options.compare && dataset->manifest.schema.sorting != SORTING_BY_COMPARE)
        return fail(FARO_E_ARGUMENT, "%s cannot be merged with a comparator", dataset->path);
    struct faro_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return fail_memory();
    reader->callbacks = (struct callbacks){.compare = options.compare,
                                           .context = options.context,
                                           .framing = shape_framing(&dataset->manifest.schema)};
    tenant_open(&reader->tenant, dataset->engine, NULL, reader);

    const faro_range *range = options.range;
    struct reader_options settings = {
        .range = range ? (struct read_range){range->partition_begin, range->partition_end,
                                             range->map_begin, range->map_end}
                       : dataset_whole(dataset),
        .skip_checks = options.skip_checks,
        .unmerged = options.unmerged,
        .memory_bytes = tenant_settle(&reader->tenant, READER_BYTES),
        .order = callbacks_order(&reader->callbacks),
        .cancelled = &reader->tenant.cancelled,
    };
    faro_status status = reader_open(dataset, &settings, &reader->source);
    if (status)
        faro_reader_close(reader);
    else
        *opened = reader;
    return status;
}

void faro_reader_cancel(faro_reader *reader)
{
    reader->tenant.cancelled = true;
}

void faro_reader_close(faro_reader *reader)
{
    if (!reader)
        return;
    reader_close(reader->source);
    tenant_close(&reader->tenant);
    free(reader);
}

static faro_status enter(struct faro_reader *reader, enum way way)
{
    TRY(tenant_enter(&reader->tenant));
    if (reader->way != WAY_UNCHOSEN && reader->way != way)
        return fail(FARO_E_ARGUMENT, "a reader reads in one way only; open another");
    reader->way = way;
    return FARO_OK;
}

static faro_status next(struct faro_reader *reader, faro_record *records, size_t capacity,
                        size_t *count)
{
    const struct framing *framing = &reader->callbacks.framing;
    struct selection *rest = &reader->rest;
    if (framing->kind == FARO_FRAMING_RAW)
        return fail(FARO_E_ARGUMENT, "raw records cannot be told apart; use faro_reader_read()");
    if (!capacity)
        return fail(FARO_E_ARGUMENT, "`capacity` is 0");
    if (!rest->count)
        TRY(reader_next_records(reader->source, rest, &reader->partition));
    size_t given = MIN(capacity, rest->count);
    for (size_t i = 0; i < given; i++) {
        records[i].partition = reader->partition;
        if (!framing_split(framing, selection_value(rest, i), &records[i]))
            return fail(FARO_E_CORRUPT, "a key in partition %u runs past the end of its record",
                        reader->partition);
    }
    if (given)
        *rest = selection_range(rest, given, rest->count);
    *count = given;
    return FARO_OK;
}

faro_status faro_reader_next(faro_reader *reader, faro_record *records, size_t capacity,
                             size_t *count)
{
    *count = 0;
    faro_status status = enter(reader, WAY_RECORDS);
    return tenant_leave(&reader->tenant, status ? status : next(reader, records, capacity, count));
}

faro_status faro_reader_read(faro_reader *reader, void *buffer, size_t capacity, size_t *size)
{
    *size = 0;
    faro_status status = enter(reader, WAY_READ);
    if (!status)
        status = reader_read(reader->source, buffer, capacity, size);
    return tenant_leave(&reader->tenant, status);
}

/* splice() and sendfile() have no MSG_NOSIGNAL, so SIGPIPE is held back and then swallowed. */
static faro_status send_quietly(struct faro_reader *reader, int fd, uint64_t *sent_bytes)
{
    char name[32];
    snprintf(name, sizeof name, "descriptor %d", fd);
    sigset_t broken_pipe, before, pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    sigpending(&pending);
    faro_status status = reader_send(reader->source, fd, name, sent_bytes);
    if (!sigismember(&pending, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

faro_status faro_reader_send(faro_reader *reader, int fd, uint64_t *sent_bytes)
{
    uint64_t sent = 0;
    faro_status status = enter(reader, WAY_SEND);
    if (!status)
        status = send_quietly(reader, fd, &sent);
    if (sent_bytes)
        *sent_bytes = sent;
    return tenant_leave(&reader->tenant, status);
}

faro_status faro_reader_next_segment(faro_reader *reader, faro_segment *segment)
{
    struct segment found = {0};
    faro_status status = enter(reader, WAY_SEGMENTS);
    if (!status)
        status = reader_next_segment(reader->source, &found);
    if (status || !found.size)
        *segment = (faro_segment){.fd = -1};
    else
        *segment = (faro_segment){found.fd, found.partition, found.map, found.offset, found.size};
    return tenant_leave(&reader->tenant, status);
}
