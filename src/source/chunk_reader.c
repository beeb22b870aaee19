/*
 * A worker takes its chunk from the earliest source that is free.
 *
 * A stream is busy while one worker reads a chunk of it, or only fetches one if the stream is
 * shared (source/stream_share.h).
 *
 * A split file is never busy: a worker claims the next range, then reads and summarizes it while
 * others do theirs. Only then does it wait for its turn, in which it advances the scanner's state
 * over its summaries. That tells it how much of its first record lies before the range. It has read
 * a little extra for that, and goes back to the file for more, so no bytes pass between workers.
 *
 * Small operands that are neighbours are claimed together, as one stream, and are read into one
 * chunk. So the number of chunks, and of runs and maps after them, follows the input's size alone.
 *
 * A waiting worker sets its position to the end of an operand, so that a bad record there cancels
 * the wait. The reserve, which is the memory for one very long record, is taken within a turn, and
 * so in input order. Its holder therefore never waits for a worker that wants it.
 */
#include "source/chunk_reader.h"

#include <stdlib.h>

#include "base/profiler.h"
#include "source/input_checkpoint.h"
#include "source/row_claim.h"
#include "source/stream_share.h"

#define CHUNK_MIN_BYTES (8 * KIB)

/* With this many workers, the disk stays busy even if none reads ahead. */
#define WORKERS_WITHOUT_READ_AHEAD 4

/* A larger operand is worth splitting, and fills a chunk well enough by itself. */
#define SMALL_OPERAND_BYTES (4 * MIB)
/* What a small operand costs beside its bytes: its entries in the lists of parts. */
#define PART_BYTES (sizeof(struct chunk_part) + sizeof(struct batch_part))
/* Bounds the time for which claiming holds the mutex, and the size of a checkpoint. */
#define PARTS_PER_CHUNK_MAX 16384

static faro_status wait_in(struct chunk_reader *reader, size_t operand)
{
    struct input_state *state = reader->input->state;
    reader->worker->position = (struct position){operand, UINT64_MAX};
    return worker_wait(reader->worker, &state->changed, &state->mutex);
}

static faro_status take_reserve(void *context)
{
    struct chunk_reader *reader = context;
    struct input_state *state = reader->input->state;
    faro_status status = FARO_OK;
    if (reader->has_reserve)
        return FARO_OK;
    pthread_mutex_lock(&state->mutex);
    while (!status && state->reserve_taken)
        status = worker_wait(reader->worker, &state->changed, &state->mutex);
    state->reserve_taken |= reader->has_reserve = !status;
    pthread_mutex_unlock(&state->mutex);
    return status;
}

static struct chunk_room room_of(struct chunk_reader *reader, size_t buffer_bytes)
{
    return (struct chunk_room){&reader->current.buffer, buffer_bytes, take_reserve,
                               .context = reader};
}

static void broadcast_and_unlock(struct input_state *state)
{
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
}

static void return_reserve(struct chunk_reader *reader)
{
    struct input_state *state = reader->input->state;
    if (!reader->has_reserve)
        return;
    region_free(&reader->current.buffer);
    pthread_mutex_lock(&state->mutex);
    state->reserve_taken = reader->has_reserve = false;
    broadcast_and_unlock(state);
}

static bool all_claimed(const struct source *source)
{
    return source->split && source->offset == source->operand->end;
}

/* An input that would fit in fewer chunks than there are workers is still divided among them. */
static uint64_t bytes_per_worker(const struct chunk_reader *reader)
{
    return MAX(reader->input->stored_bytes / reader->worker->count, SOURCE_PIECE_BYTES);
}

/*
 * Adds the next operands to a source of a small one, to about fill a chunk. The caller holds the
 * mutex.
 */
static faro_status claim_small_operands(struct chunk_reader *reader, struct source *source,
                                        size_t buffer_bytes)
{
    const struct input *input = reader->input;
    struct input_state *state = input->state;
    if (source->index + 1 != state->next_operand || state->next_operand == input->operand_count)
        return FARO_OK;
    uint64_t room =
        input->stored_bytes ? MIN(buffer_bytes, bytes_per_worker(reader)) : buffer_bytes;
    if (state->pause_bytes)
        room = MIN(room, state->pause_bytes - MIN(state->bytes, state->pause_bytes));
    size_t end = MIN(input->operand_count,
                     source->index + MIN(buffer_bytes / 8 / PART_BYTES, PARTS_PER_CHUNK_MAX));
    for (size_t index = source->index; index < end; index++) {
        struct operand operand;
        TRY(operand_table_get(state->operands, index, &operand));
        if (operand.expected_bytes > MIN(room, SMALL_OPERAND_BYTES))
            break;
        room -= operand.expected_bytes;
        source->last = index;
        state->next_operand = index + 1;
    }
    return FARO_OK;
}

