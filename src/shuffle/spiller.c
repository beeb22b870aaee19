#include "shuffle/spiller.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/watch.h"

/* Long enough to span several writes, and short beside any job that spills. */
#define WINDOW_NS (SECOND_NS / 4)
/* Compression hides the very waits that called for it, so it stays on this long before a retry. */
#define COMPRESSED_WINDOWS 16

/* The disks are the limit when we mostly wait for writes and the cores stand half idle. */
static void watch_disks(struct spiller *spiller, uint64_t now_ns)
{
    uint64_t elapsed_ns = now_ns - spiller->window_began_ns;
    if (elapsed_ns < WINDOW_NS)
        return;
    const struct worker *worker = spiller->worker;
    uint64_t cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t cores = MIN(worker->count, worker->engine->machine.cores);
    if (spiller->waited_ns > elapsed_ns / 2 &&
        cpu_ns - spiller->window_cpu_ns < cores * elapsed_ns / 2)
        spiller->windows_to_compress = COMPRESSED_WINDOWS;
    else if (spiller->windows_to_compress)
        spiller->windows_to_compress--;
    spiller->window_began_ns = now_ns;
    spiller->window_cpu_ns = cpu_ns;
    spiller->waited_ns = 0;
}

struct wait {
    uint64_t began_ns;
    long sleeps;
};

static struct wait begin_wait(void)
{
    return (struct wait){machine_now_ns(), thread_sleeps()};
}

/* A write that never slept was slow for want of a core, and compression would make that worse. */
static void end_wait(struct spiller *spiller, struct wait wait)
{
    uint64_t now_ns = machine_now_ns();
    if (thread_sleeps() != wait.sleeps)
        spiller->waited_ns += now_ns - wait.began_ns;
    watch_disks(spiller, now_ns);
}

faro_status spiller_get(struct worker *worker, struct spiller **out)
{
    struct faro_engine *engine = worker->engine;
    if (!worker->spiller) {
        worker->spiller = malloc(sizeof *worker->spiller);
        if (!worker->spiller)
            return fail_memory();
        *worker->spiller = (struct spiller){
            .store = engine->store,
            .block_bytes = engine->store->slab_bytes / BLOCKS_PER_SLAB,
            .buffer_bytes = engine->store->slab_bytes / engine->store->stripes,
            .buffers = SPILLER_BUFFERS * engine->store->stripes,
            .codec = {.budget = &engine->budget},
        };
    }
    struct spiller *spiller = *out = worker->spiller;
    spiller->worker = worker;
    return region_reserve(&spiller->staging, &engine->budget,
                          2 * spiller->block_bytes + 4 * SLACK_BYTES);
}

static faro_status finish_write(struct spiller *spiller, struct spiller_write *write)
{
    if (!write->slab)
        return FARO_OK;
    faro_status status =
        slab_write_finish(spiller->store, write->slab, spiller->worker->queue, &write->op);
    slab_release(spiller->store, write->slab);
    write->slab = NULL;
    return status;
}

/* Waiting for the oldest write would hold every disk to the pace of the slowest. */
static void await_any_buffer(struct spiller *spiller)
{
    struct io_queue *queue = spiller->worker->queue;
    unsigned buffers = spiller->buffers;
    for (;; io_await(queue, &spiller->writes[spiller->current].op)) {
        for (unsigned i = 0; i < buffers; i++) {
            unsigned next = (spiller->current + i) % buffers;
            if (!spiller->writes[next].op.busy) {
                spiller->current = next;
                return;
            }
        }
    }
}

/* Makes a buffer whose last write has finished the current one. */
static faro_status take_buffer(struct spiller *spiller, uint8_t **data)
{
    size_t stride = spiller->buffer_bytes + IO_ALIGN;
    TRY(region_reserve(&spiller->ring, &spiller->worker->engine->budget,
                       spiller->buffers * stride));
    struct wait wait = begin_wait();
    await_any_buffer(spiller);
    TRY(finish_write(spiller, &spiller->writes[spiller->current]));
    end_wait(spiller, wait);
    *data = spiller->ring.data + spiller->current * stride;
    return FARO_OK;
}

