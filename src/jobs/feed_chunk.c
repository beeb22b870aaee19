/*
 * A worker takes its chunk from the earliest source that is free.
 *
 * A stream is busy while one worker reads a chunk of it. A split file is never busy: a worker
 * claims the next range, then reads and summarizes it while others do theirs. Only then does it
 * wait for its turn, in which it advances the scanner's state over its summaries. That tells it how
 * much of its first record lies before the range. It has read a little extra for that, and goes
 * back to the file for more, so no bytes pass between workers.
 *
 * A worker that waits stands at the very end of its operand, so that any bad record which it might
 * be waiting behind cancels it. The reserve is taken within a turn, and so in input order: its
 * holder never waits for a worker that wants it.
 */
#include "jobs/feed_chunk.h"

#include <stdlib.h>

#include "base/watch.h"

#define CHUNK_MIN_BYTES (8 * KIB)
/* With a record of the greatest size in front, offsets still fit in 32 bits. */
#define CHUNK_MAX_BYTES GIB
/* So many workers keep an input's disk busy even if none reads ahead. */
#define CROWD 4

static faro_status wait_in(struct chunker *chunker, size_t operand)
{
    struct supply *supply = chunker->input->supply;
    chunker->worker->position = (struct position){operand, UINT64_MAX};
    return worker_wait(chunker->worker, &supply->changed, &supply->mutex);
}

/* With the mutex. */
static faro_status await_reserve(struct chunker *chunker)
{
    struct supply *supply = chunker->input->supply;
    if (chunker->has_reserve)
        return FARO_OK;
    while (supply->reserve_taken)
        TRY(worker_wait(chunker->worker, &supply->changed, &supply->mutex));
    supply->reserve_taken = chunker->has_reserve = true;
    return FARO_OK;
}

static faro_status take_reserve(void *context)
{
    struct chunker *chunker = context;
    pthread_mutex_lock(&chunker->input->supply->mutex);
    faro_status status = await_reserve(chunker);
    pthread_mutex_unlock(&chunker->input->supply->mutex);
    return status;
}

static void unlock_and_tell(struct supply *supply)
{
    pthread_cond_broadcast(&supply->changed);
    pthread_mutex_unlock(&supply->mutex);
}

static void return_reserve(struct chunker *chunker)
{
    struct supply *supply = chunker->input->supply;
    if (!chunker->has_reserve)
        return;
    region_free(&chunker->current.buffer);
    pthread_mutex_lock(&supply->mutex);
    supply->reserve_taken = chunker->has_reserve = false;
    unlock_and_tell(supply);
}

static bool all_claimed(const struct source *source)
{
    return source->split && source->offset == source->operand->end;
}

/* With the mutex. */
static void claim_range(struct chunker *chunker, struct source *source, size_t buffer_bytes,
                        struct claim *claim)
{
    /* A file that would fit in fewer chunks than there are workers is still shared among them. */
    uint64_t share = MAX(chunker->input->stored_bytes / chunker->worker->count, SOURCE_PIECE_BYTES);
    uint64_t size = source->direct ? buffer_bytes / 2 : buffer_bytes;
    if (chunker->input->stored_bytes)
        size = MIN(size, share + 2 * IO_ALIGN);
    claim->source = source;
    claim->begin = source->offset;
    claim->end = MIN((claim->begin + MAX(size, CHUNK_MIN_BYTES)) & -IO_ALIGN, source->operand->end);
    uint64_t lead = MAX(MIN(2 * chunker->longest_head_bytes, size / 16), IO_ALIGN);
    claim->base = (claim->begin - MIN(claim->begin, lead)) & -IO_ALIGN;
    source->offset = claim->end;
}

/* With the mutex, which it leaves for a while. Wakes the source at `link`, or appends the next. */
static faro_status open_next(struct chunker *chunker, struct source **link)
{
    struct supply *supply = chunker->input->supply;
    struct source *source = *link ?: calloc(1, sizeof *source);
    if (!source)
        return fail_memory();
    bool wakes = source->dormant;
    if (!wakes)
        source->index = supply->next_operand++;
    source->dormant = false;
    source->busy = true;
    *link = source;
    pthread_mutex_unlock(&supply->mutex);
    faro_status status = wakes ? supply_wake_source(chunker->input, chunker->worker, source)
                               : supply_open_source(chunker->input, chunker->worker, source);
    pthread_mutex_lock(&supply->mutex);
    /* A source that has failed stays busy, so that nobody reads on. */
    source->busy = status != FARO_OK;
    pthread_cond_broadcast(&supply->changed);
    return status;
}

