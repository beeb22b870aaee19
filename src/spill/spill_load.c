/* Brings spill blocks back, and checks them. */
#include "spill/spill.h"

#include "spill/spill_writer.h"

faro_status spill_load_start(struct worker *worker, const struct spill *spill, size_t index,
                             struct region *buffer, struct spill_load *load)
{
    struct job *job = worker->job;
    const struct spill_block *block = &spill->blocks[index];
    *load = (struct spill_load){.block = block, .buffer = buffer};
    /* A compressed block grows to the usual size at most; a larger one is never compressed. */
    size_t usual_bytes = MIN(spill->largest_load_bytes, spill_load_bytes(job));
    TRY(region_reserve(buffer, job->budget, MAX(block_load_bytes(block->size), usual_bytes)));
    if (slab_copy(block->slab, block->offset, block->size, buffer->data))
        return FARO_OK;
    size_t lead = block->offset % IO_ALIGN;
    load->op = scratch_op(block->slab->extent, false, buffer->data,
                          round_up(lead + block->size, IO_ALIGN), block->offset - lead);
    io_enqueue(worker->queue, &load->op);
    return FARO_OK;
}

/* Leaves the block uncompressed, and moves *header to it. */
static faro_status unpack(struct worker *worker, const struct spill_load *load,
                          struct block_header **header)
{
    struct block_header stored = **header;
    if (stored.codec == FARO_CODEC_NONE)
        return block_size(&stored) == load->block->size ? FARO_OK : FARO_E_CORRUPT;
    struct spill_writer *writer;
    TRY(spill_writer_get(worker, &writer));
    size_t size = block_size(&stored);
    if ((stored.codec != FARO_CODEC_LZ4 && stored.codec != FARO_CODEC_ZSTD) ||
        size > SLAB_BYTES_MAX / BLOCKS_PER_SLAB || size < load->block->size)
        return FARO_E_CORRUPT;
    /* The buffers grow only for a resumed job's block, if an earlier run had larger ones. */
    TRY(region_reserve(&writer->staging, worker->job->budget, size));
    struct bytes packed = {writer->staging.data, load->block->size - sizeof stored};
    memcpy(writer->staging.data, *header + 1, packed.size);
    TRY(region_reserve(load->buffer, worker->job->budget, size));
    *header = (struct block_header *)load->buffer->data;
    **header = stored;
    return block_decompress(&writer->codec, stored.codec, packed, (uint8_t *)(*header + 1),
                            size - sizeof stored);
}

static faro_status read_block(struct worker *worker, struct spill_load *load,
                              struct records *records)
{
    int error = io_finish(worker->queue, &load->op);
    if (error)
        return fail_system(error, "cannot read a spill in %s",
                           scratch_dir_of(load->block->slab->extent));
    if (load->op.done < load->op.size)
        return FARO_E_CORRUPT;
    struct block_header *header =
        (struct block_header *)(load->buffer->data + load->block->offset % IO_ALIGN);
    TRY(unpack(worker, load, &header));
    *records = block_records(header);
    uint64_t checksum = block_checksum(header, records->values, records->keys, records->value_at);
    checksum = block_seal(checksum, load->block->slab, load->block->offset);
    return checksum == header->checksum ? FARO_OK : FARO_E_CORRUPT;
}

faro_status spill_load_finish(struct worker *worker, struct spill_load *load,
                              struct records *records)
{
    if (!load->op.size) {
        *records = block_records((const struct block_header *)load->buffer->data);
        return FARO_OK;
    }
    faro_status status = read_block(worker, load, records);
    if (status == FARO_E_CORRUPT)
        return scratch_refuse_damaged(worker->job->spills.scratch, load->block->slab->extent);
    return status;
}

faro_status spill_load(struct worker *worker, const struct spill *spill, size_t block,
                       struct region *buffer, struct records *records)
{
    struct spill_load load;
    TRY(spill_load_start(worker, spill, block, buffer, &load));
    return spill_load_finish(worker, &load, records);
}
