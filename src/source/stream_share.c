#include "source/stream_share.h"

#include "base/profiler.h"
#include "codec/frames.h"
#include "io/file.h"

/* In a smaller buffer, a share would cost more in waiting for turns than it saves. */
#define BUFFER_MIN_BYTES SOURCE_PIECE_BYTES
/* Room for the start of a record. If that is longer, the share's bytes are moved to make more. */
#define LEAD_MAX_BYTES MIB
/* A file's later frames may be larger than its first. Those that faro writes vary within this. */
#define FRAME_ROOM_LEAST_BYTES (4 * MIB)

struct share {
    struct source *source;
    struct worker *worker;
    struct chunk_room room;
    struct region *summaries;
    bool is_only_stream; /* and not the last of several, so the profiler counts it as serial */
    uint64_t ticket;

    size_t begin, end;                       /* of the plain bytes, in the buffer */
    size_t stored_bytes, frames_plain_bytes; /* of the frames, which follow `end` until decoded */
    uint64_t frames_offset;                  /* in the file */
    bool met_large_frame;                    /* the next one has no room */
    bool has_bad_frames;
    bool is_last;
    struct failure failure; /* met while fetching, and raised in turn */
    bool is_undecodable;    /* that failure lacks its line */
};

/*
 * Buffers for frames may take a quarter of the memory. Each counts twice, as operators copy
 * batches.
 */
static size_t most_frame_room_bytes(const struct job *job)
{
    return job->work_bytes / 4 / job->workers / 2;
}

bool share_suits_operand(const struct job *job, const struct operand *operand, size_t *room_bytes)
{
    /* A buffer may be as little as a sixteenth of its worker's memory. */
    if (!codec_has_frames(operand->codec) || job->work_bytes / job->workers / 16 < BUFFER_MIN_BYTES)
        return false;
    uint8_t head[KIB];
    uint64_t plain_bytes =
        frame_usual_bytes(operand->codec, source_read_head(operand, head, sizeof head));
    size_t most_bytes = most_frame_room_bytes(job);
    /* A frame that holds about the file's size, or more, may well be the only one. */
    if (!plain_bytes || plain_bytes > operand->end / 2)
        return false;
    if (operand->codec == CODEC_GZIP)
        return true;
    if (plain_bytes > most_bytes / 2)
        return false;
    *room_bytes = MAX(*room_bytes, MIN(MAX(3 * plain_bytes, FRAME_ROOM_LEAST_BYTES), most_bytes));
    return true;
}

void share_set_room_aside(struct input *input, size_t room_bytes)
{
    struct job *job = input->job;
    if (job->aside_bytes)
        return;
    job_set_aside(job, 2 * room_bytes * job->workers);
    input->state->frame_room_bytes = job->aside_bytes / job->workers / 2;
}

static bool may_have_frames(const struct source *source)
{
    return source->operand->kind == OPERAND_FILE && codec_has_frames(source->operand->codec) &&
           !source->sharing.lacks_frames;
}

bool share_suits_source(const struct source *source, const struct worker *worker,
                        size_t buffer_bytes)
{
    const struct input *input = source->input;
    const struct input_state *state = input->state;
    if (worker->count == 1 || state->borrows || buffer_bytes < BUFFER_MIN_BYTES ||
        source->drained || source->index < source->last)
        return false;
    /* These keep state from one chunk to the next, beyond the start of a record. */
    if (input->is_filtered || source->transcoder.encoding || source->has_cr_ends)
        return false;
    bool is_plain_file = source->operand->kind == OPERAND_FILE && !source->decoder;
    return !is_plain_file && state->sources == source &&
           (state->most_open == 1 ||
            (!source->next && state->next_operand == input->operand_count));
}

static struct bytes piece_at(const struct share *share, size_t at)
{
    return (struct bytes){share->room.buffer->data + at, MIN(share->end - at, SOURCE_PIECE_BYTES)};
}

static bool stands_at_frame(const struct source *source)
{
    return may_have_frames(source) && decoder_is_between_frames(source->decoder);
}