/* With the mutex. Finds a source with something to take, or NULL at the end. */
static faro_status find_source(struct chunker *chunker, struct source **found)
{
    struct supply *supply = chunker->input->supply;
    for (;;) {
        struct source **link = &supply->sources, *earliest_busy = NULL;
        unsigned busy = 0;
        for (; *link && ((*link)->busy || all_claimed(*link)); link = &(*link)->next) {
            earliest_busy = earliest_busy ?: (*link)->busy ? *link : NULL;
            busy += (*link)->busy;
        }
        bool dormant = *link && (*link)->dormant;
        *found = dormant ? NULL : *link;
        bool more = dormant || supply->next_operand < chunker->input->operand_count;
        if (*found || (!busy && !more))
            return FARO_OK;
        /* Two operands may be one pipe, or be filled by one writer, one after the other. */
        if (more && busy < supply->most_open &&
            (!busy || dormant || supply->operands[supply->next_operand].kind != OPERAND_PIPE))
            TRY(open_next(chunker, link));
        else
            TRY(wait_in(chunker, earliest_busy ? earliest_busy->index : 0));
    }
}

/* With the mutex. Serial numbers are known once the operands before have been scanned. */
static faro_status await_earlier_sources(struct chunker *chunker, const struct source *source)
{
    struct supply *supply = chunker->input->supply;
    while (supply->options.sequential && supply->sources != source)
        TRY(wait_in(chunker, source->index));
    return FARO_OK;
}

/* With the mutex. */
static void account(struct chunker *chunker, struct source *source, struct chunk *chunk)
{
    chunk->serial = atomic_fetch_add(&chunker->input->supply->records, chunk->records);
    supply_count_bytes(chunker->input, source);
}

static faro_status read_stream(struct chunker *chunker, struct source *source, size_t buffer_bytes,
                               struct chunk *chunk)
{
    struct supply *supply = chunker->input->supply;
    struct chunk_room room = {&chunker->current.buffer, buffer_bytes, take_reserve, chunker, false};
    region_free(&chunker->ahead.buffer);
    if (room.buffer->size > buffer_bytes + buffer_bytes / 4)
        region_shrink(room.buffer, buffer_bytes);
    chunker->worker->position = (struct position){source->index, source->scan.records};
    TRY(worker_check(chunker->worker));
    /* Several streams are read side by side. */
    bool shuts_out = chunker->input->operand_count == 1 || supply->most_open == 1;
    if (shuts_out)
        watch_hold(HOLD_INPUT);
    TRY(chunker->input->is_screened
            ? screen_read_chunk(&chunker->screen, source, chunker->worker, &room, chunk)
            : source_read_chunk(source, chunker->worker, &room, chunk));
    if (shuts_out)
        watch_release();
    pthread_mutex_lock(&supply->mutex);
    account(chunker, source, chunk);
    source->busy = false;
    if (source_ended(source))
        supply_drop(supply, source);
    unlock_and_tell(supply);
    return FARO_OK;
}

static uint8_t *claim_at(const struct claim *claim, uint64_t offset)
{
    return claim->buffer.data + (offset - claim->base);
}

/* Has room for whole blocks, and for a terminator. */
static faro_status fit_buffer(struct chunker *chunker, struct claim *claim)
{
    size_t size = round_up(claim->end - claim->base + 1, IO_ALIGN);
    if (claim->buffer.size > size + size / 4 && claim->end < claim->source->operand->end)
        region_shrink(&claim->buffer, size);
    return region_reserve(&claim->buffer, &chunker->input->engine->budget, size);
}

static void start_read(struct chunker *chunker, struct claim *claim, uint64_t begin, uint64_t end)
{
    bool direct = claim->source->direct;
    claim->read = (struct io_op){.direct = direct,
                                 .fd = claim->source->fd,
                                 .data = claim_at(claim, begin),
                                 .size = direct ? round_up(end - begin, IO_ALIGN) : end - begin,
                                 .offset = begin};
    io_start(chunker->worker->queue, &claim->read);
}

static faro_status finish_read(struct chunker *chunker, struct claim *claim)
{
    int error = io_finish(chunker->worker->queue, &claim->read);
    if (error)
        return fail_system(error, "cannot read %s", claim->source->operand->name);
    if (claim->read.done < MIN(claim->read.size, claim->end - claim->read.offset))
        return source_refuse_shrunk(claim->source);
    return FARO_OK;
}

