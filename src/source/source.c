/* Opens operands of each kind, and reads them as streams of bytes. */
#include "source/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataset/reader.h"
#include "io/file.h"

#define ENCODED_BYTES (128 * KIB)
/* What a decoder holds beside its window, with the buffers of the source. */
#define DECODER_BYTES (512 * KIB + ENCODED_BYTES + SOURCE_PIECE_BYTES)
/* How soon a worker that waits on a silent pipe notices that the job has failed. */
#define PIPE_POLL_MS 100

struct bytes source_read_head(const struct operand *operand, uint8_t *buffer, size_t capacity)
{
    int fd = operand->kind == OPERAND_FILE && !operand->is_open
                 ? open(operand->name, O_RDONLY | O_CLOEXEC)
                 : -1;
    ssize_t size = fd < 0 ? 0 : read(fd, buffer, capacity);
    if (fd >= 0)
        close(fd);
    return (struct bytes){buffer, MAX(size, 0)};
}

/* This is an estimate from the first frame. The decoder itself enforces the limit. */
static size_t plan_decoder(struct job *job, const struct operand *operand)
{
    uint8_t head[KIB];
    size_t window_bytes =
        decoder_window_bytes(operand->codec, source_read_head(operand, head, sizeof head));
    if (window_bytes > job->record_limit_bytes)
        job_set_aside(job, window_bytes);
    return DECODER_BYTES + window_bytes;
}

static size_t reader_bytes(const struct job *job)
{
    return MIN(job->work_bytes / 8 / job->workers, 16 * MIB);
}

size_t source_plan_memory(struct job *job, const struct operand *operand)
{
    if (operand->kind == OPERAND_DATASET)
        return reader_bytes(job);
    return operand->codec == CODEC_NONE ? 0 : plan_decoder(job, operand);
}

unsigned source_dataset_descriptors(const struct job *job)
{
    return MAX(job->engine->machine.descriptors / 8 / job->workers, 4);
}

faro_status input_blame(const struct input *input, size_t index, uint64_t line, faro_status status)
{
    uint32_t partition = input->state->range.partition_begin;
    struct operand *operand;
    faro_status loading = operand_table_load(input->state->operands, index, &operand);
    if (loading)
        status = loading;
    else if (partition)
        status = fail_at(status, "%s, from partition %" PRIu32 ", line %" PRIu64, operand->name,
                         partition, line);
    else if (format_is_text(&input->format))
        status = fail_at(status, "%s:%" PRIu64, operand->name, line);
    else
        status = fail_at(status, "%s: %s %" PRIu64, operand->name,
                         input->format.kind == FORMAT_TYPED ? "row" : "record", line);
    free(operand);
    return status;
}

faro_status source_refuse_shrunk(const struct source *source)
{
    return fail(FARO_E_IO, "%s shrank while it was being read; run again when it is at rest",
                source->operand->name);
}

/* A file may grow until it is first opened. A second pass must see what the first one saw. */
static faro_status check_unchanged(struct source *source, const struct stat *now)
{
    struct operand *operand = source->operand;
    struct input_state *state = source->input->state;
    if (operand_is_unchanged(operand, now))
        return FARO_OK;
    if (source->index < state->frozen_count)
        return fail(FARO_E_IO, "%s changed between two readings; run again when it is at rest",
                    operand->name);
    if (operand->kind == OPERAND_FILE && (uint64_t)now->st_size < operand->end)
        return source_refuse_shrunk(source);
    operand->device = now->st_dev;
    operand->inode = now->st_ino;
    operand->modified = now->st_mtim;
    operand->end = (uint64_t)now->st_size;
    return operand_table_update(state->operands, source->index, operand);
}

static faro_status open_dataset(struct source *source)
{
    struct job *job = source->input->job;
    const struct operand *operand = source->operand;
    const struct input_state *state = source->input->state;
    struct reader_options options = {.range = state->range,
                                     .memory_bytes = reader_bytes(job),
                                     .descriptors = source_dataset_descriptors(job)};
    source->dataset = state->dataset;
    if (!source->dataset) {
        struct stat now;
        if (stat(operand->name, &now))
            return fail_errno("cannot read %s", operand->name);
        TRY(check_unchanged(source, &now));
        TRY(dataset_open_remaining(job->engine, operand->name, &source->dataset));
        options.range = dataset_whole(source->dataset);
        /* The user has heard only of the shards that were missing at the start. */
        if (source->dataset->manifest.bytes != operand->expected_bytes)
            TRY(dataset_check_present(source->dataset, options.range));
    }
    /* To GNU sort, a header is a line like any other. */
    struct bytes preamble = source->dataset->manifest.schema.header;
    if (state->options.raw && preamble.size) {
        TRY(region_reserve(&source->ahead, job->budget, preamble.size));
        memcpy(source->ahead.data, preamble.data, preamble.size);
        source->ahead_end = preamble.size;
    }
    return reader_open(job, source->dataset, &options, &source->reader);
}

