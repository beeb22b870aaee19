/*
 * A port fills one buffer while its other one is on the way to the file. Only one port at a time
 * has the floor: by ticket within a piece, by a mutex outside. For a pipe it keeps the floor while
 * it writes; for a regular file, only while it takes an offset.
 *
 * Direct I/O moves whole blocks, and a piece learns where it starts only when it has the floor.
 * So each piece hands its last, partial block on to the next, which shifts itself to make room.
 */
#include "jobs/output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "codec/encoder.h"
#include "io/file.h"
#include "jobs/output_name.h"
#include "sort/gather.h"

/* A port starts with this much, so that a small result touches few pages. */
#define FIRST_BUFFER_BYTES (64 * KIB)
/* Direct writes that extend a file take turns; those within its allocated length do not. */
#define PREALLOCATION_BYTES (64 * MIB)

enum placement {
    PLACE_STREAM,   /* blocking writes: a pipe, a device, a file in append mode */
    PLACE_SHARED,   /* redirected standard output, whose cursor other writers may share */
    PLACE_OWN_FILE, /* a new file that nobody else can see */
};

struct output {
    struct announcer announcer;
    struct faro_engine *engine;
    struct atomic_file file;
    int fd;
    const char *name;
    enum placement placement;
    enum codec codec;
    bool named, sync, direct;
    _Atomic uint64_t first_hole; /* the earliest offset at which a write failed */

    struct turn turn;
    pthread_mutex_t mutex;

    /* For whoever has the floor. */
    uint64_t size, allocated;
    uint8_t partial_block[IO_ALIGN];
};

struct port_state {
    struct output *output;
    struct worker *worker;
    struct encoder *encoder;
    size_t piece_bytes;
    struct region filling, sent;
    struct io_op write; /* of `sent` */
    bool in_piece, has_floor;
    uint64_t ticket, next_ticket;
};

static faro_status open_standard_output(struct output *output)
{
    output->fd = STDOUT_FILENO;
    output->name = "standard output";
    struct stat file;
    if (fstat(output->fd, &file))
        return fail_errno("cannot write %s", output->name);
    if (S_ISREG(file.st_mode) && !(fcntl(output->fd, F_GETFL) & O_APPEND) &&
        lseek(output->fd, 0, SEEK_CUR) >= file.st_size)
        output->placement = PLACE_SHARED;
    return FARO_OK;
}

static faro_status open_named(struct output *output, const struct output_options *options)
{
    TRY(output_check_name(options->path));
    TRY(atomic_open(&output->file, options->path));
    output->named = true;
    output->fd = output->file.fd;
    output->name = options->path;
    output->codec = codec_of_name(options->path, NULL);
    engine_set_aside(output->engine, output->engine->workers * encoder_memory_bytes(output->codec));
    if (output->file.in_place)
        return FARO_OK;

    output->placement = PLACE_OWN_FILE;
    uint64_t expected = options->expected_bytes == UINT64_MAX ? 0 : options->expected_bytes;
    output->direct =
        engine_goes_direct(output->engine, expected) && file_set_direct(output->fd, true);
    struct stat old;
    if (!stat(options->path, &old))
        for (size_t i = 0; i < COUNT_OF(options->inputs); i++)
            output->sync |= options->inputs[i] && input_reads(options->inputs[i], &old);
    return FARO_OK;
}

faro_status output_open(struct faro_engine *engine, const struct output_options *options,
                        struct output **opened)
{
    struct output *output = malloc(sizeof *output);
    if (!output)
        return fail_memory();
    *output = (struct output){.engine = engine,
                              .announcer = options->announcer,
                              .sync = options->sync,
                              .first_hole = UINT64_MAX,
                              .turn = TURN_INIT,
                              .mutex = PTHREAD_MUTEX_INITIALIZER};
    faro_status status = options->path ? open_named(output, options) : open_standard_output(output);
    if (status != FARO_OK) {
        output_close(output);
        return status;
    }
    file_widen_pipe(output->fd);
    *opened = output;
    return FARO_OK;
}

