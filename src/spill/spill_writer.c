#include "spill/spill_writer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/profiler.h"

/* Long enough to span several writes, and short beside any job that spills. */
#define WINDOW_NS (SECOND_NS / 4)
/* Compression hides the very waits that called for it, so it stays on this long before a retry. */
#define COMPRESSED_WINDOWS 16

/* The disks are the limit when we mostly wait for writes and the cores stand half idle. */
static void watch_disks(struct spill_writer *writer, uint64_t now_ns)
{
    uint64_t elapsed_ns = now_ns - writer->window_began_ns;
    if (elapsed_ns < WINDOW_NS)
        return;
    const struct worker *worker = writer->worker;
    uint64_t cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t cores = MIN(worker->count, worker->job->engine->machine.cores);
    if (writer->waited_ns > elapsed_ns / 2 &&
        cpu_ns - writer->window_cpu_ns < cores * elapsed_ns / 2)
        writer->windows_to_compress = COMPRESSED_WINDOWS;
    else if (writer->windows_to_compress)
        writer->windows_to_compress--;
    writer->window_began_ns = now_ns;
    writer->window_cpu_ns = cpu_ns;
    writer->waited_ns = 0;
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
static void end_wait(struct spill_writer *writer, struct wait wait)
{
    uint64_t now_ns = machine_now_ns();
    if (thread_sleeps() != wait.sleeps)
        writer->waited_ns += now_ns - wait.began_ns;
    watch_disks(writer, now_ns);
}

static faro_status end_write(void *context, struct ring_write *write, bool dropped)
{
    const struct spill_writer *writer = context;
    faro_status status =
        dropped ? FARO_OK : slab_write_finish(write->tag.pointer, writer->ring.queue, &write->op);
    slab_release(write->tag.pointer);
    return status;
}

static faro_status close_writer(struct spill_writer *writer, bool finish)
{
    faro_status status = finish ? spill_writer_flush(writer) : FARO_OK;
    if (writer->registered)
        io_register(writer->ring.queue, NULL, 0);
    write_ring_close(&writer->ring);
    if (writer->slab)
        slab_release(writer->slab);
    block_codec_free(&writer->codec);
    region_free(&writer->staging);
    free(writer);
    return status;
}

faro_status spill_writer_get(struct worker *worker, struct spill_writer **out)
{
    struct job *job = worker->job;
    struct spill_writer *writer = worker->spill_writer;
    if (!writer) {
        size_t slab_bytes = job->spills.cache->slab_bytes, stripes = slab_stripes(&job->spills);
        writer = worker->spill_writer = malloc(sizeof *writer);
        if (!writer)
            return fail_memory();
        *writer = (struct spill_writer){
            .worker = worker,
            .owner = &job->spills,
            .block_bytes = slab_bytes / BLOCKS_PER_SLAB,
            .ring = {.queue = worker->queue,
                     .count = SPILL_BUFFERS * stripes,
                     .ended = end_write,
                     .context = writer},
            .buffer_bytes = slab_bytes / stripes,
            .codec = {.budget = job->budget},
        };
        worker->close_spill_writer = close_writer;
    }
    *out = writer;
    return region_reserve(&writer->staging, job->budget, 2 * writer->block_bytes + 4 * SLACK_BYTES);
}

static faro_status take_buffer(struct spill_writer *writer, uint8_t **data)
{
    for (unsigned i = 0; i < writer->ring.count; i++)
        TRY(region_reserve(&writer->ring.writes[i].buffer, writer->worker->job->budget,
                           writer->buffer_bytes));
    struct wait wait = begin_wait();
    TRY(write_ring_take(&writer->ring, &writer->write));
    end_wait(writer, wait);
    *data = writer->write->buffer.data;
    return FARO_OK;
}

static void register_buffers(struct spill_writer *writer)
{
    struct iovec buffers[RING_WRITES_MAX];
    for (unsigned i = 0; i < writer->ring.count; i++)
        buffers[i] = (struct iovec){writer->ring.writes[i].buffer.data, writer->buffer_bytes};
    io_register(writer->ring.queue, buffers, writer->ring.count);
    writer->registered = true;
}

static faro_status close_slab(struct spill_writer *writer)
{
    struct slab *slab = writer->slab;
    struct io_queue *queue = writer->worker->queue;
    if (!slab)
        return FARO_OK;
    writer->slab = NULL;
    if (slab->memory.data || !slab->size) {
        if (slab->size)
            slab_seal(slab);
        slab_release(slab);
        return FARO_OK;
    }
    struct ring_write *write = writer->write;
    struct wait wait = begin_wait();
    faro_status status =
        slab_write_start(slab, queue, writer->worker->index, writer->data, &write->op);
    if (status) {
        slab_release(slab);
        return status;
    }
    end_wait(writer, wait);
    write->tag.pointer = slab;
    if (write->op.direct && !writer->registered)
        register_buffers(writer);
    return FARO_OK;
}

faro_status spill_writer_flush(struct spill_writer *writer)
{
    return close_slab(writer) ?: write_ring_drain(&writer->ring);
}

static faro_status open_slab(struct spill_writer *writer, bool to_disk)
{
    /* The first slabs are small, so that a small job never waits for a huge page to be cleared. */
    size_t slab_bytes = writer->owner->cache->slab_bytes;
    size_t keep_bytes = CLAMP(4 * writer->capacity, writer->block_bytes, slab_bytes);
    struct slab *slab;
    TRY(slab_new(writer->owner, to_disk ? 0 : keep_bytes, &slab));
    writer->data = slab->memory.data;
    writer->capacity = slab->memory.data ? keep_bytes : writer->buffer_bytes;
    faro_status status = slab->memory.data ? FARO_OK : take_buffer(writer, &writer->data);
    if (status)
        slab_release(slab);
    else
        writer->slab = slab;
    return status;
}

/*
 * Small blocks let a merge keep one of every run in the cache. Once the spills are many times the
 * memory, large ones matter more: they are fewer to list, and a disk reads them faster.
 */
static size_t usual_block_bytes(const struct spill_writer *writer)
{
    const struct job *job = writer->worker->job;
    bool large_job = job->engine->direct == FARO_DIRECT_ON ||
                     job->stats.spill_bytes / 8 > job->budget->plan_bytes;
    return large_job ? writer->block_bytes : MIN(writer->block_bytes, 64 * KIB);
}

faro_status spill_writer_room(struct spill_writer *writer, size_t least, bool to_disk,
                              struct block_header **header, size_t *room)
{
    const struct slab *slab = writer->slab;
    /* A sliver of a block would cost a read of its own. */
    least = MAX(least, writer->block_bytes / 8);
    if (!slab || writer->capacity - slab->size < least || (to_disk && slab->memory.data)) {
        TRY(close_slab(writer));
        TRY(open_slab(writer, to_disk));
    }
    *header = (struct block_header *)(writer->data + writer->slab->size);
    *room = MIN(writer->capacity - writer->slab->size, MAX(least, usual_block_bytes(writer)));
    return FARO_OK;
}

static faro_status compress(struct spill_writer *writer, struct block_header *header, size_t *size)
{
    faro_codec codec = writer->owner->codec;
    if (codec == FARO_CODEC_AUTO)
        codec = writer->windows_to_compress ? FARO_CODEC_LZ4 : FARO_CODEC_NONE;
    if (codec == FARO_CODEC_NONE || writer->slab->memory.data)
        return FARO_OK;
    struct bytes body = {(const uint8_t *)(header + 1), *size - sizeof *header};
    size_t packed;
    TRY(block_compress(&writer->codec, codec, body, writer->staging.data, body.size - 1, &packed));
    if (packed) {
        memcpy(header + 1, writer->staging.data, packed);
        header->codec = codec;
        *size = sizeof *header + packed;
    }
    return FARO_OK;
}

faro_status spill_writer_place(struct spill_writer *writer, struct block_header *header,
                               struct spill_block *block)
{
    struct records records = block_records(header);
    struct slab *slab = writer->slab;
    uint64_t checksum = block_checksum(header, records.values, records.keys, records.value_at);
    header->checksum = block_seal(checksum, slab, slab->size);
    header->codec = FARO_CODEC_NONE;
    size_t size = block_size(header);
    TRY(compress(writer, header, &size));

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

static faro_status write_pieces(struct spill_writer *writer, struct slab *slab,
                                const struct bytes *pieces)
{
    struct job *job = writer->worker->job;
    size_t span = round_up(slab->size, IO_ALIGN), step = writer->buffer_bytes;
    uint8_t *buffer;
    TRY(close_slab(writer));
    TRY(take_buffer(writer, &buffer));
    for (int error = 1; error;) {
        slab->extent = (struct extent){0};
        TRY(scratch_allocate(job->spills.scratch, writer->worker->index, span, &slab->extent));
        error = 0;
        for (size_t done = 0; done < span && !error; done += step) {
            copy_pieces(buffer, pieces, done, MIN(step, slab->size - done));
            struct io_op op = scratch_op(slab->extent, true, buffer, MIN(step, span - done), done);
            io_enqueue(writer->worker->queue, &op);
            error = io_finish(writer->worker->queue, &op);
        }
        scratch_wrote(job->spills.scratch, slab->extent, span, error);
    }
    slab_count_written(slab);
    return FARO_OK;
}

faro_status spill_writer_place_large(struct spill_writer *writer, struct bytes key,
                                     struct bytes value, bool to_disk, struct spill_block *block)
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
    TRY(slab_new(writer->owner, to_disk ? 0 : round_up(size, IO_ALIGN), &slab));
    slab->size = size;
    header.checksum = block_seal(header.checksum, slab, 0);
    *block = (struct spill_block){slab, 0, size};
    if (slab->memory.data) {
        copy_pieces(slab->memory.data, pieces, 0, size);
        slab_seal(slab);
        return FARO_OK;
    }
    faro_status status = write_pieces(writer, slab, pieces);
    if (status)
        slab_release(slab);
    return status;
}
