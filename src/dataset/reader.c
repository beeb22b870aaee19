/*
 * Stored bytes go out as they are wherever they can. Only a sorted dataset with several maps is cut
 * into records: each partition's segments then become the runs of one merge.
 */
#include "dataset/reader.h"

#include <stdlib.h>

#include "dataset/segment_records.h"
#include "io/file.h"
#include "io/send.h"
#include "merge/merge.h"
#include "sort/gather.h"

#define MEMORY_BYTES_MIN (128 * KIB)
#define LISTING_BYTES_MAX (8 * MIB)
#define BUFFER_BYTES_MAX (256 * KIB)
/* A decoder of our own segments, whose pieces are no longer than that buffer. */
#define DECODER_BYTES MIB

struct reader {
    struct job *job;
    const struct dataset *dataset;
    struct reader_options options;
    struct segments segments;
    struct segment_stream bytes;
    struct region buffer; /* for reader_send() */

    /* For records. */
    uint32_t partition;
    struct stream_context context;
    struct record_stream single; /* a segment that needs no merge */
    bool in_single;
    struct region batch_memory, entries;
    struct records batch;
    struct selection gathering; /* what reader_read() is handing out */
    struct gather gathered;

    /* For merging. */
    bool merges;
    size_t merge_bytes;
    struct key_spec *key;
    struct worker worker;
    struct region streams; /* a struct record_stream for each map */
    size_t stream_count;
    struct runs runs;
    struct merge *merge;
    struct slice slice;
    uint64_t merged_records; /* that this partition's merge has handed out */
    bool in_pairs;           /* the records have proved too long for a merge of all at once */
};

static faro_status open_sort_key(struct reader *reader)
{
    const struct schema *schema = &reader->dataset->manifest.schema;
    struct key_options options = {.by = schema->sort_by.size ? (char *)schema->sort_by.data : NULL};
    TRY_AT(key_spec_open(&schema->format, &options, &reader->key), "%s: its sort key",
           reader->dataset->path);
    if (strcmp(key_spec_description(reader->key), (const char *)schema->sort_key.data) != 0)
        return fail(FARO_E_CORRUPT, "%s is sorted by a key that this faro cannot rebuild: %s",
                    reader->dataset->path, quoted_text(schema->sort_key).text);
    reader->options.order = key_spec_order(reader->key);
    reader->context.key = reader->key;
    return FARO_OK;
}

static faro_status prepare_to_merge(struct reader *reader, size_t maps)
{
    struct faro_engine *engine = reader->dataset->engine;
    enum sorting sorting = reader->dataset->manifest.schema.sorting;
    if (sorting == SORTING_BY_KEY)
        TRY(open_sort_key(reader));
    if (sorting == SORTING_BY_STORED)
        reader->options.order = (struct order){0};
    if (sorting == SORTING_BY_COMPARE && !reader->options.order.compare)
        return fail(FARO_E_ARGUMENT,
                    "%s is sorted by a program's own comparator, and only that can merge its maps; "
                    "read one map at a time",
                    reader->dataset->path);
    reader->context.batch_bytes = spill_load_bytes(reader->job);
    TRY(region_reserve(&reader->streams, &engine->budget, maps * sizeof(struct record_stream)));
    return worker_open(reader->job, &reader->worker);
}

static faro_status prepare(struct reader *reader)
{
    const struct reader_options *options = &reader->options;
    size_t memory = MAX(options->memory_bytes, MEMORY_BYTES_MIN);
    size_t maps = options->range.map_end - options->range.map_begin;
    reader->merges =
        reader->dataset->manifest.schema.sorting != SORTING_NONE && !options->unmerged && maps > 1;
    struct member_options listing = {
        .memory_bytes = MIN(memory / (reader->merges ? 8 : 2), LISTING_BYTES_MAX),
        .descriptors = options->descriptors,
        .skip_checks = options->skip_checks,
    };
    TRY(segments_open(&reader->segments, reader->dataset, options->range, &listing));
    reader->bytes.ended = true;
    reader->context.segments = &reader->segments;
    reader->context.batch_bytes = MIN(memory / 4, BUFFER_BYTES_MAX);
    reader->merge_bytes = memory / 2;
    return reader->merges ? prepare_to_merge(reader, maps) : FARO_OK;
}

faro_status reader_open(struct job *job, const struct dataset *dataset,
                        const struct reader_options *options, struct reader **opened)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return fail_memory();
    reader->job = job;
    reader->dataset = dataset;
    reader->options = *options;
    faro_status status = prepare(reader);
    if (status == FARO_OK)
        *opened = reader;
    else
        reader_close(reader);
    return status;
}

static struct record_stream *stream_at(const struct reader *reader, size_t index)
{
    return (struct record_stream *)reader->streams.data + index;
}

static void close_merge(struct reader *reader)
{
    slice_close(&reader->slice);
    merge_close(reader->merge);
    reader->merge = NULL;
    runs_free(&reader->runs);
    for (size_t i = 0; i < reader->stream_count; i++)
        record_stream_close(stream_at(reader, i));
}