static faro_status open_file(struct source *source)
{
    struct job *job = source->input->job;
    const struct operand *operand = source->operand;
    /* A named pipe's writer is waited for in poll(), where a cancel is noticed. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | (operand->kind == OPERAND_FILE ? 0 : O_NONBLOCK);
    source->fd = operand->is_open ? operand->fd : open(operand->name, flags);
    struct stat now = {0};
    if (!operand->read && (source->fd < 0 || fstat(source->fd, &now)))
        return fail_errno("cannot read %s", operand->name);
    if (operand->kind == OPERAND_FILE)
        TRY(check_unchanged(source, &now));
    else
        file_widen_pipe(source->fd);
    source->offset = operand->begin;
    if (operand->codec == CODEC_NONE)
        return FARO_OK;
    TRY(region_reserve(&source->encoded, job->budget, ENCODED_BYTES));
    return decoder_open(operand->codec, job->budget, job->engine->window_limit_bytes,
                        &source->decoder);
}

faro_status source_open(struct source *source, const struct input *input,
                        const struct worker *worker)
{
    source->input = input;
    source->fd = -1;
    TRY(operand_table_load(input->state->operands, source->index, &source->operand));
    TRY(source->operand->kind == OPERAND_DATASET ? open_dataset(source) : open_file(source));
    return source_look_further(source, worker);
}

void source_close(struct source *source)
{
    if (source->operand && source->fd >= 0 && !source->operand->is_open)
        close(source->fd);
    decoder_close(source->decoder);
    transcoder_close(&source->transcoder);
    reader_close(source->reader);
    if (source->dataset && source->dataset != source->input->state->dataset)
        dataset_close(source->dataset);
    region_free(&source->encoded);
    region_free(&source->ahead);
    free(source->operand);
}

static faro_status poll_and_read(struct source *source, const struct worker *worker, uint8_t *data,
                                 size_t size, size_t *done)
{
    for (*done = 0; *done < size;) {
        struct pollfd pipe = {.fd = source->fd, .events = POLLIN};
        if (poll(&pipe, 1, PIPE_POLL_MS) == 0) {
            TRY(worker ? worker_check(worker) : job_check(source->input->job));
            continue;
        }
        ssize_t got = read(source->fd, data + *done, size - *done);
        if (got == 0)
            break;
        if (got > 0)
            *done += (size_t)got;
        else if (errno != EINTR && errno != EAGAIN)
            return fail_errno("cannot read %s", source->operand->name);
    }
    return FARO_OK;
}

static faro_status read_pipe(struct source *source, const struct worker *worker, uint8_t *data,
                             size_t size, size_t *done)
{
    struct profiled_disk *disk = profiled_call_begin(source->fd);
    faro_status status = poll_and_read(source, worker, data, size, done);
    profiled_call_end(disk, false, *done);
    return status;
}

static faro_status read_file(struct source *source, uint8_t *data, size_t size, size_t *done)
{
    const struct operand *operand = source->operand;
    TRY(file_read(source->fd, operand->name, data, size, source->offset, done));
    source->offset += *done;
    /* Files in /sys end before their stated size, but go on stating it. */
    struct stat now;
    if (*done < size && source->offset < operand->end &&
        (fstat(source->fd, &now) || (uint64_t)now.st_size != operand->end))
        return source_refuse_shrunk(source);
    return FARO_OK;
}

static faro_status read_from_caller(struct source *source, uint8_t *data, size_t size, size_t *done)
{
    const struct operand *operand = source->operand;
    *done = 0;
    for (size_t got = 1; got && *done < size; *done += got) {
        TRY(job_check(source->input->job));
        got = operand->read(operand->read_context, data + *done, size - *done);
        if (got > size - *done)
            return fail(FARO_E_IO, "cannot read %s: its function failed", operand->name);
    }
    return FARO_OK;
}

static faro_status read_stored(struct source *source, const struct worker *worker, uint8_t *data,
                               size_t size, size_t *done)
{
    if (source->reader)
        TRY(reader_read(source->reader, data, size, done));
    else if (source->operand->read)
        TRY(read_from_caller(source, data, size, done));
    else if (source->operand->kind == OPERAND_FILE)
        TRY(read_file(source, data, size, done));
    else
        TRY(read_pipe(source, worker, data, size, done));
    source->read_bytes += *done;
    return FARO_OK;
}

faro_status source_blame_text(const struct source *source, struct bytes text, faro_status status)
{
    const struct format *format = &source->input->format;
    uint64_t lines = format_is_text(format) ? scan_count(text, format->terminator) : 0;
    return input_blame(source->input, source->index, source->scan.lines + lines + 1, status);
}