/* Direct I/O has the whole range in flight at once, since it leaves nothing in cache anyway. */
static faro_status start_claim(struct chunker *chunker, struct claim *claim)
{
    TRY(fit_buffer(chunker, claim));
    if (claim->source->direct)
        start_read(chunker, claim, claim->base, claim->end);
    return FARO_OK;
}

static struct bytes piece_at(const struct claim *claim, uint64_t offset)
{
    return (struct bytes){claim_at(claim, offset), MIN(claim->end - offset, SOURCE_PIECE_BYTES)};
}

static faro_status read_and_summarize(struct chunker *chunker, struct claim *claim)
{
    size_t pieces = (claim->end - claim->begin) / SOURCE_PIECE_BYTES + 1;
    TRY(region_reserve(&chunker->summaries, &chunker->input->engine->budget,
                       pieces * sizeof(struct scan_summary)));
    struct scan_summary *summary = (struct scan_summary *)chunker->summaries.data;
    if (claim->source->direct)
        TRY(finish_read(chunker, claim));
    for (uint64_t at = claim->begin; at < claim->end; at += SOURCE_PIECE_BYTES) {
        struct bytes piece = piece_at(claim, at);
        if (!claim->source->direct) {
            start_read(chunker, claim, at == claim->begin ? claim->base : at, at + piece.size);
            TRY(finish_read(chunker, claim));
        }
        scan_summarize(&chunker->input->format, piece, summary++);
    }
    return FARO_OK;
}

/* With the mutex. */
static faro_status await_turn(struct chunker *chunker, const struct claim *claim)
{
    TRY(await_earlier_sources(chunker, claim->source));
    while (claim->source->scanned != claim->begin)
        TRY(wait_in(chunker, claim->source->index));
    return FARO_OK;
}

/* In turn: describes the chunk but for its `data`, and gives the offset at which it starts. */
static faro_status scan_claim(struct chunker *chunker, struct claim *claim, struct chunk *chunk,
                              uint64_t *start)
{
    struct source *source = claim->source;
    size_t limit = chunker->input->engine->record_limit_bytes;
    *chunk = (struct chunk){.position = {source->index, source->scan.records},
                            .line = source->scan.lines + 1};
    chunker->worker->position = chunk->position;
    if (source->scan.partial_bytes > limit)
        return source_refuse_record(source);
    *start = claim->begin - source->scan.partial_bytes;

    const struct scan_summary *summary = (const struct scan_summary *)chunker->summaries.data;
    for (uint64_t at = claim->begin; at < claim->end; at += SOURCE_PIECE_BYTES)
        scan_advance(&chunker->input->format, piece_at(claim, at), summary++, &source->scan);
    uint64_t cut = claim->end - source->scan.partial_bytes;
    if (claim->end == source->operand->end)
        cut = claim->end + source_end_last_line(source, claim_at(claim, claim->end));
    chunk->size = cut - *start;
    chunk->records = source->scan.records - chunk->position.record;
    source->read_bytes += claim->end - claim->begin;
    if (chunk->size && claim->begin - *start > chunk_overhang_bytes(claim->end - claim->begin))
        TRY(take_reserve(chunker));
    return FARO_OK;
}

/* Extends the buffer back to `start`. */
static faro_status read_back(struct chunker *chunker, struct claim *claim, uint64_t start)
{
    uint64_t old_base = claim->base;
    claim->base = start & -IO_ALIGN;
    chunker->longest_head_bytes = MAX(chunker->longest_head_bytes, claim->begin - start);
    TRY(region_reserve(&claim->buffer, &chunker->input->engine->budget,
                       claim->end + 1 - claim->base));
    memmove(claim_at(claim, old_base), claim->buffer.data, claim->end + 1 - old_base);
    start_read(chunker, claim, claim->base, old_base);
    return finish_read(chunker, claim);
}