/* The caller holds the mutex. */
static void claim_range(struct chunk_reader *reader, struct source *source, size_t buffer_bytes,
                        struct file_range *claim)
{
    uint64_t size = source->direct ? buffer_bytes / 2 : buffer_bytes;
    if (reader->input->stored_bytes)
        size = MIN(size, bytes_per_worker(reader) + 2 * IO_ALIGN);
    claim->source = source;
    claim->begin = source->offset;
    claim->end = MIN((claim->begin + MAX(size, CHUNK_MIN_BYTES)) & -IO_ALIGN, source->operand->end);
    uint64_t lead = MAX(MIN(2 * reader->longest_head_bytes, size / 16), IO_ALIGN);
    claim->base = (claim->begin - MIN(claim->begin, lead)) & -IO_ALIGN;
    source->offset = claim->end;
}

/* Opens the source at `link`, or appends the next. It drops the caller's mutex meanwhile. */
static faro_status open_next(struct chunk_reader *reader, struct source **link, size_t buffer_bytes)
{
    struct input_state *state = reader->input->state;
    struct source *source = *link ?: calloc(1, sizeof *source);
    if (!source)
        return fail_memory();
    bool reopens = source->unopened;
    source->unopened = false;
    source->busy = true;
    *link = source;
    if (!reopens) {
        source->index = source->last = state->next_operand++;
        TRY(claim_small_operands(reader, source, buffer_bytes));
    }
    pthread_mutex_unlock(&state->mutex);
    faro_status status = reopens ? input_reopen_source(reader->input, reader->worker, source)
                                 : input_open_source(reader->input, reader->worker, source);
    pthread_mutex_lock(&state->mutex);
    /* A source that has failed stays busy, so that nobody reads on. */
    source->busy = status != FARO_OK;
    pthread_cond_broadcast(&state->changed);
    return status;
}

/* Finds a source with something to take, or NULL at the end. The caller holds the mutex. */
static faro_status find_source(struct chunk_reader *reader, size_t buffer_bytes,
                               struct source **found)
{
    struct input_state *state = reader->input->state;
    for (;;) {
        struct source **link = &state->sources, *earliest_busy = NULL;
        unsigned busy = 0;
        for (; *link && ((*link)->busy || all_claimed(*link)); link = &(*link)->next) {
            earliest_busy = earliest_busy ?: (*link)->busy ? *link : NULL;
            busy += (*link)->busy;
        }
        bool unopened = *link && (*link)->unopened;
        *found = unopened ? NULL : *link;
        bool more = unopened || state->next_operand < reader->input->operand_count;
        if (*found || (!busy && !more))
            return FARO_OK;
        /* Two operands may be one pipe, or be filled by one writer, one after the other. */
        struct operand next = {.kind = OPERAND_FILE};
        if (more && busy && !unopened)
            TRY(operand_table_get(state->operands, state->next_operand, &next));
        if (more && busy < state->most_open && next.kind != OPERAND_PIPE)
            TRY(open_next(reader, link, buffer_bytes));
        else
            TRY(wait_in(reader, earliest_busy ? earliest_busy->last : 0));
    }
}

/*
 * Serial numbers are known once the operands before have been scanned. The caller holds the mutex.
 */
static faro_status await_earlier_sources(struct chunk_reader *reader, const struct source *source)
{
    struct input_state *state = reader->input->state;
    while (state->options.sequential && state->sources != source)
        TRY(wait_in(reader, source->index));
    return FARO_OK;
}

/* The caller holds the mutex. */
static void account(struct chunk_reader *reader, struct source *source, struct chunk *chunk)
{
    chunk->serial = atomic_fetch_add(&reader->input->state->records, chunk->records);
    input_count_bytes(reader->input, source);
}

/* Notes that the chunk now ends at `end`, with the records of `part`. */
static faro_status add_part(struct chunk_reader *reader, const struct chunk *part, size_t end)
{
    if (!part->size)
        return FARO_OK;
    TRY(region_grow(&reader->parts, reader->input->job->budget,
                    (reader->part_count + 1) * sizeof(struct chunk_part)));
    ((struct chunk_part *)reader->parts.data)[reader->part_count++] =
        (struct chunk_part){part->position, part->line, end};
    return FARO_OK;
}