static faro_status close_slab(struct spiller *spiller)
{
    struct slab *slab = spiller->slab;
    struct io_queue *queue = spiller->worker->queue;
    if (!slab)
        return FARO_OK;
    spiller->slab = NULL;
    if (slab->memory.data || !slab->size) {
        if (slab->size)
            slab_seal(spiller->store, slab);
        slab_release(spiller->store, slab);
        return FARO_OK;
    }
    struct spiller_write *write = &spiller->writes[spiller->current];
    struct wait wait = begin_wait();
    faro_status status = slab_write_start(spiller->store, slab, queue, spiller->worker->index,
                                          spiller->data, &write->op);
    if (status) {
        slab_release(spiller->store, slab);
        return status;
    }
    end_wait(spiller, wait);
    write->slab = slab;
    spiller->current = (spiller->current + 1) % spiller->buffers;
    if (write->op.direct && !spiller->pinned) {
        io_register(queue, &(struct iovec){spiller->ring.data, spiller->ring.size}, 1);
        spiller->pinned = true;
    }
    return FARO_OK;
}

static faro_status open_slab(struct spiller *spiller, bool to_disk)
{
    /* The first slabs are small, so that a small job never waits for a huge page to be cleared. */
    size_t slab_bytes = spiller->store->slab_bytes;
    size_t keep_bytes = CLAMP(4 * spiller->capacity, spiller->block_bytes, slab_bytes);
    struct slab *slab;
    TRY(slab_new(spiller->store, to_disk ? 0 : keep_bytes, &slab));
    spiller->data = slab->memory.data;
    spiller->capacity = slab->memory.data ? keep_bytes : spiller->buffer_bytes;
    faro_status status = slab->memory.data ? FARO_OK : take_buffer(spiller, &spiller->data);
    if (status)
        slab_release(spiller->store, slab);
    else
        spiller->slab = slab;
    return status;
}

/*
 * Small blocks let a merge keep one of every run in the cache. Once the spills are many times the
 * memory, large ones matter more: they are fewer to list, and a disk reads them faster.
 */
static size_t usual_block_bytes(const struct spiller *spiller)
{
    const struct faro_engine *engine = spiller->worker->engine;
    bool large_job = engine->direct == FARO_DIRECT_ON ||
                     engine->stats.spill_bytes / 8 > engine->budget.plan_bytes;
    return large_job ? spiller->block_bytes : MIN(spiller->block_bytes, 64 * KIB);
}

faro_status spiller_room(struct spiller *spiller, size_t least, bool to_disk,
                         struct block_header **header, size_t *room)
{
    const struct slab *slab = spiller->slab;
    /* A sliver of a block would cost a read of its own. */
    least = MAX(least, spiller->block_bytes / 8);
    if (!slab || spiller->capacity - slab->size < least || (to_disk && slab->memory.data)) {
        TRY(close_slab(spiller));
        TRY(open_slab(spiller, to_disk));
    }
    *header = (struct block_header *)(spiller->data + spiller->slab->size);
    *room = MIN(spiller->capacity - spiller->slab->size, MAX(least, usual_block_bytes(spiller)));
    return FARO_OK;
}

static faro_status compress(struct spiller *spiller, struct block_header *header, size_t *size)
{
    faro_codec codec = spiller->store->codec;
    if (codec == FARO_CODEC_AUTO)
        codec = spiller->windows_to_compress ? FARO_CODEC_LZ4 : FARO_CODEC_NONE;
    if (codec == FARO_CODEC_NONE || spiller->slab->memory.data)
        return FARO_OK;
    struct bytes body = {(const uint8_t *)(header + 1), *size - sizeof *header};
    size_t packed;
    TRY(block_compress(&spiller->codec, codec, body, spiller->staging.data, body.size - 1,
                       &packed));
    if (packed) {
        memcpy(header + 1, spiller->staging.data, packed);
        header->codec = codec;
        *size = sizeof *header + packed;
    }
    return FARO_OK;
}

faro_status spiller_place(struct spiller *spiller, struct block_header *header,
                          struct spill_block *block)
{
    struct records records = block_records(header);
    struct slab *slab = spiller->slab;
    uint64_t checksum = block_checksum(header, records.values, records.keys, records.value_at);
    header->checksum = block_seal(checksum, slab, slab->size);
    header->codec = FARO_CODEC_NONE;
    size_t size = block_size(header);
    TRY(compress(spiller, header, &size));