faro_status output_write(struct output *output, struct bytes bytes)
{
    if (!bytes.size)
        return FARO_OK;
    struct worker worker;
    TRY(worker_open(output->engine, &worker));
    struct port port = {0};
    faro_status status = port_open(&port, output, &worker, FIRST_BUFFER_BYTES);
    if (status == FARO_OK)
        status = port_write(&port, bytes, 0);
    if (status == FARO_OK)
        status = port_finish(&port);
    port_close(&port);
    worker_close(&worker);
    return status;
}

static faro_status end_direct_writes(struct output *output)
{
    size_t partial = output->size % IO_ALIGN;
    file_set_direct(output->fd, false);
    TRY(file_write(output->fd, output->name, output->partial_block, partial,
                   output->size - partial));
    if (ftruncate(output->fd, (off_t)output->size))
        return fail_errno("cannot write %s", output->name);
    return FARO_OK;
}

static faro_status announce(const struct output *output)
{
    struct stat file;
    if (!output->announcer.tell || output->placement != PLACE_OWN_FILE)
        return FARO_OK;
    if (fstat(output->fd, &file) != 0)
        return fail_errno("cannot write %s", output->name);
    return output->announcer.tell(output->announcer.context, &file);
}

faro_status output_commit(struct output *output)
{
    if (output->direct)
        TRY(end_direct_writes(output));
    if (output->codec != CODEC_NONE) {
        struct bytes trailer = encoder_trailer(output->codec, output->size == 0);
        TRY(file_write(output->fd, output->name, trailer.data, trailer.size,
                       output->placement == PLACE_OWN_FILE ? output->size : FILE_CURSOR));
        output->engine->stats.bytes_out += trailer.size;
    }
    TRY(announce(output));
    if (output->named)
        return atomic_commit(&output->file, output->sync);
    /* EINVAL: a pipe or a terminal has nothing to sync. */
    if (output->sync && fsync(output->fd) && errno != EINVAL)
        return fail_errno("cannot sync %s", output->name);
    return FARO_OK;
}

void output_close(struct output *output)
{
    if (!output)
        return;
    /* Later writes may have landed beyond one that failed, and a stream gets only a prefix. */
    if (output->placement == PLACE_SHARED && output->first_hole != UINT64_MAX &&
        !ftruncate(output->fd, (off_t)output->first_hole))
        lseek(output->fd, (off_t)output->first_hole, SEEK_SET);
    atomic_close(&output->file);
    free(output);
}

size_t output_port_bytes(const struct output *output, size_t piece_bytes)
{
    size_t buffer = round_up(piece_bytes, PAGE_BYTES) + IO_ALIGN;
    if (output->codec != CODEC_NONE)
        return buffer + encoder_bound(output->codec, buffer);
    return output->placement == PLACE_STREAM ? buffer : 2 * buffer;
}

static faro_status take_floor(struct port_state *state)
{
    if (state->has_floor)
        return FARO_OK;
    if (state->in_piece)
        TRY(turn_wait(&state->output->turn, state->worker, state->ticket));
    else
        pthread_mutex_lock(&state->output->mutex);
    state->has_floor = true;
    return FARO_OK;
}

static void yield_floor(struct port_state *state)
{
    if (state->in_piece)
        turn_pass(&state->output->turn, state->next_ticket);
    else
        pthread_mutex_unlock(&state->output->mutex);
    state->has_floor = false;
}

static faro_status finish_write(struct port_state *state)
{
    if (!state->write.size)
        return FARO_OK;
    struct output *output = state->output;
    int error = io_finish(state->worker->queue, &state->write);
    state->write.size = 0;
    if (!error)
        return FARO_OK;
    uint64_t hole = state->write.offset + state->write.done, first = output->first_hole;
    while (hole < first && !atomic_compare_exchange_weak(&output->first_hole, &first, hole))
        continue;
    return fail_system(error, "cannot write %s", output->name);
}

/* With the floor: finds the offset for `size` more bytes. */
static faro_status place(struct output *output, size_t size, uint64_t *offset)
{
    *offset = output->size;
    output->size += size;
    if (output->placement == PLACE_SHARED) {
        off_t end = lseek(output->fd, (off_t)size, SEEK_CUR);
        if (end < 0)
            return fail_errno("cannot write %s", output->name);
        *offset = (uint64_t)end - size;
    } else if (output->direct && output->size > output->allocated) {
        uint64_t end = round_up(output->size + MIN(output->size, PREALLOCATION_BYTES), IO_ALIGN);
        /* Only a hint: if there is no space, the write will say so. */
        (void)fallocate(output->fd, 0, (off_t)output->allocated, (off_t)(end - output->allocated));
        output->allocated = end;
    }
    return FARO_OK;
}