/* Stops at the start of a frame, unless that has proved too large to be fetched whole. */
static faro_status fetch_plain(struct share *share)
{
    struct source *source = share->source;
    while (share->end < share->room.target_bytes && !share->is_last &&
           (share->met_large_frame || !stands_at_frame(source))) {
        share->met_large_frame = false;
        size_t size = MIN(share->room.target_bytes - share->end, SOURCE_PIECE_BYTES), done = 0;
        faro_status status =
            source_read_plain(source, share->worker, share->room.buffer->data + share->end, size,
                              may_have_frames(source), &done, &share->is_undecodable);
        share->end += done;
        TRY(status);
        share->is_last = done < size && !stands_at_frame(source);
    }
    return FARO_OK;
}

/* Moves the place in the file. Bytes that had been read beyond it no longer count as read. */
static void seek(struct source *source, uint64_t offset)
{
    source->read_bytes += offset - source->offset;
    source->offset = offset;
    source->undecoded.size = 0;
    source->encoded_ended = false;
}

/*
 * Measures the frame after those that the share has, reading more if need be. *held_bytes have been
 * read so far, and frames may take `room_bytes` in all. It is FRAME_CUT only if it does not fit.
 */
static faro_status read_frame(struct share *share, size_t room_bytes, size_t *held_bytes,
                              struct frame *frame)
{
    const struct source *source = share->source;
    const struct operand *operand = source->operand;
    uint8_t *data = share->room.buffer->data + share->end;
    size_t left = room_bytes - share->stored_bytes - share->frames_plain_bytes;
    for (size_t done = 1; done; *held_bytes += done) {
        struct bytes rest = {data + share->stored_bytes, *held_bytes - share->stored_bytes};
        *frame =
            frame_measure(operand->codec, rest, source->input->job->engine->window_limit_bytes);
        bool fits = frame->plain_bytes <= left && frame->stored_bytes <= left - frame->plain_bytes;
        if (frame->kind == FRAME_OTHER || (frame->kind == FRAME_WHOLE && fits))
            return FARO_OK;
        /* A frame decodes to about its own size or more, so it needs at least twice that. */
        if (!fits || rest.size >= left / 2) {
            frame->kind = FRAME_CUT;
            return FARO_OK;
        }
        /* Grow geometrically, since a frame is measured from its start each time. */
        size_t size = MIN(MAX(SOURCE_PIECE_BYTES / 2, rest.size / 4), left - rest.size);
        TRY(file_read(source->fd, operand->name, data + *held_bytes, size,
                      share->frames_offset + *held_bytes, &done));
    }
    frame->kind = FRAME_OTHER;
    return FARO_OK;
}

/* Takes whole frames until they hold what a chunk should, or fill the buffer's `size` bytes. */
static faro_status fetch_frames(struct share *share, size_t size)
{
    struct source *source = share->source;
    share->frames_offset = source->offset - source->undecoded.size;
    /* A file that would fit in fewer shares than there are workers is still divided among them. */
    uint64_t most_bytes = MAX(source->operand->end / share->worker->count, SOURCE_PIECE_BYTES);
    for (size_t held_bytes = 0; share->stored_bytes < most_bytes;) {
        struct frame frame;
        TRY(read_frame(share, size - share->end, &held_bytes, &frame));
        share->met_large_frame = frame.kind == FRAME_CUT;
        if (frame.kind != FRAME_WHOLE)
            break;
        share->stored_bytes += frame.stored_bytes;
        share->frames_plain_bytes += frame.plain_bytes;
        /* The next is likely as large as this one. */
        if (share->end + share->frames_plain_bytes + frame.plain_bytes > share->room.target_bytes)
            break;
    }
    seek(source, share->frames_offset + share->stored_bytes);
    return FARO_OK;
}

