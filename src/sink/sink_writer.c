/*
 * Records collect in `plain`, and are listed as appends, one for each file; with a codec they move
 * to `encoded` as they are listed. The writer then takes its turn and has the appends placed. If
 * its buffer fills before the piece ends, it takes the turn early and keeps it.
 *
 * A piece for many plain files skips the buffer. Its sizes are added up first, and once it has its
 * offsets it is gathered through the ring, whose small buffers stay in the processor's cache.
 */
#include "sink/sink_writer.h"

#include <assert.h>
#include <stdlib.h>

#include "sort/gather.h"
#include "sort/partition_sort.h"
#include "sort/scatter.h"

/* A writer starts with this much, so that a small result touches few pages. */
#define FIRST_BUFFER_BYTES (64 * KIB)
/* A ring of these fits a second-level cache, and a write is long enough to hide its system call. */
#define CACHED_WRITE_BYTES (128 * KIB)
/* How much typed rows are assumed to grow as text. If they grow more, the writer waits longer. */
#define TEXT_GROWTH 4

static struct append *append_at(const struct sink_writer *writer, size_t index)
{
    return (struct append *)writer->appends.data + index;
}

static size_t filled_bytes(const struct sink_writer *writer)
{
    return (size_t)(writer->at - writer->plain.data);
}

/* Makes `plain` hold `capacity` bytes, of which `filled` are in use. */
static faro_status set_capacity(struct sink_writer *writer, size_t filled, size_t capacity)
{
    TRY(region_reserve(&writer->plain, writer->sink->job->budget, capacity));
    writer->at = writer->plain.data + filled;
    writer->end = writer->plain.data + capacity;
    return FARO_OK;
}

static size_t buffer_count(const struct sink *sink)
{
    return 1 + !sink->is_stream + (sink->codec != CODEC_NONE);
}

size_t sink_writer_bytes(const struct sink *sink, size_t piece_bytes)
{
    const struct conversion *conversion = sink->options->conversion;
    if (!conversion)
        return buffer_count(sink) * piece_bytes;
    return (buffer_count(sink) + 1) * piece_bytes * (conversion->text ? TEXT_GROWTH : 1);
}

/* Returns the size of each buffer that is being written. */
static size_t divide_memory(struct sink_writer *writer, size_t memory_bytes)
{
    const struct sink *sink = writer->sink;
    size_t plain_bytes = !sink->builder ? memory_bytes / buffer_count(sink)
                         : sink->codec  ? MIN(memory_bytes / 4, ENCODER_PIECE_BYTES)
                                        : memory_bytes / 2;
    writer->plain_bytes = round_up(MAX(plain_bytes, 1), PAGE_BYTES);
    if (!sink->builder)
        return writer->plain_bytes + IO_ALIGN;

    writer->encoded_bytes_max = memory_bytes / 2;
    size_t most = sink->direct ? DIRECT_WRITE_BYTES : CACHED_WRITE_BYTES;
    size_t ring_bytes = sink->codec || sink->direct ? memory_bytes / 4 : memory_bytes;
    return round_up(CLAMP(ring_bytes / sink->write_depth, 1, most), IO_ALIGN);
}

static faro_status open_without_conversion(struct sink_writer *writer, struct sink *sink,
                                           struct worker *worker, size_t memory_bytes)
{
    *writer = (struct sink_writer){.worker = worker, .sink = sink, .counts_records = true};
    size_t write_bytes = divide_memory(writer, memory_bytes);
    append_writer_init(&writer->out, sink, worker->queue, sink->write_depth, write_bytes);
    if (sink->codec)
        TRY(encoder_open(sink->codec, sink->options->level, sink->job->budget, &writer->encoder));
    return set_capacity(writer, 0, MIN(writer->plain_bytes, FIRST_BUFFER_BYTES));
}

faro_status sink_writer_open(struct sink_writer *writer, struct sink *sink, struct worker *worker,
                             size_t memory_bytes)
{
    struct conversion *conversion = sink->options->conversion;
    if (!conversion)
        return open_without_conversion(writer, sink, worker, memory_bytes);
    size_t own_bytes = memory_bytes / (buffer_count(sink) + 1);
    *writer = (struct sink_writer){
        .worker = worker,
        .plain_bytes = round_up(CLAMP(own_bytes / 4, 1, FIRST_BUFFER_BYTES), PAGE_BYTES),
        .sink = sink,
        .converted = malloc(sizeof *writer),
        .converter = converter_for(conversion, sink->job->budget),
        .portion_bytes = MAX(own_bytes / 2, PAGE_BYTES),
    };
    if (!writer->converted)
        return fail_memory();
    TRY(open_without_conversion(writer->converted, sink, worker, memory_bytes - own_bytes));
    return set_capacity(writer, 0, writer->plain_bytes);
}