/* With the floor: takes the partial block that precedes `bytes`, and leaves the one they end in. */
static void trade_partial_block(struct output *output, struct bytes bytes, size_t before,
                                uint8_t *taken)
{
    memcpy(taken, output->partial_block, before);
    size_t after = (before + bytes.size) % IO_ALIGN, own = MIN(after, bytes.size);
    memcpy(output->partial_block + after - own, bytes.data + bytes.size - own, own);
}

/* Writes `size` bytes at `data`, which for a regular file is state->sent. */
static faro_status send_bytes(struct port_state *state, uint8_t *data, size_t size, bool yield)
{
    struct output *output = state->output;
    uint8_t head[IO_ALIGN];
    uint64_t offset;
    TRY(take_floor(state));
    faro_status status = place(output, size, &offset);
    size_t head_size = output->direct ? offset % IO_ALIGN : 0;
    if (output->placement == PLACE_STREAM)
        status = file_write(output->fd, output->name, data, size, FILE_CURSOR);
    else if (output->direct)
        trade_partial_block(output, (struct bytes){data, size}, head_size, head);
    /* After a failure no later piece may follow, but a mutex cannot be left locked. */
    if (status == FARO_OK ? yield : !state->in_piece)
        yield_floor(state);
    TRY(status);
    output->engine->stats.bytes_out += size;
    if (output->placement == PLACE_STREAM)
        return FARO_OK;

    if (head_size) {
        memmove(data + head_size, data, size);
        memcpy(data, head, head_size);
    }
    state->write = (struct io_op){.write = true,
                                  .direct = output->direct,
                                  .fd = output->fd,
                                  .data = data,
                                  .size = output->direct ? (head_size + size) & -IO_ALIGN : size,
                                  .offset = offset - head_size};
    if (state->write.size)
        io_start(state->worker->queue, &state->write);
    return FARO_OK;
}

/* Buffers have a block to spare, for the shift. */
static faro_status reserve(struct port_state *state, struct region *buffer, size_t size)
{
    return region_reserve(buffer, &state->output->engine->budget, size + IO_ALIGN);
}

static faro_status send_encoded(struct port_state *state, size_t size, bool yield)
{
    size_t at = 0;
    do {
        struct bytes plain = {state->filling.data + at, MIN(size - at, state->piece_bytes)};
        size_t encoded;
        at += plain.size;
        TRY(finish_write(state));
        TRY(reserve(state, &state->sent, encoder_bound(state->output->codec, plain.size)));
        TRY(encoder_run(state->encoder, plain, state->sent.data, &encoded));
        TRY(send_bytes(state, state->sent.data, encoded, yield && at == size));
    } while (at < size);
    return FARO_OK;
}

static faro_status send_plain(struct port_state *state, size_t size, bool yield)
{
    if (state->output->placement == PLACE_STREAM)
        return send_bytes(state, state->filling.data, size, yield);
    TRY(finish_write(state));
    struct region full = state->filling;
    state->filling = state->sent;
    state->sent = full;
    TRY(send_bytes(state, full.data, size, yield));
    if (size > state->piece_bytes) {
        TRY(finish_write(state));
        region_free(&state->sent);
    }
    return FARO_OK;
}

static size_t filled_bytes(const struct port *port)
{
    return (size_t)(port->at - port->state->filling.data);
}

/* Makes the buffer hold `capacity` bytes, of which `filled` are in use. */
static faro_status set_capacity(struct port *port, size_t filled, size_t capacity)
{
    struct region *buffer = &port->state->filling;
    TRY(reserve(port->state, buffer, capacity));
    port->at = buffer->data + filled;
    port->end = buffer->data + capacity;
    return FARO_OK;
}