/* The filter's bits last only until its next part, so those of a chunk of several are copied. */
static faro_status copy_dropped(struct chunk_reader *reader, const struct chunk *part,
                                struct chunk *chunk)
{
    TRY(region_grow(&reader->dropped, reader->input->job->budget,
                    (chunk->size + part->size) / 8 + 1));
    chunk->dropped = reader->dropped.data;
    for (size_t from = 0, to = chunk->size; part->dropped && from < part->size; from++, to++)
        reader->dropped.data[to / 8] |= (part->dropped[from / 8] >> from % 8 & 1) << to % 8;
    return FARO_OK;
}

static faro_status open_next_operand(struct chunk_reader *reader, struct source *source)
{
    struct input_state *state = reader->input->state;
    /* Mapping a new buffer would cost more than reading a small file. */
    struct region ahead = source->ahead;
    source->ahead = (struct region){0};
    input_count_bytes(reader->input, source);
    source_close(source);
    pthread_mutex_lock(&state->mutex);
    *source = (struct source){.index = source->index + 1,
                              .ahead = ahead,
                              .last = source->last,
                              .next = source->next,
                              .busy = true};
    pthread_mutex_unlock(&state->mutex);
    return input_open_source(reader->input, reader->worker, source);
}

/* Reads the source's operands into the chunk, until it is full or they have ended. */
static faro_status read_parts(struct chunk_reader *reader, struct source *source,
                              size_t buffer_bytes, struct chunk *chunk)
{
    struct chunk_room room = room_of(reader, buffer_bytes);
    bool has_several = source->index < source->last;
    region_free(&reader->dropped);
    do {
        struct chunk part;
        TRY(worker_check(reader->worker));
        TRY(reader->input->is_filtered
                ? record_filter_read_chunk(&reader->filter, source, reader->worker, &room, &part)
                : source_read_chunk(source, reader->worker, &room, &part));
        if (!has_several)
            chunk->dropped = part.dropped;
        else if (part.dropped || chunk->dropped)
            TRY(copy_dropped(reader, &part, chunk));
        TRY(add_part(reader, &part, chunk->size + part.size));
        room.used_bytes = chunk->size += part.size;
        chunk->records += part.records;
        if (!source_ended(source) || source->index == source->last)
            break;
        TRY(open_next_operand(reader, source));
    } while (chunk->size < buffer_bytes);
    return FARO_OK;
}

static faro_status read_share(struct chunk_reader *reader, struct source *source,
                              size_t buffer_bytes, struct chunk *chunk)
{
    struct chunk_room room = room_of(reader, buffer_bytes);
    (void)failure_keep(&reader->failure,
                       share_read_chunk(source, reader->worker, &room, &reader->summaries, chunk));
    reader->failure_position = reader->worker->position;
    return add_part(reader, chunk, chunk->size);
}

static faro_status read_stream(struct chunk_reader *reader, struct source *source,
                               size_t buffer_bytes, struct chunk *chunk)
{
    struct input_state *state = reader->input->state;
    struct region *buffer = &reader->current.buffer;
    region_free(&reader->ahead.buffer);
    size_t kept_bytes = MAX(buffer_bytes, state->frame_room_bytes);
    if (buffer->size > kept_bytes + kept_bytes / 4)
        region_shrink(buffer, kept_bytes);
    if (source->sharing.has_begun)
        return read_share(reader, source, buffer_bytes, chunk);
    reader->worker->position = (struct position){source->index, source->scan.records};
    bool is_only_stream = reader->input->operand_count == 1 || state->most_open == 1;
    if (is_only_stream)
        profiler_hold(HOLD_INPUT);
    faro_status status =
        failure_keep(&reader->failure, read_parts(reader, source, buffer_bytes, chunk));
    reader->failure_position = reader->worker->position;
    if (is_only_stream)
        profiler_release();
    chunk->data = buffer->data;
    pthread_mutex_lock(&state->mutex);
    account(reader, source, chunk);
    source->busy = status != FARO_OK;
    if (!status && source_ended(source) && source->index == source->last)
        input_drop(state, source);
    broadcast_and_unlock(state);
    return FARO_OK;
}