faro_status source_read_plain(struct source *source, const struct worker *worker, uint8_t *data,
                              size_t size, bool stops_at_frame, size_t *done, bool *is_undecodable)
{
    if (!source->decoder)
        return read_stored(source, worker, data, size, done);
    decoder_stop_between_frames(source->decoder, stops_at_frame);
    faro_status status;
    for (*done = 0;;) {
        size_t produced = 0;
        bool is_idle = decoder_is_between_frames(source->decoder) && !source->undecoded.size;
        status =
            decoder_run(source->decoder, &source->undecoded, data + *done, size - *done, &produced);
        *done += produced;
        if (status != FARO_OK || *done == size ||
            (stops_at_frame && !is_idle && decoder_is_between_frames(source->decoder)))
            break;
        if (source->encoded_ended) {
            status = decoder_finish(source->decoder);
            break;
        }
        source->undecoded.data = source->encoded.data;
        TRY(read_stored(source, worker, source->encoded.data, ENCODED_BYTES,
                        &source->undecoded.size));
        source->encoded_ended = source->undecoded.size < ENCODED_BYTES;
    }
    *is_undecodable = status != FARO_OK;
    return status;
}

struct byte_reader {
    struct source *source;
    const struct worker *worker;
};

static faro_status read_bytes(void *context, uint8_t *data, size_t size, size_t *done)
{
    const struct byte_reader *reader = context;
    *done = 0;
    if (!size)
        return FARO_OK;
    bool is_undecodable = false;
    faro_status status =
        source_read_plain(reader->source, reader->worker, data, size, false, done, &is_undecodable);
    return is_undecodable ? source_blame_text(reader->source, (struct bytes){data, *done}, status)
                          : status;
}

static faro_status read_text(struct source *source, const struct worker *worker, uint8_t *data,
                             size_t size, size_t *done)
{
    struct byte_reader reader = {source, worker};
    if (!source->transcoder.encoding)
        return read_bytes(&reader, data, size, done);
    faro_status status =
        transcoder_read(&source->transcoder, read_bytes, &reader, data, size, done);
    return status && source->transcoder.invalid
               ? source_blame_text(source, (struct bytes){data, *done}, status)
               : status;
}

faro_status source_read_fresh(struct source *source, const struct worker *worker, uint8_t *data,
                              size_t size, size_t *done)
{
    for (*done = 0; *done < size && !source->drained;) {
        size_t got;
        TRY(read_text(source, worker, data + *done, size - *done, &got));
        source->drained = got < size - *done;
        if (source->has_cr_ends)
            got = line_ends_convert(&source->line_ends, &source->input->format, data + *done, got);
        *done += got;
    }
    source->decoded_bytes += *done;
    return FARO_OK;
}

faro_status source_transcode(struct source *source, const struct worker *worker,
                             const char *encoding)
{
    _Static_assert(SOURCE_PROBE_BYTES <= TRANSCODER_BYTES / 4, "a transcoder takes over the probe");
    TRY(transcoder_open(&source->transcoder, encoding, source->input->job->budget,
                        source_ahead(source), source->drained));
    source->ahead_end = source->decoded_bytes = 0;
    source->drained = false;
    return source_look_further(source, worker);
}

void source_convert_line_ends(struct source *source)
{
    source->has_cr_ends = true;
    source->decoded_bytes = source->ahead_end = line_ends_convert(
        &source->line_ends, &source->input->format, source->ahead.data, source->ahead_end);
}

faro_status source_look_further(struct source *source, const struct worker *worker)
{
    struct bytes kept = source_ahead(source);
    if (source->ahead_at)
        memmove(source->ahead.data, kept.data, kept.size);
    source->ahead_at = 0;
    source->ahead_end = kept.size;
    /* Grow geometrically, since callers scan it all again. One more byte is for a terminator. */
    size_t size = MAX(SOURCE_PROBE_BYTES, kept.size / 8), done;
    TRY(region_reserve(&source->ahead, source->input->job->budget, kept.size + size + 1));
    TRY(source_read_fresh(source, worker, source->ahead.data + kept.size, size, &done));
    source->ahead_end += done;
    return FARO_OK;
}

bool source_split(struct source *source)
{
    const struct operand *operand = source->operand;
    if (operand->kind != OPERAND_FILE || source_is_decoded(source) || source->input->is_filtered ||
        source->drained || source->offset >= operand->end || source->index < source->last)
        return false;
    size_t unconsumed = source_ahead(source).size;
    source->offset -= unconsumed;
    source->read_bytes -= unconsumed;
    source->scanned = source->offset;
    source->split = true;
    region_free(&source->ahead);
    source->ahead_at = source->ahead_end = 0;
    /* Other processes share the flags of standard input. */
    source->direct = !operand->is_open &&
                     engine_goes_direct(source->input->job->engine, source->input->stored_bytes) &&
                     file_set_direct(source->fd, true);
    return true;
}

bool input_reads(const struct input *input, const struct stat *file)
{
    struct operand operand;
    for (size_t i = 0; i < input->operand_count; i++)
        if (operand_table_get(input->state->operands, i, &operand) != FARO_OK ||
            (operand.device == file->st_dev && operand.inode == file->st_ino))
            return true;
    return false;
}

void input_count_bytes(const struct input *input, struct source *source)
{
    input_add_bytes(input, source->read_bytes);
    source->read_bytes = 0;
}

void input_drop(struct input_state *state, struct source *source)
{
    struct source **link = &state->sources;
    while (*link != source)
        link = &(*link)->next;
    *link = source->next;
    source_close(source);
    free(source);
}