/* Empties the buffer. Unless it is to `yield`, the port has the floor afterwards. */
static faro_status flush(struct port *port, bool yield)
{
    struct port_state *state = port->state;
    size_t size = filled_bytes(port);
    size_t capacity = MIN((size_t)(port->end - state->filling.data), state->piece_bytes);
    TRY(state->encoder ? send_encoded(state, size, yield) : send_plain(state, size, yield));
    state->output->engine->stats.records_out += port->records;
    port->records = 0;
    if (state->filling.size > 2 * (state->piece_bytes + IO_ALIGN))
        region_shrink(&state->filling, state->piece_bytes + IO_ALIGN);
    return set_capacity(port, 0, capacity);
}

faro_status port_open(struct port *port, struct output *output, struct worker *worker,
                      size_t piece_bytes)
{
    struct port_state *state = malloc(sizeof *state);
    if (!state)
        return fail_memory();
    *state = (struct port_state){.output = output,
                                 .worker = worker,
                                 .piece_bytes = round_up(MAX(piece_bytes, 1), PAGE_BYTES)};
    *port = (struct port){.state = state};
    if (output->codec != CODEC_NONE)
        TRY(encoder_open(output->codec, &output->engine->budget, &state->encoder));
    return set_capacity(port, 0, MIN(state->piece_bytes, FIRST_BUFFER_BYTES));
}

faro_status port_finish(struct port *port)
{
    if (filled_bytes(port))
        TRY(flush(port, true));
    return finish_write(port->state);
}

void port_close(struct port *port)
{
    struct port_state *state = port->state;
    if (!state)
        return;
    if (state->has_floor && !state->in_piece)
        yield_floor(state);
    /* Only a worker that has failed leaves a write running, and its message must survive. */
    struct failure first = {0};
    if (state->write.size) {
        failure_keep(&first, FARO_E_IO);
        (void)finish_write(state);
        (void)failure_raise(&first);
    }
    encoder_close(state->encoder);
    region_free(&state->filling);
    region_free(&state->sent);
    free(state);
    *port = (struct port){0};
}

void port_begin(struct port *port, uint64_t ticket)
{
    port->state->in_piece = true;
    port->state->ticket = ticket;
}

faro_status port_end(struct port *port, uint64_t next_ticket)
{
    port->state->next_ticket = next_ticket;
    TRY(flush(port, true));
    port->state->in_piece = false;
    return FARO_OK;
}

faro_status port_make_room(struct port *port, size_t size)
{
    struct port_state *state = port->state;
    if (filled_bytes(port) && filled_bytes(port) + size > state->piece_bytes)
        TRY(flush(port, !state->in_piece));
    return set_capacity(port, filled_bytes(port), MAX(size, state->piece_bytes));
}

/* Sends the buffer each time that it fills, and keeps the floor. */
static faro_status write_through(struct port *port, struct bytes bytes)
{
    while (bytes.size) {
        if (port->at == port->end)
            TRY(flush(port, false));
        size_t size = MIN(bytes.size, (size_t)(port->end - port->at));
        port->at = mempcpy(port->at, bytes.data, size);
        bytes = (struct bytes){bytes.data + size, bytes.size - size};
    }
    return FARO_OK;
}

faro_status port_write_parts(struct port *port, struct bytes head, struct bytes tail,
                             uint64_t count)
{
    struct port_state *state = port->state;
    size_t size = head.size + tail.size;

    port->records += count;
    if (size > state->piece_bytes)
        TRY(set_capacity(port, filled_bytes(port), MAX(filled_bytes(port), state->piece_bytes)));
    else if (size > (size_t)(port->end - port->at))
        TRY(port_make_room(port, size));
    TRY(write_through(port, head));
    TRY(write_through(port, tail));
    return state->has_floor && !state->in_piece ? flush(port, true) : FARO_OK;
}

faro_status port_write(struct port *port, struct bytes records, uint64_t count)
{
    return port_write_parts(port, records, (struct bytes){0}, count);
}

faro_status port_gather(struct port *port, const struct selection *selection)
{
    struct gather progress = {0};
    while (progress.index < selection->count) {
        size_t begin = progress.index, room = (size_t)(port->end - port->at);
        if (room)
            port->at += gather_values(selection, &progress, port->at, room);
        port->records += progress.index - begin;
        if (progress.index == selection->count)
            break;
        /* The value that did not fit goes the slow way, whole. */
        port->at -= progress.within;
        TRY(port_write(port, selection_value(selection, progress.index), 1));
        progress = (struct gather){.index = progress.index + 1};
    }
    return FARO_OK;
}