static faro_status fetch(struct share *share)
{
    const struct input *input = share->source->input;
    size_t size = share->room.target_bytes;
    share->begin = share->end = MIN(size / 16, LEAD_MAX_BYTES);
    if (may_have_frames(share->source))
        size = MAX(size, input->state->frame_room_bytes);
    TRY(worker_check(share->worker));
    TRY(region_reserve(share->room.buffer, input->job->budget, size + 1));
    TRY(region_reserve(share->summaries, input->job->budget,
                       (size / SOURCE_PIECE_BYTES + 1) * sizeof(struct scan_summary)));
    TRY(fetch_plain(share));
    return stands_at_frame(share->source) ? fetch_frames(share, size) : FARO_OK;
}

/* Returns false, with nothing fetched, when the stream's own decoder must take over. */
static bool try_fetch(struct share *share)
{
    if (share->source->sharing.has_bad_frames)
        return false;
    if (share->is_only_stream)
        profiler_hold(HOLD_INPUT);
    faro_status status = failure_keep(&share->failure, fetch(share));
    if (share->is_only_stream)
        profiler_release();
    return status || share->is_last || share->stored_bytes || share->end > share->begin;
}

/* Waits until so many shares have had their turn. */
static faro_status await_shares(const struct share *share, uint64_t count)
{
    struct input_state *state = share->source->input->state;
    faro_status status = FARO_OK;
    pthread_mutex_lock(&state->mutex);
    while (!status && share->source->sharing.finished != count)
        status = worker_wait(share->worker, &state->changed, &state->mutex);
    pthread_mutex_unlock(&state->mutex);
    return status;
}

static faro_status fetch_and_free_stream(struct share *share)
{
    struct source *source = share->source;
    struct sharing *sharing = &source->sharing;
    struct input_state *state = source->input->state;
    while (!try_fetch(share)) {
        /* An earlier share may still find its frames damaged, and give them back. */
        TRY(await_shares(share, sharing->fetched));
        if (sharing->has_bad_frames)
            seek(source, sharing->bad_frames_offset);
        sharing->lacks_frames = sharing->has_bad_frames || !share->met_large_frame;
        sharing->has_bad_frames = false;
    }
    share->ticket = sharing->fetched++;
    pthread_mutex_lock(&state->mutex);
    input_count_bytes(source->input, source);
    source->busy = share->is_last || share->failure.status;
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
    return FARO_OK;
}

static faro_status decode_frames(struct share *share)
{
    const struct source *source = share->source;
    uint8_t *data = share->room.buffer->data;
    struct bytes stored = {data + share->end, share->stored_bytes};
    size_t produced;
    bool is_valid;
    TRY(frames_decode(source->operand->codec, source->input->job->budget, stored,
                      data + share->end + stored.size, share->frames_plain_bytes, &produced,
                      &is_valid));
    share->has_bad_frames = !is_valid;
    if (is_valid) {
        memmove(data + share->begin + stored.size, data + share->begin, share->end - share->begin);
        share->begin += stored.size;
        share->end += stored.size + produced;
    }
    return FARO_OK;
}

static faro_status decode_and_summarize(struct share *share)
{
    if (share->stored_bytes && !share->failure.status)
        TRY(decode_frames(share));
    struct scan_summary *summary = (struct scan_summary *)share->summaries->data;
    for (size_t at = share->begin; at < share->end; at += SOURCE_PIECE_BYTES)
        scan_summarize(&share->source->input->format, piece_at(share, at), summary++);
    return FARO_OK;
}

/* A long record is held twice while it passes from one share to the next. */
static faro_status allow_for(const struct share *share, size_t partial_bytes)
{
    bool is_usual = 2 * partial_bytes <= chunk_overhang_bytes(share->room.target_bytes);
    return is_usual ? FARO_OK : share->room.enlarge(share->room.context);
}