static faro_status take_turn(struct sink_writer *writer)
{
    if (writer->has_turn)
        return FARO_OK;
    if (writer->in_piece)
        TRY(turn_wait(&writer->sink->turn, writer->worker, writer->ticket));
    else
        pthread_mutex_lock(&writer->sink->mutex);
    writer->has_turn = true;
    return FARO_OK;
}

static void pass_turn(struct sink_writer *writer)
{
    if (writer->in_piece)
        turn_pass(&writer->sink->turn, writer->next_ticket);
    else
        pthread_mutex_unlock(&writer->sink->mutex);
    writer->has_turn = writer->in_piece = false;
}

/* With `last`, this ends the writer's turn and its piece. */
static faro_status place_appends(struct sink_writer *writer, bool last)
{
    struct sink *sink = writer->sink;
    TRY(take_turn(writer));
    faro_status status =
        sink->target
            ? sink->methods->take(sink, writer->worker, append_at(writer, 0), writer->append_count)
            : sink->methods->place(sink, append_at(writer, 0), writer->append_count);
    /* After a failure, keep a piece's turn so that no later piece follows, but unlock the mutex. */
    if (status ? !writer->in_piece : last)
        pass_turn(writer);
    TRY(status);
    if (sink->target) /* which counts what it is given */
        return last ? sink->methods->after_turn(sink, writer->worker) : FARO_OK;
    uint64_t records = 0, bytes = 0;
    for (size_t i = 0; i < writer->append_count; i++) {
        records += append_at(writer, i)->records;
        bytes += append_at(writer, i)->size;
    }
    sink->job->stats.records_out += records;
    sink->job->stats.bytes_out += bytes;
    return FARO_OK;
}

/* Places and writes the listed bytes. */
static faro_status send_appends(struct sink_writer *writer, bool last)
{
    const struct sink *sink = writer->sink;
    struct region *buffer = writer->encoder ? &writer->encoded : &writer->plain;
    size_t count = writer->append_count;
    if (sink->direct)
        TRY(region_grow(&writer->heads, sink->job->budget, count * IO_ALIGN));
    for (size_t i = 0, at = 0; i < count; at += append_at(writer, i++)->size) {
        append_at(writer, i)->data = buffer->data + at;
        append_at(writer, i)->head = sink->direct ? writer->heads.data + i * IO_ALIGN : NULL;
    }
    TRY(place_appends(writer, last));
    writer->append_count = writer->listed_bytes = 0;
    for (size_t i = 0; i < count && !sink->is_stream; i++)
        TRY(sink->builder || sink->direct
                ? append_write_copy(&writer->out, append_at(writer, i), NULL)
                : append_write_buffer(&writer->out, append_at(writer, i), buffer));
    return FARO_OK;
}

static faro_status add_append(struct sink_writer *writer, uint64_t size)
{
    size_t count = writer->append_count;
    if (!count || append_at(writer, count - 1)->file != writer->file) {
        TRY(region_grow(&writer->appends, writer->sink->job->budget,
                        (count + 1) * sizeof(struct append)));
        *append_at(writer, writer->append_count++) = (struct append){.file = writer->file};
    }
    struct append *append = append_at(writer, writer->append_count - 1);
    append->size += size;
    append->records += writer->counts_records ? writer->records : 0;
    append->ends_record = !writer->within_record;
    writer->listed_bytes += size;
    writer->records = 0;
    return FARO_OK;
}

/* Lists what has been written to `plain` since the last call, for the present file. */
static faro_status list_plain(struct sink_writer *writer)
{
    size_t filled = filled_bytes(writer);
    if (!writer->encoder)
        return filled > writer->listed_bytes ? add_append(writer, filled - writer->listed_bytes)
                                             : FARO_OK;
    writer->at = writer->plain.data;
    for (size_t at = 0, size; at < filled; at += writer->plain_bytes) {
        struct bytes plain = {writer->plain.data + at, MIN(filled - at, writer->plain_bytes)};
        size_t bound = encoder_bound(writer->sink->codec, plain.size);
        if (writer->listed_bytes && writer->listed_bytes + bound > writer->encoded_bytes_max)
            TRY(send_appends(writer, false));
        TRY(region_grow(&writer->encoded, writer->sink->job->budget, writer->listed_bytes + bound));
        TRY(encoder_run(writer->encoder, plain, writer->encoded.data + writer->listed_bytes,
                        &size));
        TRY(add_append(writer, size));
    }
    return FARO_OK;
}

/* Empties `plain`. With `last`, nothing is left in the writer, and it passes its turn on. */
static faro_status flush(struct sink_writer *writer, bool last)
{
    size_t capacity = MIN((size_t)(writer->end - writer->plain.data), writer->plain_bytes);
    TRY(list_plain(writer));
    if (last || !writer->encoder || !writer->encoded_bytes_max)
        TRY(send_appends(writer, last));
    region_shrink(&writer->plain, writer->plain_bytes);
    return set_capacity(writer, 0, capacity);
}

