/* Cuts a source's bytes into records: one at a time for its preamble, and then in chunks. */
#include "source/source.h"

static faro_status refuse_record(const struct source *source, const struct scan_state *scan)
{
    faro_status status = engine_refuse_record(source->input->job->engine);
    if (scan_in_quotes(scan))
        message_prefix("a quote in this record may be unclosed");
    return input_blame(source->input, source->index, source->scan.lines + 1, status);
}

faro_status source_refuse_record(const struct source *source)
{
    return refuse_record(source, &source->scan);
}

static faro_status peek_as(struct source *source, const struct worker *worker,
                           const struct format *format, struct bytes *unit)
{
    for (;;) {
        struct bytes ahead = source_ahead(source);
        *unit = (struct bytes){ahead.data, 0};
        if (ahead.size)
            unit->size = (source->drained ? scan_first_of_rest : scan_first)(format, ahead);
        if (unit->size || source_ended(source))
            return FARO_OK;
        if (ahead.size > source->input->job->record_limit_bytes) {
            struct scan_summary summary;
            struct scan_state scan = {0};
            scan_summarize(format, ahead, &summary);
            scan_advance(format, ahead, &summary, &scan);
            return refuse_record(source, &scan);
        }
        if (!source->drained) {
            TRY(source_look_further(source, worker));
        } else if (format_is_text(format) && ahead.size &&
                   ahead.data[ahead.size - 1] != format->terminator) {
            source->ahead.data[source->ahead_end++] = format->terminator;
        } else {
            uint64_t lines = 0;
            faro_status status = scan_refuse_partial(format, ahead, &lines);
            return input_blame(source->input, source->index, source->scan.lines + lines + 1,
                               status);
        }
    }
}

faro_status source_peek(struct source *source, const struct worker *worker, struct bytes *record)
{
    return peek_as(source, worker, &source->input->format, record);
}

faro_status source_peek_line(struct source *source, const struct worker *worker, struct bytes *line)
{
    struct format lines = format_of_kind(FORMAT_LINES);
    lines.terminator = source->input->format.terminator;
    return peek_as(source, worker, &lines, line);
}

void source_skip(struct source *source, struct bytes unit)
{
    const struct format *format = &source->input->format;
    source->ahead_at += unit.size;
    source->scan.lines += format_is_text(format) ? scan_count(unit, format->terminator) : 1;
}

static faro_status consume(struct source *source, const struct worker *worker, uint8_t *data,
                           size_t size, size_t *done)
{
    struct bytes ahead = source_ahead(source);
    size_t taken = MIN(ahead.size, size);
    if (taken)
        memcpy(data, ahead.data, taken);
    source->ahead_at += taken;
    if (taken == ahead.size && source->ahead.size > 2 * SOURCE_PIECE_BYTES) {
        region_free(&source->ahead);
        source->ahead_at = source->ahead_end = 0;
    }
    TRY(source_read_fresh(source, worker, data + taken, size - taken, done));
    *done += taken;
    return FARO_OK;
}

faro_status source_put_back(struct source *source, struct bytes tail)
{
    source->scan =
        (struct scan_state){.records = source->scan.records, .lines = source->scan.lines};
    if (!tail.size)
        return FARO_OK;
    if (source->ahead_at < tail.size) {
        size_t kept = source_ahead(source).size;
        TRY(region_reserve(&source->ahead, source->input->job->budget, tail.size + kept));
        memmove(source->ahead.data + tail.size, source->ahead.data + source->ahead_at, kept);
        source->ahead_at = tail.size;
        source->ahead_end = tail.size + kept;
    }
    source->ahead_at -= tail.size;
    memcpy(source->ahead.data + source->ahead_at, tail.data, tail.size);
    return FARO_OK;
}

void source_scan(struct source *source, struct bytes piece)
{
    struct scan_summary summary;
    scan_summarize(&source->input->format, piece, &summary);
    scan_advance(&source->input->format, piece, &summary, &source->scan);
}

size_t source_end_last_line(struct source *source, uint8_t *end)
{
    const struct format *format = &source->input->format;
    bool lacks =
        source->scan.partial_bytes && format_is_text(format) && end[-1] != format->terminator;
    if (lacks) {
        *end = format->terminator;
        source_scan(source, (struct bytes){end, 1});
    }
    scan_finish(format, &source->scan);
    return lacks;
}

/* Makes the buffer hold `size` bytes and a terminator, in few steps. */
static faro_status make_room(struct source *source, const struct chunk_room *room, size_t size)
{
    size_t target = room->target_bytes;
    if (size > target + chunk_overhang_bytes(target)) {
        if (room->enlarge)
            TRY(room->enlarge(room->context));
        size = round_up(size, SOURCE_PIECE_BYTES);
    } else if (!source->drained) {
        size = MAX(size, target);
    } else if (room->used_bytes && size >= room->buffer->size) {
        size = MAX(size, MIN(2 * size, target));
    }
    return region_reserve(room->buffer, source->input->job->budget, size + 1);
}

faro_status source_read_chunk(struct source *source, struct worker *worker,
                              const struct chunk_room *room, struct chunk *chunk)
{
    size_t limit = source->input->job->record_limit_bytes, target = room->target_bytes;
    size_t step = CLAMP(target / 8, 4 * KIB, SOURCE_PIECE_BYTES);
    size_t start = room->used_bytes, filled = start, cut = start;
    *chunk = (struct chunk){.position = {source->index, source->scan.records},
                            .line = source->scan.lines + 1};
    if (worker)
        worker->position = chunk->position;
    while (source->scan.partial_bytes <= limit) {
        size_t size = filled < target ? MIN(target - filled, SOURCE_PIECE_BYTES) : step, done;
        if (source->drained)
            size = MIN(size, source_ahead(source).size);
        TRY(make_room(source, room, filled + size));
        uint8_t *piece = room->buffer->data + filled;
        TRY(consume(source, worker, piece, size, &done));
        source_scan(source, (struct bytes){piece, done});
        filled += done;
        cut = filled - MIN(source->scan.partial_bytes, filled - start);
        if (source_ended(source)) {
            cut = filled + source_end_last_line(source, piece + done);
            break;
        }
        if (filled >= target && cut > start && cut + done >= filled) {
            TRY(source_put_back(source, (struct bytes){room->buffer->data + cut, filled - cut}));
            break;
        }
    }
    if (room->takes_open_quote && scan_in_quotes(&source->scan) && !source_ended(source))
        cut = filled;
    /* Records before an overlong one go out first: one of them may have an earlier fault. */
    if (cut == start && source->scan.partial_bytes > limit)
        return source_refuse_record(source);
    chunk->data = room->buffer->data + start;
    chunk->size = cut - start;
    chunk->records = source->scan.records - chunk->position.record;
    return FARO_OK;
}