/* Moves the source's unconsumed bytes before the share's own, and scans them. */
static faro_status take_head(struct share *share, size_t *start)
{
    struct source *source = share->source;
    struct region *buffer = share->room.buffer;
    struct bytes head = source_ahead(source);
    TRY(allow_for(share, head.size));
    if (head.size > share->begin) {
        size_t size = share->end - share->begin;
        TRY(region_reserve(buffer, source->input->job->budget, head.size + size + 1));
        memmove(buffer->data + head.size, buffer->data + share->begin, size);
        share->begin = head.size;
        share->end = head.size + size;
    }
    *start = share->begin - head.size;
    if (head.size)
        source_scan(source,
                    (struct bytes){memcpy(buffer->data + *start, head.data, head.size), head.size});
    source->ahead_at = source->ahead_end = 0;
    if (source->ahead.size > 2 * SOURCE_PIECE_BYTES)
        region_free(&source->ahead);
    return FARO_OK;
}

static faro_status leave_tail(struct share *share, struct bytes tail)
{
    TRY(allow_for(share, tail.size));
    TRY(source_put_back(share->source, tail));
    if (tail.size > SOURCE_PIECE_BYTES)
        region_shrink(share->room.buffer, share->end - tail.size);
    return FARO_OK;
}

/* Called in the share's turn. */
static faro_status cut_chunk(struct share *share, struct chunk *chunk)
{
    struct source *source = share->source;
    struct scan_state *scan = &source->scan;
    *chunk = (struct chunk){.position = {source->index, scan->records}, .line = scan->lines + 1};
    share->worker->position = chunk->position;
    if (share->failure.status && !share->is_undecodable)
        return failure_raise(&share->failure);
    if (source->sharing.has_bad_frames)
        return FARO_OK;
    if (share->has_bad_frames) {
        source->sharing.bad_frames_offset = share->frames_offset;
        source->sharing.has_bad_frames = true;
    }

    size_t start, limit = source->input->job->record_limit_bytes;
    TRY(take_head(share, &start));
    const struct scan_summary *summary = (const struct scan_summary *)share->summaries->data;
    size_t end = share->begin;
    while (end < share->end && scan->partial_bytes <= limit) {
        struct bytes piece = piece_at(share, end);
        scan_advance(&source->input->format, piece, summary++, scan);
        end += piece.size;
    }
    source->decoded_bytes += share->end - share->begin;
    uint8_t *data = share->room.buffer->data;
    struct bytes tail = {data + end - scan->partial_bytes, scan->partial_bytes};
    faro_status status = FARO_OK;
    size_t cut = end - tail.size;
    if (tail.size > limit)
        status = source_refuse_record(source);
    else if (share->failure.status)
        return source_blame_text(source, tail, failure_raise(&share->failure));
    else if (share->is_last)
        cut = end + source_end_last_line(source, data + end);
    else
        status = leave_tail(share, tail);
    chunk->data = data + start;
    chunk->size = cut - start;
    chunk->records = scan->records - chunk->position.record;
    share->worker->position.record = scan->records;
    return status;
}

faro_status share_read_chunk(struct source *source, struct worker *worker,
                             const struct chunk_room *room, struct region *summaries,
                             struct chunk *chunk)
{
    struct input_state *state = source->input->state;
    struct share share = {.source = source,
                          .worker = worker,
                          .room = *room,
                          .summaries = summaries,
                          .is_only_stream = state->most_open == 1};
    if (may_have_frames(source))
        share.room.target_bytes -= MIN(FRAMES_CONTEXT_BYTES, room->target_bytes / 4);
    /* Past the source's records, so that a bad one in an earlier share ends any wait. */
    worker->position = (struct position){source->index, UINT64_MAX};
    TRY(fetch_and_free_stream(&share));
    TRY(decode_and_summarize(&share));
    TRY(await_shares(&share, share.ticket));
    if (share.is_only_stream)
        profiler_hold(HOLD_INPUT);
    faro_status status = cut_chunk(&share, chunk);
    if (share.is_only_stream)
        profiler_release();

    pthread_mutex_lock(&state->mutex);
    chunk->serial = atomic_fetch_add(&state->records, chunk->records);
    /* After a failure the turn never passes, so that nobody reads on. */
    source->sharing.finished += !status;
    if (!status && share.is_last)
        input_drop(state, source);
    pthread_cond_broadcast(&state->changed);
    pthread_mutex_unlock(&state->mutex);
    return status;
}
