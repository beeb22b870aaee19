#include "spill/spill_load.h"

#include "spill/spill_writer.h"

static void enqueue_read(struct worker *worker, struct spill_load *load)
{
    struct extent extent = block_extent(worker->job->spills.scratch, &load->block);
    size_t lead = extent.offset % IO_ALIGN;
    extent.offset -= lead;
    load->op = scratch_op(extent, false, load->buffer->data,
                          round_up(lead + load->block.size, IO_ALIGN), 0);
    io_enqueue(worker->queue, &load->op);
}

faro_status spill_load_start(struct worker *worker, struct spill_load *load)
{
    struct job *job = worker->job;
    load->op = (struct io_op){0};
    TRY(region_reserve(load->buffer, job->budget,
                       MAX(block_load_bytes(load->block.size), spill_load_bytes(job))));
    if (block_is_on_disk(&load->block))
        enqueue_read(worker, load);
    return FARO_OK;
}

/* Leaves the block uncompressed, and moves *header to it. */
static faro_status unpack(struct worker *worker, const struct spill_load *load,
                          struct block_header **header)
{
    struct block_header stored = **header;
    if (stored.codec == FARO_CODEC_NONE)
        return block_size(&stored) == load->block.size ? FARO_OK : FARO_E_CORRUPT;
    struct spill_writer *writer;
    TRY(spill_writer_get(worker, &writer));
    size_t size = block_size(&stored);
    if ((stored.codec != FARO_CODEC_LZ4 && stored.codec != FARO_CODEC_ZSTD) ||
        size > SLAB_BYTES_MAX / BLOCKS_PER_SLAB || size < load->block.size)
        return FARO_E_CORRUPT;
    /* The buffers grow only for a piece, or for a block of an earlier attempt with more memory. */
    TRY(region_reserve(&writer->staging, worker->job->budget, size));
    struct bytes packed = {writer->staging.data, load->block.size - sizeof stored};
    memcpy(writer->staging.data, *header + 1, packed.size);
    TRY(region_reserve(load->buffer, worker->job->budget, size));
    *header = (struct block_header *)load->buffer->data;
    **header = stored;
    return block_decompress(&writer->codec, stored.codec, packed, (uint8_t *)(*header + 1),
                            size - sizeof stored);
}

static faro_status check_block(struct worker *worker, struct spill_load *load, size_t lead,
                               struct records *records)
{
    if (load->op.done < load->op.size)
        return FARO_E_CORRUPT;
    struct block_header *header = (struct block_header *)(load->buffer->data + lead);
    TRY(unpack(worker, load, &header));
    *records = block_records(header);
    uint64_t checksum = block_checksum(header);
    return checksum == header->checksum && (uint32_t)checksum == load->block.check ? FARO_OK
                                                                                   : FARO_E_CORRUPT;
}

faro_status spill_load_finish(struct worker *worker, struct spill_load *load,
                              struct records *records)
{
    struct scratch *scratch = worker->job->spills.scratch;
    struct slab *slab = load->block.slab;
    if (!load->op.size && slab_pin(slab)) {
        *records = block_records(
            memcpy(load->buffer->data, slab->memory.data + load->block.offset, load->block.size));
        slab_unpin(slab);
        return FARO_OK;
    }
    if (!load->op.size) /* it has just been evicted */
        enqueue_read(worker, load);
    struct extent extent = block_extent(scratch, &load->block);
    int error = io_finish(worker->queue, &load->op);
    if (error)
        return fail_system(error, "cannot read a spill in %s", scratch_dir_of(extent));
    faro_status status = check_block(worker, load, extent.offset % IO_ALIGN, records);
    return status == FARO_E_CORRUPT ? scratch_refuse_damaged(scratch, extent) : status;
}

faro_status spill_load(struct worker *worker, const struct spill_block *block,
                       struct region *buffer, struct records *records)
{
    struct spill_load load = {*block, .buffer = buffer};
    TRY(spill_load_start(worker, &load));
    return spill_load_finish(worker, &load, records);
}