    *block = (struct spill_block){slab, slab->size, size};
    slab->references++;
    slab->size += round_up(size, BLOCK_ALIGN);
    return FARO_OK;
}

/* Copies `size` bytes from `offset` of the pieces laid end to end. */
static void copy_pieces(uint8_t *out, const struct bytes *piece, size_t offset, size_t size)
{
    for (; size; piece++) {
        size_t skipped = MIN(offset, piece->size), taken = MIN(size, piece->size - skipped);
        if (taken)
            memcpy(out, piece->data + skipped, taken);
        offset -= skipped;
        out += taken;
        size -= taken;
    }
}

static faro_status write_pieces(struct spiller *spiller, struct slab *slab,
                                const struct bytes *pieces)
{
    struct faro_engine *engine = spiller->worker->engine;
    size_t span = round_up(slab->size, IO_ALIGN), step = spiller->buffer_bytes;
    uint8_t *buffer;
    TRY(close_slab(spiller));
    TRY(take_buffer(spiller, &buffer));
    for (int error = 1; error;) {
        slab->extent = (struct extent){0};
        TRY(scratch_allocate(engine->scratch, spiller->worker->index, span, &slab->extent));
        error = 0;
        for (size_t done = 0; done < span && !error; done += step) {
            copy_pieces(buffer, pieces, done, MIN(step, slab->size - done));
            struct io_op op = scratch_op(slab->extent, true, buffer, MIN(step, span - done), done);
            io_enqueue(spiller->worker->queue, &op);
            error = io_finish(spiller->worker->queue, &op);
        }
        scratch_wrote(engine->scratch, slab->extent, span, error);
    }
    engine->stats.spill_bytes += span;
    return FARO_OK;
}

faro_status spiller_place_large(struct spiller *spiller, struct bytes key, struct bytes value,
                                bool to_disk, struct spill_block *block)
{
    if (key.size + value.size > UINT32_MAX - 2 * IO_ALIGN)
        return fail(FARO_E_LIMIT, "a record with its key cannot exceed 4 GiB");
    struct block_header header = {0, 1, value.size, key.size, FARO_CODEC_NONE};
    uint32_t padding = 0, tables[] = {0, value.size, 0, key.size};
    header.checksum = block_checksum(&header, value.data, key.data, tables);
    const struct bytes pieces[] = {
        {(const uint8_t *)&header, sizeof header},
        value,
        key,
        {(const uint8_t *)&padding, -(value.size + key.size) % 4},
        {(const uint8_t *)tables, block_tables_bytes(&header)},
    };
    size_t size = block_size(&header);
    struct slab *slab;
    TRY(slab_new(spiller->store, to_disk ? 0 : round_up(size, IO_ALIGN), &slab));
    slab->size = size;
    header.checksum = block_seal(header.checksum, slab, 0);
    *block = (struct spill_block){slab, 0, size};
    if (slab->memory.data) {
        copy_pieces(slab->memory.data, pieces, 0, size);
        slab_seal(spiller->store, slab);
        return FARO_OK;
    }
    faro_status status = write_pieces(spiller, slab, pieces);
    if (status)
        slab_release(spiller->store, slab);
    return status;
}

faro_status spiller_flush(struct spiller *spiller)
{
    faro_status status = close_slab(spiller);
    for (unsigned i = 0; i < spiller->buffers && !status; i++)
        status = finish_write(spiller, &spiller->writes[i]);
    return status;
}

void spiller_free(struct spiller *spiller)
{
    struct io_queue *queue = spiller->worker->queue;
    for (unsigned i = 0; i < spiller->buffers; i++) {
        if (spiller->writes[i].slab) {
            io_finish(queue, &spiller->writes[i].op);
            slab_release(spiller->store, spiller->writes[i].slab);
        }
    }
    if (spiller->slab)
        slab_release(spiller->store, spiller->slab);
    if (spiller->pinned)
        io_register(queue, NULL, 0);
    block_codec_free(&spiller->codec);
    region_free(&spiller->ring);
    region_free(&spiller->staging);
    free(spiller);
}