/* Gives the second writer what the converter has just made, with the outcome `status`. */
static faro_status pass_converted(struct sink_writer *writer, faro_status status)
{
    const struct record_buffer *made = &writer->converter.made;
    TRY(status);
    TRY(sink_write(writer->converted, (struct bytes){made->values.data, made->value_bytes},
                   (struct bytes){0}, made->count));
    converter_trim(&writer->converter, writer->portion_bytes);
    return FARO_OK;
}

/* Empties the `plain` of a writer that converts. */
static faro_status convert_plain(struct sink_writer *writer)
{
    for (struct bytes rest = {writer->plain.data, filled_bytes(writer)}; rest.size;)
        TRY(pass_converted(writer, convert_bytes(&writer->converter, &rest, writer->plain_bytes)));
    region_shrink(&writer->plain, writer->plain_bytes);
    return set_capacity(writer, 0, writer->plain_bytes);
}

static faro_status close_converting(struct sink_writer *writer, faro_status status)
{
    status = sink_writer_close(writer->converted, status ?: convert_plain(writer));
    free(writer->converted);
    converter_free(&writer->converter);
    region_free(&writer->plain);
    region_free(&writer->entries);
    return status;
}

faro_status sink_writer_close(struct sink_writer *writer, faro_status status)
{
    if (!writer->sink)
        return status;
    if (writer->converted)
        return close_converting(writer, status);
    if (!status && filled_bytes(writer))
        status = flush(writer, true);
    status = status ?: write_ring_drain(&writer->out.ring);
    if (writer->has_turn && !writer->in_piece)
        pass_turn(writer);
    write_ring_close(&writer->out.ring);
    encoder_close(writer->encoder);
    region_free(&writer->plain);
    region_free(&writer->encoded);
    region_free(&writer->appends);
    region_free(&writer->heads);
    return status;
}

void sink_begin_piece(struct sink_writer *writer, uint64_t ticket, uint64_t next_ticket)
{
    writer->in_piece = true;
    writer->ticket = ticket;
    writer->next_ticket = next_ticket;
    if (writer->converted)
        sink_begin_piece(writer->converted, ticket, next_ticket);
}

faro_status sink_end_piece(struct sink_writer *writer)
{
    if (writer->converted)
        return convert_plain(writer) ?: sink_end_piece(writer->converted);
    return writer->in_piece ? flush(writer, true) : FARO_OK;
}

faro_status sink_set_file(struct sink_writer *writer, uint32_t file)
{
    if (filled_bytes(writer))
        TRY(flush(writer, true));
    writer->file = file;
    return FARO_OK;
}

faro_status sink_make_room(struct sink_writer *writer, size_t size)
{
    if (filled_bytes(writer) && filled_bytes(writer) + size > writer->plain_bytes)
        TRY(writer->converted ? convert_plain(writer) : flush(writer, !writer->in_piece));
    return set_capacity(writer, filled_bytes(writer), MAX(size, writer->plain_bytes));
}

/* Flushes each time that the buffer fills, and keeps the turn. */
static faro_status copy_in(struct sink_writer *writer, struct bytes bytes)
{
    for (size_t at = 0, size; at < bytes.size; at += size) {
        if (writer->at == writer->end)
            TRY(flush(writer, false));
        size = MIN(bytes.size - at, (size_t)(writer->end - writer->at));
        writer->at = mempcpy(writer->at, bytes.data + at, size);
    }
    return FARO_OK;
}

faro_status sink_write(struct sink_writer *writer, struct bytes head, struct bytes tail,
                       uint64_t count)
{
    size_t size = head.size + tail.size;
    if (size > (size_t)(writer->end - writer->at))
        TRY(sink_make_room(writer, writer->converted ? size : MIN(size, writer->plain_bytes)));
    writer->within_record = true;
    TRY(copy_in(writer, head));
    TRY(copy_in(writer, tail));
    writer->within_record = false;
    writer->records += count;
    return writer->has_turn && !writer->in_piece ? flush(writer, true) : FARO_OK;
}

static faro_status write_converted(struct sink_writer *writer, struct selection rest)
{
    TRY(convert_plain(writer));
    while (rest.count)
        TRY(pass_converted(
            writer, convert_selection(&writer->converter, &rest, false, writer->plain_bytes)));
    return FARO_OK;
}

