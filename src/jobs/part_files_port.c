/*
 * A worker's writes to the plain files. Only offsets are taken in turn; copying, compressing and
 * writing are not. That needs each piece's size before the turn, and there are two ways to know it:
 *
 * Streaming adds up the records' lengths, takes the offsets, and then gathers through a ring of
 * small buffers, which stay in the cache. It serves plain pieces that all come in one call.
 *
 * Staging gathers, and perhaps compresses, into one large buffer first. If that fills, the worker
 * waits for its turn early and keeps it until the ticket ends.
 */
#include <stdlib.h>
#include <unistd.h>

#include "jobs/part_files_table.h"
#include "sort/gather.h"

#define WRITES 8
/* The whole ring fits a second-level cache, and a write is long enough to hide its system call. */
#define RING_BUFFER_BYTES (128 * KIB)
#define PORT_MIN_BYTES (WRITES * PAGE_BYTES)

struct write {
    struct io_op op;
    uint32_t file;
    bool started;
};

struct part_port {
    struct part_files *files;
    struct worker *worker;
    struct encoder *encoder;
    struct region plain; /* what the encoder reads */
    size_t plain_bytes;

    struct region buffer;
    size_t buffer_bytes;
    size_t staged_bytes; /* the claims' bytes lie back to back */
    bool writing_staged; /* writes in flight may use any part of the buffer */
    struct region claims;
    size_t claim_count;
    bool has_turn;

    struct write writes[WRITES];
    unsigned next;    /* the oldest, and so the next to be used */
    unsigned own_fds; /* that started writes have opened for themselves */
};

static faro_status allocate(struct part_port *port, size_t memory_bytes)
{
    struct budget *budget = &port->files->engine->budget;
    if (port->files->codec != CODEC_NONE) {
        port->plain_bytes = MIN(memory_bytes / 4, ENCODER_PIECE_BYTES);
        TRY(region_reserve(&port->plain, budget, port->plain_bytes));
        TRY(encoder_open(port->files->codec, budget, &port->encoder));
    }
    port->buffer_bytes = memory_bytes - port->plain_bytes;
    return region_reserve(&port->buffer, budget, port->buffer_bytes);
}

faro_status part_port_open(struct part_files *files, struct worker *worker, size_t memory_bytes,
                           struct part_port **result)
{
    struct part_port *port = malloc(sizeof *port);
    if (!port)
        return fail_memory();
    *port = (struct part_port){.files = files, .worker = worker};
    faro_status status = allocate(port, MAX(memory_bytes, PORT_MIN_BYTES));
    if (status == FARO_OK)
        *result = port;
    else
        part_port_close(port);
    return status;
}

/* Returns an errno value. */
static int await(struct part_port *port, struct write *write)
{
    if (!write->started)
        return 0;
    write->started = false;
    int error = io_finish(port->worker->queue, &write->op);
    if (write->file >= port->files->kept_count) {
        port->own_fds--;
        if (close(write->op.fd) != 0 && errno != EINTR && !error)
            error = errno;
    }
    return error;
}

void part_port_close(struct part_port *port)
{
    if (!port)
        return;
    for (unsigned i = 0; i < WRITES; i++)
        await(port, &port->writes[i]);
    encoder_close(port->encoder);
    region_free(&port->plain);
    region_free(&port->buffer);
    region_free(&port->claims);
    free(port);
}

/* `age` 0 is the oldest. */
static faro_status finish_write(struct part_port *port, unsigned age)
{
    struct write *write = &port->writes[(port->next + age) % WRITES];
    int error = await(port, write);
    return error ? part_files_fail(port->files, write->file, error) : FARO_OK;
}

faro_status part_port_drain(struct part_port *port)
{
    for (unsigned age = 0; age < WRITES; age++)
        TRY(finish_write(port, age));
    port->writing_staged = false;
    return FARO_OK;
}

/* The oldest write has been finished. Whoever writes a file's first record writes its top too. */
static faro_status start_write(struct part_port *port, uint32_t file, uint64_t offset, void *data,
                               size_t size)
{
    struct part_files *files = port->files;
    bool own_fd = file >= files->kept_count;
    for (unsigned age = 1; own_fd && port->own_fds >= files->fds_per_port; age++)
        TRY(finish_write(port, age));
    int fd;
    TRY(part_files_descriptor(files, file, &fd));
    port->own_fds += own_fd;

    struct write *write = &port->writes[port->next];
    port->next = (port->next + 1) % WRITES;
    *write = (struct write){
        .op = {.write = true, .fd = fd, .data = data, .size = size, .offset = offset},
        .file = file,
        .started = true,
    };
    io_start(port->worker->queue, &write->op);
    return offset == files->top_bytes ? part_files_write_top(files, file, fd) : FARO_OK;
}

static struct part_claim *claims_of(const struct part_port *port)
{
    return (struct part_claim *)port->claims.data;
}

static faro_status reserve_claims(struct part_port *port, size_t more)
{
    return region_grow(&port->claims, &port->files->engine->budget,
                       (port->claim_count + more + 1) * sizeof(struct part_claim));
}