static void end_merge(struct reader *reader)
{
    close_merge(reader);
    reader->stream_count = reader->merged_records = 0;
    reader->in_pairs = false;
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    end_merge(reader);
    worker_close(&reader->worker);
    key_spec_close(reader->key);
    record_stream_close(&reader->single);
    stream_context_free(&reader->context);
    segment_stream_close(&reader->bytes);
    segments_close(&reader->segments);
    region_free(&reader->streams);
    region_free(&reader->batch_memory);
    region_free(&reader->entries);
    region_free(&reader->buffer);
    free(reader);
}

faro_status reader_next_segment(struct reader *reader, struct segment *segment)
{
    struct member_files *files = &reader->segments.files;
    struct stored_range next;
    TRY(segments_next(&reader->segments, &next));
    *segment = (struct segment){-1, "", next.offset, next.size, next.partition, next.map};
    if (!next.size)
        return FARO_OK;
    for (uint64_t at = 0, checked; at < next.size; at += checked) {
        TRY(job_check(reader->job));
        TRY(member_files_check(files, next.member, next.offset + at, next.size - at, &checked));
    }
    segment->name = member_files_name(files, next.member);
    return member_files_descriptor(files, next.member, &segment->fd);
}

static faro_status read_run(void *stream, struct worker *worker, struct region *buffer,
                            struct records *records)
{
    TRY(worker_check(worker));
    TRY(record_stream_next(stream, buffer, records));
    if (!records->count)
        record_stream_close(stream);
    return FARO_OK;
}

/* Half of the reader's memory is the merge's; the streams that it reads get most of the rest. */
static faro_status open_merge(struct reader *reader)
{
    struct faro_engine *engine = reader->dataset->engine;
    bool decodes =
        segments_codec(&reader->segments, stream_at(reader, 0)->segment.member) != CODEC_NONE;
    size_t stream_bytes = reader->context.batch_bytes / 2 + (decodes ? DECODER_BYTES : 0);
    reader->runs = (struct runs){
        .job = reader->job,
        .order = reader->options.order,
        .max_open = CLAMP(reader->merge_bytes * 3 / 4 / stream_bytes, 2, PARTS_MAX),
    };
    for (size_t i = 0; i < reader->stream_count; i++) {
        struct record_stream *stream = stream_at(reader, i);
        struct stored_range segment = stream->segment;
        *stream = (struct record_stream){0};
        record_stream_start(stream, &reader->context, segment, true);
        struct run run = {.position = {0, segment.map}, .read = read_run, .context = stream};
        if (reader->in_pairs)
            run.spill.largest_load_bytes = 2 * engine->record_limit_bytes;
        TRY(runs_adopt(&reader->runs, &run));
    }
    return merge_open(&reader->runs, &reader->worker, reader->merge_bytes, &reader->merge);
}

static faro_status list_streams(struct reader *reader, struct stored_range segment)
{
    for (struct stored_range next = segment; next.size && next.partition == segment.partition;) {
        if (reader->stream_count)
            TRY(segments_next(&reader->segments, &next));
        *stream_at(reader, reader->stream_count++) = (struct record_stream){.segment = next};
        TRY(segments_peek(&reader->segments, &next));
    }
    return FARO_OK;
}

/* Starts on the next segment, or on all of its partition's. *found stays false at the end. */
static faro_status begin_records(struct reader *reader, bool *found)
{
    struct stored_range segment, next;
    TRY(segments_next(&reader->segments, &segment));
    TRY(segments_peek(&reader->segments, &next));
    *found = segment.size;
    if (!*found)
        return FARO_OK;
    reader->partition = segment.partition;
    if (reader->merges && next.size && next.partition == segment.partition)
        return list_streams(reader, segment);
    record_stream_start(&reader->single, &reader->context, segment, false);
    reader->in_single = true;
    return FARO_OK;
}

static faro_status next_of_single(struct reader *reader, struct selection *records)
{
    TRY(record_stream_next(&reader->single, &reader->batch_memory, &reader->batch));
    uint32_t count = reader->batch.count;
    TRY(region_grow(&reader->entries, &reader->dataset->engine->budget, count * sizeof(uint64_t)));
    uint64_t *entries = (uint64_t *)reader->entries.data;
    for (uint32_t i = 0; i < count; i++)
        entries[i] = entry_make(0, 0, i);
    *records = (struct selection){&reader->batch, entries, count};
    reader->in_single = count;
    return FARO_OK;
}

/* A merge that is opened again skips what was handed out before: its order is the same. */
static faro_status next_slice(struct reader *reader, struct selection *records)
{
    uint64_t skipped = reader->merge ? 0 : reader->merged_records;
    if (!reader->merge)
        TRY(open_merge(reader));
    for (const struct selection *all = &reader->slice.records;; skipped -= all->count) {
        TRY(merge_next(reader->merge, &reader->worker, &reader->slice));
        if (!all->count || all->count > skipped) {
            *records = selection_range(all, MIN(skipped, all->count), all->count);
            return FARO_OK;
        }
    }
}