static faro_status read_range(struct chunker *chunker, size_t buffer_bytes, struct chunk *chunk)
{
    struct supply *supply = chunker->input->supply;
    struct claim *claim = &chunker->current;
    struct source *source = claim->source;
    bool direct = source->direct;
    chunker->worker->position = (struct position){source->index, UINT64_MAX};
    TRY(worker_check(chunker->worker));
    TRY(read_and_summarize(chunker, claim));

    pthread_mutex_lock(&supply->mutex);
    faro_status status = await_turn(chunker, claim);
    pthread_mutex_unlock(&supply->mutex);
    TRY(status);
    uint64_t start = 0;
    watch_hold(HOLD_INPUT);
    TRY(scan_claim(chunker, claim, chunk, &start));
    /* Rare, and done in turn because the worker with the last range closes the file. */
    if (chunk->size && start < claim->base)
        TRY(read_back(chunker, claim, start));
    chunk->data = chunk->size ? claim_at(claim, start) : NULL;
    watch_release();

    pthread_mutex_lock(&supply->mutex);
    account(chunker, source, chunk);
    source->scanned = claim->end;
    claim->source = NULL;
    if (source->scanned == source->operand->end)
        supply_drop(supply, source);
    else if (direct && !all_claimed(source) && !chunker->stopped && !chunker->held_up)
        claim_range(chunker, source, buffer_bytes, &chunker->ahead);
    unlock_and_tell(supply);
    if (direct && chunker->worker->count >= CROWD) {
        chunker->gave_ns = machine_now_ns();
        chunker->gave_cpu_ns = thread_cpu_ns();
    }
    return chunker->ahead.source ? start_claim(chunker, &chunker->ahead) : FARO_OK;
}

/* With the mutex. Claims a range, or makes a stream busy, or leaves *source NULL at the end. */
static faro_status take_source(struct chunker *chunker, size_t buffer_bytes, struct source **source)
{
    struct supply *supply = chunker->input->supply;
    if (supply->first.size > MIB) {
        chunker->input->first = supply->sample = (struct bytes){0};
        region_free(&supply->first);
    }
    TRY(find_source(chunker, source));
    if (!*source)
        return FARO_OK;
    if ((*source)->split || source_split(*source)) {
        claim_range(chunker, *source, buffer_bytes, &chunker->current);
        return FARO_OK;
    }
    (*source)->busy = true;
    return await_earlier_sources(chunker, *source);
}

/*
 * A range that is claimed ahead keeps all later ones from their turn until its worker is back. A
 * worker that waits for a slow disk would so hold every other to that disk's pace.
 */
static bool was_held_up(const struct chunker *chunker)
{
    if (!chunker->gave_ns)
        return chunker->worker->count >= CROWD;
    return thread_cpu_ns() - chunker->gave_cpu_ns < (machine_now_ns() - chunker->gave_ns) / 2;
}

faro_status chunker_next(struct chunker *chunker, size_t buffer_bytes, struct chunk *chunk)
{
    struct supply *supply = chunker->input->supply;
    buffer_bytes = CLAMP(buffer_bytes, CHUNK_MIN_BYTES, CHUNK_MAX_BYTES);
    chunker->held_up = was_held_up(chunker);
    chunker->gave_ns = 0;
    for (*chunk = (struct chunk){0}; !chunk->size;) {
        return_reserve(chunker);
        chunker->stopped |= supply->pause_bytes && supply->bytes >= supply->pause_bytes;
        if (chunker->ahead.source) {
            /* The queue knows the operation by its address, so it must end before it moves. */
            io_finish(chunker->worker->queue, &chunker->ahead.read);
            struct claim spent = chunker->current;
            chunker->current = chunker->ahead;
            chunker->ahead = spent;
            TRY(read_range(chunker, buffer_bytes, chunk));
            continue;
        }
        if (chunker->stopped)
            break;
        struct source *source;
        pthread_mutex_lock(&supply->mutex);
        faro_status status = take_source(chunker, buffer_bytes, &source);
        pthread_mutex_unlock(&supply->mutex);
        TRY(status);
        if (!source)
            break;
        if (!chunker->current.source) {
            TRY(read_stream(chunker, source, buffer_bytes, chunk));
            continue;
        }
        if (!source->direct)
            region_free(&chunker->ahead.buffer);
        TRY(start_claim(chunker, &chunker->current));
        TRY(read_range(chunker, buffer_bytes, chunk));
    }
    return FARO_OK;
}

size_t chunker_bytes(const struct chunker *chunker)
{
    return chunker->current.buffer.size + chunker->ahead.buffer.size + chunker->screen.dropped.size;
}

void chunker_free(struct chunker *chunker)
{
    io_finish(chunker->worker->queue, &chunker->current.read);
    io_finish(chunker->worker->queue, &chunker->ahead.read);
    return_reserve(chunker);
    region_free(&chunker->current.buffer);
    region_free(&chunker->ahead.buffer);
    region_free(&chunker->summaries);
    screen_free(&chunker->screen);
}