static faro_status read_rows(struct chunk_reader *reader, size_t buffer_bytes, struct chunk *chunk)
{
    struct chunk_room room = room_of(reader, buffer_bytes);
    if (room.buffer->size > buffer_bytes + buffer_bytes / 4)
        region_shrink(room.buffer, buffer_bytes);
    const struct input *input = reader->input;
    if (!reader->claim && !reader->stopped)
        TRY(input->state->claim_type->take(input, reader->worker, buffer_bytes, &reader->claim));
    for (bool is_full = false; reader->claim && !is_full;) {
        struct chunk part;
        TRY(row_claim_read(&reader->claim, reader->worker, &room, &part, &is_full));
        TRY(add_part(reader, &part, chunk->size + part.size));
        chunk->serial = part.serial - chunk->records;
        chunk->records += part.records;
        room.used_bytes = chunk->size += part.size;
    }
    chunk->data = room.buffer->data;
    return FARO_OK;
}

/* The caller holds the mutex. */
static faro_status await_turn(struct chunk_reader *reader, const struct file_range *claim)
{
    TRY(await_earlier_sources(reader, claim->source));
    while (claim->source->scanned != claim->begin)
        TRY(wait_in(reader, claim->source->index));
    return FARO_OK;
}

/* In the claim's turn: fills in the chunk except for `data`, and sets its offset in the file. */
static faro_status scan_claim(struct chunk_reader *reader, struct file_range *claim,
                              struct chunk *chunk, uint64_t *start)
{
    struct source *source = claim->source;
    size_t limit = reader->input->job->record_limit_bytes;
    *chunk = (struct chunk){.position = {source->index, source->scan.records},
                            .line = source->scan.lines + 1};
    reader->worker->position = chunk->position;
    if (source->scan.partial_bytes > limit)
        return source_refuse_record(source);
    *start = claim->begin - source->scan.partial_bytes;

    const struct scan_summary *summary = (const struct scan_summary *)reader->summaries.data;
    for (uint64_t at = claim->begin; at < claim->end; at += SOURCE_PIECE_BYTES)
        scan_advance(&reader->input->format, range_piece_at(claim, at), summary++, &source->scan);
    uint64_t cut = claim->end - source->scan.partial_bytes;
    if (claim->end == source->operand->end)
        cut = claim->end + source_end_last_line(source, range_at(claim, claim->end));
    chunk->size = cut - *start;
    chunk->records = source->scan.records - chunk->position.record;
    source->read_bytes += claim->end - claim->begin;
    if (chunk->size && claim->begin - *start > chunk_overhang_bytes(claim->end - claim->begin))
        TRY(take_reserve(reader));
    return FARO_OK;
}

static faro_status read_range(struct chunk_reader *reader, size_t buffer_bytes, struct chunk *chunk)
{
    struct input_state *state = reader->input->state;
    struct file_range *claim = &reader->current;
    struct source *source = claim->source;
    bool direct = source->direct;
    reader->worker->position = (struct position){source->index, UINT64_MAX};
    TRY(worker_check(reader->worker));
    TRY(range_read(reader->worker, claim, &reader->summaries));

    pthread_mutex_lock(&state->mutex);
    faro_status status = await_turn(reader, claim);
    pthread_mutex_unlock(&state->mutex);
    TRY(status);
    uint64_t start = 0;
    profiler_hold(HOLD_INPUT);
    TRY(scan_claim(reader, claim, chunk, &start));
    /* This is rare. It is done within the turn, since the last range's worker closes the file. */
    if (chunk->size && start < claim->base) {
        reader->longest_head_bytes = MAX(reader->longest_head_bytes, claim->begin - start);
        TRY(range_read_back(reader->worker, claim, start));
    }
    chunk->data = chunk->size ? range_at(claim, start) : NULL;
    profiler_release();

    pthread_mutex_lock(&state->mutex);
    account(reader, source, chunk);
    source->scanned = claim->end;
    claim->source = NULL;
    if (source->scanned == source->operand->end)
        input_drop(state, source);
    else if (direct && !all_claimed(source) && !reader->stopped && !reader->was_blocked)
        claim_range(reader, source, buffer_bytes, &reader->ahead);
    broadcast_and_unlock(state);
    if (direct && reader->worker->count >= WORKERS_WITHOUT_READ_AHEAD) {
        reader->returned_ns = machine_now_ns();
        reader->returned_cpu_ns = thread_cpu_ns();
    }
    TRY(add_part(reader, chunk, chunk->size));
    return reader->ahead.source ? range_start(reader->worker, &reader->ahead) : FARO_OK;
}

