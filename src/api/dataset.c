/* The public dataset, and its readers, which take the framing off records and refuse misuse. */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/sized_struct.h"
#include "api/writer_options.h"
#include "dataset/read_plan.h"
#include "dataset/reader.h"
#include "ops/callbacks.h"

/* The public dataset is the engine's own, under another name. */
static const struct dataset *dataset_of(const faro_dataset *handle)
{
    return (const struct dataset *)handle;
}

faro_status faro_dataset_open(faro_engine *engine, const char *path, faro_dataset **opened)
{
    struct dataset *dataset;
    *opened = NULL;
    TRY(dataset_open(engine, path, &dataset));
    *opened = (faro_dataset *)dataset;
    return FARO_OK;
}

void faro_dataset_close(faro_dataset *dataset)
{
    dataset_close((struct dataset *)dataset);
}

faro_status faro_dataset_describe(const faro_dataset *handle, faro_description *description)
{
    const struct dataset *dataset = dataset_of(handle);
    const struct schema *schema = &dataset->manifest.schema;
    faro_description ours = {
        .partitions = dataset->partitions,
        .maps = dataset->maps,
        .records = dataset->manifest.records,
        .bytes = dataset->manifest.bytes,
        .framing = framing_of_schema(schema).kind,
        .codec = schema->codec == FARO_CODEC_AUTO ? FARO_CODEC_NONE : schema->codec,
        .header = bytes_public(schema->header),
    };
    return sized_write(description, &ours, sizeof ours);
}

faro_status faro_dataset_plan(const faro_dataset *dataset, uint64_t target_bytes, int split,
                              faro_task_fn *task, void *context)
{
    if (!target_bytes || !task)
        return fail(FARO_E_ARGUMENT, "a plan needs `target_bytes` and `task`");
    struct plan_options options = {.target_bytes = target_bytes, .split = split};
    return plan_tasks(dataset_of(dataset), &options, task, context);
}

/* Enough to keep reads in flight on many disks, or to merge some hundreds of maps at once. */
#define READER_BYTES (32 * MIB)

enum read_mode {
    MODE_UNCHOSEN,
    MODE_RECORDS,
    MODE_READ,
    MODE_SEND,
    MODE_SEGMENTS
};

struct faro_reader {
    struct job job;
    struct callbacks callbacks;
    struct reader *source;
    enum read_mode mode;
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
                                           .framing = framing_of_schema(&dataset->manifest.schema)};
    job_open(&reader->job, dataset->engine, NULL, reader);

    struct reader_options settings = {
        .range = options.range ? *options.range : dataset_whole(dataset),
        .skip_checks = options.skip_checks,
        .unmerged = options.unmerged,
        .memory_bytes = lease_fix(&reader->job.lease, READER_BYTES),
        .order = callbacks_order(&reader->callbacks),
    };
    faro_status status = reader_open(&reader->job, dataset, &settings, &reader->source);
    if (status)
        faro_reader_close(reader);
    else
        *opened = reader;
    return status;
}

void faro_reader_cancel(faro_reader *reader)
{
    reader->job.cancelled = true;
}

void faro_reader_close(faro_reader *reader)
{
    if (!reader)
        return;
    reader_close(reader->source);
    job_close(&reader->job);
    free(reader);
}

static faro_status choose_mode(struct faro_reader *reader, enum read_mode mode)
{
    if (reader->mode != MODE_UNCHOSEN && reader->mode != mode)
        return fail(FARO_E_ARGUMENT, "a reader reads in one way only; open another");
    reader->mode = mode;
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
    return JOB_CALL(&reader->job,
                    choose_mode(reader, MODE_RECORDS) ?: next(reader, records, capacity, count));
}

faro_status faro_reader_read(faro_reader *reader, void *buffer, size_t capacity, size_t *size)
{
    *size = 0;
    return JOB_CALL(&reader->job, choose_mode(reader, MODE_READ)
                                      ?: reader_read(reader->source, buffer, capacity, size));
}

/* splice() and sendfile() have no MSG_NOSIGNAL, so SIGPIPE is held back and then swallowed. */
static faro_status send_without_sigpipe(struct faro_reader *reader, int fd, uint64_t *sent_bytes)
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
    faro_status status = JOB_CALL(&reader->job, choose_mode(reader, MODE_SEND)
                                                    ?: send_without_sigpipe(reader, fd, &sent));
    if (sent_bytes)
        *sent_bytes = sent;
    return status;
}

faro_status faro_reader_next_segment(faro_reader *reader, faro_segment *segment)
{
    struct segment found = {0};
    faro_status status = JOB_CALL(&reader->job, choose_mode(reader, MODE_SEGMENTS)
                                                    ?: reader_next_segment(reader->source, &found));
    if (status || !found.size)
        *segment = (faro_segment){.fd = -1};
    else
        *segment = (faro_segment){found.fd, found.partition, found.map, found.offset, found.size};
    return status;
}
