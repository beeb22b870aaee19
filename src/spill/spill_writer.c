#include "spill/spill_writer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/profiler.h"

/* Long enough to span several writes, and short beside any job that spills. */
#define WINDOW_NS (SECOND_NS / 4)
/* Compression removes the waits that turned it on, so it stays on for this many windows. */
#define COMPRESSED_WINDOWS 16

/* The disks are the limit when we mostly wait for writes and the cores stand half idle. */
static void judge_disks(struct spill_writer *writer, uint64_t now_ns)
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
    judge_disks(writer, now_ns);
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
    region_free(&writer->pieces[0]);
    region_free(&writer->pieces[1]);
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
            .block_bytes_max = slab_bytes / BLOCKS_PER_SLAB,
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
    return region_reserve(&writer->staging, job->budget,
                          2 * writer->block_bytes_max + 4 * SLACK_BYTES);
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
    size_t keep_bytes = writer->owner->reuses_memory
                            ? slab_bytes
                            : CLAMP(4 * writer->capacity, writer->block_bytes_max, slab_bytes);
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
    return MIN(spill_writer_block_bytes(writer), large_job ? SIZE_MAX : 64 * KIB);
}

faro_status spill_writer_room(struct spill_writer *writer, size_t least, bool to_disk,
                              struct block_header **header, size_t *room)
{
    const struct slab *slab = writer->slab;
    /* Avoid tiny blocks, since each costs a read of its own. */
    least = MAX(least, spill_writer_block_bytes(writer) / 8);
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
    struct slab *slab = writer->slab;
    header->checksum = block_checksum(header);
    header->codec = FARO_CODEC_NONE;
    size_t loaded_bytes = block_size(header), size = loaded_bytes;
    TRY(compress(writer, header, &size));

    *block = (struct spill_block){slab, slab->size, size, loaded_bytes, .check = header->checksum};
    slab->references++;
    slab->size += round_up(size, BLOCK_ALIGN);
    return FARO_OK;
}

faro_status spill_writer_put(struct spill_writer *writer, const struct bytes *parts, size_t count,
                             bool to_disk, struct spill_block *block)
{
    struct block_header *header;
    size_t size = 0, room;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    TRY(spill_writer_room(writer, size + BLOCK_OVERHEAD_BYTES, to_disk, &header, &room));
    *header = (struct block_header){.count = 1, .value_bytes = size};
    uint8_t *out = (uint8_t *)(header + 1);
    for (size_t i = 0; i < count; i++)
        out = parts[i].size ? mempcpy(out, parts[i].data, parts[i].size) : out;
    memcpy((uint8_t *)header + block_tables_at(header), (uint32_t[]){0, size},
           2 * sizeof(uint32_t));
    return spill_writer_place(writer, header, block);
}