static faro_status take_offsets(struct part_port *port, uint64_t ticket, bool last)
{
    struct part_files *files = port->files;
    if (ticket != PART_NO_TICKET && !port->has_turn) {
        TRY(turn_wait(&files->turn, port->worker, ticket));
        port->has_turn = true;
    }
    part_files_claim(files, claims_of(port), port->claim_count);
    if (last && port->has_turn) {
        port->has_turn = false;
        turn_pass(&files->turn, ticket + 1);
    }

    uint64_t records = 0, bytes = 0;
    for (size_t i = 0; i < port->claim_count; i++) {
        records += claims_of(port)[i].records;
        bytes += claims_of(port)[i].size;
    }
    files->engine->stats.records_out += records;
    files->engine->stats.bytes_out += bytes;
    return FARO_OK;
}

static uint64_t size_of_values(const struct selection *records)
{
    uint64_t size = 0;
    for (size_t i = 0; i < records->count; i++)
        size += selection_value(records, i).size;
    return size;
}

static faro_status stream_piece(struct part_port *port, const struct selection *records,
                                const struct part_claim *claim)
{
    size_t stride = MIN(port->buffer_bytes / WRITES, RING_BUFFER_BYTES + SLACK_BYTES);
    struct gather progress = {0};
    for (uint64_t done = 0; done < claim->size;) {
        TRY(finish_write(port, 0));
        uint8_t *data = port->buffer.data + port->next * stride;
        size_t size = gather_values(records, &progress, data, stride - SLACK_BYTES);
        TRY(start_write(port, claim->file, claim->offset + done, data, size));
        done += size;
    }
    return FARO_OK;
}

static faro_status stream_pieces(struct part_port *port, uint64_t ticket,
                                 const struct part_piece *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        claims_of(port)[i] =
            (struct part_claim){.file = pieces[i].file,
                                .records = pieces[i].fragments ? 0 : pieces[i].records.count,
                                .size = size_of_values(&pieces[i].records)};
    port->claim_count = count;
    TRY(take_offsets(port, ticket, true));
    port->claim_count = 0;

    if (port->writing_staged)
        TRY(part_port_drain(port));
    for (size_t i = 0; i < count; i++)
        TRY(stream_piece(port, &pieces[i].records, &claims_of(port)[i]));
    return FARO_OK;
}

static faro_status write_staged(struct part_port *port, uint64_t ticket, bool last)
{
    TRY(take_offsets(port, ticket, last));
    port->writing_staged = true;
    uint8_t *data = port->buffer.data;
    for (size_t i = 0; i < port->claim_count; i++) {
        const struct part_claim *claim = &claims_of(port)[i];
        if (!claim->size)
            continue;
        TRY(finish_write(port, 0));
        TRY(start_write(port, claim->file, claim->offset, data, claim->size));
        data += claim->size;
    }
    port->claim_count = port->staged_bytes = 0;
    return FARO_OK;
}

/* Stages the next stretch of `piece`, and tells its size. */
static faro_status stage_some(struct part_port *port, uint64_t ticket,
                              const struct part_piece *piece, struct gather *progress, size_t *size)
{
    struct bytes plain = {port->plain.data, 0};
    size_t needed = 1;
    if (port->encoder) {
        plain.size = gather_values(&piece->records, progress, port->plain.data, port->plain_bytes);
        needed = encoder_bound(port->files->codec, plain.size);
    }
    if (needed > port->buffer_bytes - port->staged_bytes)
        TRY(write_staged(port, ticket, false));
    if (!port->staged_bytes)
        TRY(part_port_drain(port));

    uint8_t *out = port->buffer.data + port->staged_bytes;
    if (port->encoder)
        return encoder_run(port->encoder, plain, out, size);
    *size = gather_values(&piece->records, progress, out, port->buffer_bytes - port->staged_bytes);
    return FARO_OK;
}

static faro_status stage_piece(struct part_port *port, uint64_t ticket,
                               const struct part_piece *piece)
{
    for (struct gather progress = {0}; progress.index < piece->records.count;) {
        size_t first = progress.index, size;
        TRY(stage_some(port, ticket, piece, &progress, &size));
        port->staged_bytes += size;

        struct part_claim *claims = claims_of(port);
        if (!port->claim_count || claims[port->claim_count - 1].file != piece->file)
            claims[port->claim_count++] = (struct part_claim){.file = piece->file};
        claims[port->claim_count - 1].size += size;
        if (!piece->fragments)
            claims[port->claim_count - 1].records += progress.index - first;
    }
    return FARO_OK;
}

faro_status part_port_write(struct part_port *port, uint64_t ticket,
                            const struct part_piece *pieces, size_t count, bool last)
{
    last |= ticket == PART_NO_TICKET;
    TRY(reserve_claims(port, count));
    if (last && !port->encoder && !port->claim_count)
        return stream_pieces(port, ticket, pieces, count);

    for (size_t i = 0; i < count; i++)
        TRY(stage_piece(port, ticket, &pieces[i]));
    return last ? write_staged(port, ticket, true) : FARO_OK;
}