/*
 * Claims a range, or makes a stream busy, or leaves *source NULL at the end. The caller holds the
 * mutex.
 */
static faro_status take_source(struct chunk_reader *reader, size_t buffer_bytes,
                               struct source **source)
{
    struct input_state *state = reader->input->state;
    if (state->first.size > MIB) {
        reader->input->first = state->sample = (struct bytes){0};
        region_free(&state->first);
    }
    TRY(find_source(reader, buffer_bytes, source));
    if (!*source)
        return FARO_OK;
    /* Opening the input has opened the first source, without knowing the size of a chunk. */
    if (!(*source)->split && !(*source)->sharing.has_begun && !(*source)->scan.records)
        TRY(claim_small_operands(reader, *source, buffer_bytes));
    if ((*source)->split || source_split(*source)) {
        claim_range(reader, *source, buffer_bytes, &reader->current);
        return FARO_OK;
    }
    (*source)->busy = true;
    if (!(*source)->sharing.has_begun)
        (*source)->sharing.has_begun = share_suits_source(*source, reader->worker, buffer_bytes);
    return await_earlier_sources(reader, *source);
}

/*
 * Later ranges cannot have their turn until the worker that has claimed a range ahead comes back to
 * it. So a worker that mostly waits, as for a slow disk, must not read ahead.
 */
static bool was_mostly_blocked(const struct chunk_reader *reader)
{
    if (!reader->returned_ns)
        return reader->worker->count >= WORKERS_WITHOUT_READ_AHEAD;
    return thread_cpu_ns() - reader->returned_cpu_ns < (machine_now_ns() - reader->returned_ns) / 2;
}

faro_status chunk_reader_next(struct chunk_reader *reader, size_t buffer_bytes, struct chunk *chunk)
{
    struct input_state *state = reader->input->state;
    buffer_bytes = CLAMP(buffer_bytes, CHUNK_MIN_BYTES, BATCH_BYTES_MAX);
    reader->was_blocked = was_mostly_blocked(reader);
    reader->returned_ns = 0;
    reader->part_count = 0;
    for (*chunk = (struct chunk){0}; !chunk->size;) {
        return_reserve(reader);
        if (reader->failure.status) {
            reader->worker->position = reader->failure_position;
            return failure_raise(&reader->failure);
        }
        reader->stopped |= state->pause_bytes && state->bytes >= state->pause_bytes;
        if (state->claim_type)
            return read_rows(reader, buffer_bytes, chunk);
        if (reader->ahead.source) {
            /* The queue holds the operation's address, so the read must end before the swap. */
            io_finish(reader->worker->queue, &reader->ahead.read);
            struct file_range spent = reader->current;
            reader->current = reader->ahead;
            reader->ahead = spent;
            TRY(read_range(reader, buffer_bytes, chunk));
            continue;
        }
        if (reader->stopped)
            break;
        struct source *source;
        pthread_mutex_lock(&state->mutex);
        faro_status status = take_source(reader, buffer_bytes, &source);
        pthread_mutex_unlock(&state->mutex);
        TRY(status);
        if (!source)
            break;
        if (!reader->current.source) {
            TRY(read_stream(reader, source, buffer_bytes, chunk));
            continue;
        }
        if (!source->direct)
            region_free(&reader->ahead.buffer);
        TRY(range_start(reader->worker, &reader->current));
        TRY(read_range(reader, buffer_bytes, chunk));
    }
    return FARO_OK;
}

size_t chunk_reader_bytes(const struct chunk_reader *reader)
{
    size_t own_bytes = reader->current.buffer.size;
    own_bytes -= MIN(own_bytes, reader->input->state->frame_room_bytes);
    return own_bytes + reader->ahead.buffer.size + reader->filter.dropped.size +
           reader->dropped.size + reader->part_count * PART_BYTES;
}

void chunk_reader_free(struct chunk_reader *reader)
{
    io_finish(reader->worker->queue, &reader->current.read);
    io_finish(reader->worker->queue, &reader->ahead.read);
    row_claim_drop(&reader->claim);
    return_reserve(reader);
    region_free(&reader->current.buffer);
    region_free(&reader->ahead.buffer);
    region_free(&reader->summaries);
    region_free(&reader->parts);
    region_free(&reader->dropped);
    record_filter_free(&reader->filter);
}