faro_status sink_convert_piece(struct sink_writer *writer, struct selection records,
                               write_piece_fn *write)
{
    struct sink_writer *second = writer->converted;
    struct region *entries = &writer->entries;
    do {
        const uint64_t *given = records.entries;
        TRY(convert_selection(&writer->converter, &records, true, writer->portion_bytes));
        struct records made = record_buffer_records(&writer->converter.made);
        TRY(region_grow(entries, writer->sink->job->budget, (made.count + 1) * sizeof *given));
        for (uint32_t i = 0; i < made.count; i++)
            ((uint64_t *)entries->data)[i] = entry_make(entry_partition(given[i]), 0, i);
        /* A piece that names its own ticket as the next keeps the turn for the one that follows. */
        sink_begin_piece(second, writer->ticket,
                         records.count ? writer->ticket : writer->next_ticket);
        TRY(write(second, (struct selection){&made, (uint64_t *)entries->data, made.count}));
        TRY(sink_end_piece(second));
        converter_trim(&writer->converter, writer->portion_bytes);
    } while (records.count);
    return FARO_OK;
}

faro_status sink_write_selection(struct sink_writer *writer, const struct selection *records)
{
    if (writer->converted)
        return write_converted(writer, *records);
    for (struct gather progress = {0}; progress.index < records->count;) {
        size_t begin = progress.index, room = (size_t)(writer->end - writer->at);
        if (room)
            writer->at += gather_values(records, &progress, writer->at, room);
        writer->records += progress.index - begin;
        if (progress.index == records->count)
            break;
        /* The value that did not fit is taken back, and written whole. */
        writer->at -= progress.within;
        TRY(sink_write(writer, selection_value(records, progress.index), (struct bytes){0}, 1));
        progress = (struct gather){.index = progress.index + 1};
    }
    return FARO_OK;
}

static faro_status buffer_files(struct sink_writer *writer, const struct selection *records,
                                file_range_fn *next_file, const void *context)
{
    struct sink_writer *first = writer;
    writer = writer->converted ?: writer;
    for (size_t begin = 0, end; begin < records->count; begin = end) {
        end = next_file(context, records, begin, &writer->file);
        struct selection range = selection_range(records, begin, end);
        TRY(sink_write_selection(first, &range));
        TRY(list_plain(writer));
        if (writer->sink->direct && writer->append_count * IO_ALIGN > writer->plain_bytes / 2) {
            TRY(send_appends(writer, false));
            writer->at = writer->plain.data;
        }
    }
    return FARO_OK;
}

static faro_status gather_files(struct sink_writer *writer, const struct selection *records,
                                file_range_fn *next_file, const void *context)
{
    for (size_t at = 0; at < records->count;) {
        size_t end = next_file(context, records, at, &writer->file);
        uint64_t size = 0;
        for (writer->records = end - at; at < end; at++)
            size += selection_value(records, at).size;
        TRY(add_append(writer, size));
    }
    TRY(place_appends(writer, true));
    writer->append_count = writer->listed_bytes = 0;
    for (size_t i = 0, begin = 0, end; begin < records->count; begin = end) {
        end = next_file(context, records, begin, &writer->file);
        struct selection range = selection_range(records, begin, end);
        TRY(append_write_copy(&writer->out, append_at(writer, i++), &range));
    }
    return FARO_OK;
}

faro_status sink_write_files(struct sink_writer *writer, const struct selection *records,
                             file_range_fn *next_file, const void *context)
{
    bool buffered =
        writer->encoder || writer->sink->direct || writer->sink->target || writer->converted;
    return (buffered ? buffer_files : gather_files)(writer, records, next_file, context);
}

static size_t next_partition(const void *unused, const struct selection *sorted, size_t begin,
                             uint32_t *file)
{
    (void)unused;
    *file = entry_partition(sorted->entries[begin]);
    return partition_end(sorted, begin);
}

faro_status sink_write_partitions(struct sink_writer *writer, const struct selection *sorted,
                                  bool fragments)
{
    assert(!fragments || !writer->converted);
    writer->counts_records = !fragments;
    return sink_write_files(writer, sorted, next_partition, NULL);
}

faro_status sink_write_segments(struct sink_writer *writer, const void *space, uint32_t count)
{
    assert(!writer->converted);
    writer->counts_records = true;
    for (writer->file = 0; writer->file < count; writer->file++) {
        writer->records = segments_records(space, writer->file);
        if (writer->records)
            TRY(add_append(writer, segments_get(space, writer->file).size));
    }
    TRY(place_appends(writer, true));
    faro_status status = FARO_OK;
    for (size_t i = 0; i < writer->append_count && !status; i++) {
        const struct append *append = append_at(writer, i);
        status =
            append_write_borrowed(&writer->out, append, segments_get(space, append->file).data);
    }
    writer->append_count = writer->listed_bytes = 0;
    status = status ?: write_ring_drain(&writer->out.ring);
    if (status) /* no write may go on reading `space` */
        write_ring_close(&writer->out.ring);
    return status;
}