/*
 * A merge holds a record of every segment, and nothing tells their lengths beforehand. If they do
 * not fit, it starts again and takes the segments two at a time, which is slower but always fits.
 */
static faro_status next_of_merge(struct reader *reader, struct selection *records)
{
    faro_status status = next_slice(reader, records);
    if (status == FARO_E_MEMORY && reader->context.met_long_record && !reader->in_pairs) {
        close_merge(reader);
        reader->in_pairs = true;
        status = next_slice(reader, records);
    }
    TRY(status);
    reader->merged_records += records->count;
    if (!records->count)
        end_merge(reader);
    return FARO_OK;
}

faro_status reader_next_records(struct reader *reader, struct selection *records,
                                uint32_t *partition)
{
    if (reader->dataset->manifest.schema.raw)
        return fail(FARO_E_ARGUMENT, "%s holds raw bytes, in which faro cannot find the records",
                    reader->dataset->path);
    *records = (struct selection){0};
    for (bool more = true; more && !records->count;) {
        TRY(job_check(reader->job));
        if (reader->stream_count)
            TRY(next_of_merge(reader, records));
        else if (reader->in_single)
            TRY(next_of_single(reader, records));
        else
            TRY(begin_records(reader, &more));
    }
    *partition = reader->partition;
    return FARO_OK;
}

/* Gathering writes past its end, so the last bytes of a caller's buffer go through a copy. */
static size_t gather_exactly(struct reader *reader, uint8_t *data, size_t size)
{
    if (size > SLACK_BYTES)
        return gather_values(&reader->gathering, &reader->gathered, data, size - SLACK_BYTES);
    uint8_t tail[2 * SLACK_BYTES];
    size = gather_values(&reader->gathering, &reader->gathered, tail, size);
    memcpy(data, tail, size);
    return size;
}

static faro_status read_merged(struct reader *reader, uint8_t *data, size_t size, size_t *done)
{
    while (*done < size) {
        if (reader->gathered.index == reader->gathering.count) {
            uint32_t partition;
            reader->gathered = (struct gather){0};
            TRY(reader_next_records(reader, &reader->gathering, &partition));
            if (!reader->gathering.count)
                break;
        }
        *done += gather_exactly(reader, data + *done, size - *done);
    }
    return FARO_OK;
}

static faro_status read_in_order(struct reader *reader, uint8_t *data, size_t size, size_t *done)
{
    for (size_t more; *done < size; *done += more) {
        TRY(job_check(reader->job));
        if (reader->bytes.ended) {
            struct stored_range span;
            TRY(segments_next_joined(&reader->segments, &span));
            if (!span.size)
                break;
            TRY(segment_stream_start(&reader->bytes, &reader->segments, span));
        }
        TRY(segment_stream_read(&reader->bytes, &reader->segments, data + *done, size - *done,
                                &more));
    }
    return FARO_OK;
}

faro_status reader_read(struct reader *reader, void *data, size_t size, size_t *done)
{
    *done = 0;
    return reader->merges ? read_merged(reader, data, size, done)
                          : read_in_order(reader, data, size, done);
}

static faro_status send_copies(struct reader *reader, const struct sender *sender, uint64_t *sent)
{
    struct faro_engine *engine = reader->dataset->engine;
    size_t size = MIN(reader->context.batch_bytes, BUFFER_BYTES_MAX);
    TRY(region_reserve(&reader->buffer, &engine->budget, size));
    for (size_t done = size; done == size;) {
        TRY(reader_read(reader, reader->buffer.data, size, &done));
        TRY(file_write(sender->fd, sender->name, reader->buffer.data, done, FILE_CURSOR));
        *sent += done;
    }
    return FARO_OK;
}

static faro_status send_span(struct reader *reader, struct sender *sender, struct stored_range span,
                             uint64_t *sent)
{
    struct member_files *files = &reader->segments.files;
    for (uint64_t end = span.offset + span.size, at = span.offset, size; at < end; at += size) {
        int fd;
        TRY(job_check(reader->job));
        TRY(member_files_check(files, span.member, at, MIN(end - at, 16 * MIB), &size));
        TRY(member_files_descriptor(files, span.member, &fd));
        TRY(sender_send(sender, fd, member_files_name(files, span.member), at, size));
        *sent += size;
        reader->job->stats.done_bytes += size;
    }
    return FARO_OK;
}

faro_status reader_send(struct reader *reader, int fd, const char *name, uint64_t *sent_bytes)
{
    struct sender sender = sender_for(fd, name);
    for (*sent_bytes = 0;;) {
        struct stored_range span;
        TRY(segments_peek(&reader->segments, &span));
        if (!span.size)
            return FARO_OK;
        if (reader->merges || reader->dataset->remote ||
            segments_codec(&reader->segments, span.member) != CODEC_NONE)
            return send_copies(reader, &sender, sent_bytes);
        TRY(segments_next_joined(&reader->segments, &span));
        TRY(send_span(reader, &sender, span, sent_bytes));
    }
}
