#include "jobs/resume/kept_runs.h"

#include <stdlib.h>

#include "io/scratch.h"
#include "spill/spill_block.h"

#define RUN_NUMBERS 7
#define BLOCK_NUMBERS 5

static bool is_new(const struct run *run)
{
    return !scratch_is_kept(run->spill.blocks->slab->extent);
}

static void save_run(const struct run *run, struct packer *packer)
{
    const struct spill *spill = &run->spill;
    pack_number(packer, run->position.input);
    pack_number(packer, run->position.record);
    pack_number(packer, run->records);
    pack_number(packer, spill->record_count);
    pack_number(packer, spill->bytes);
    pack_number(packer, spill->largest_load_bytes);
    pack_number(packer, spill->block_count);
    for (size_t i = 0; i < spill->block_count; i++) {
        const struct spill_block *block = &spill->blocks[i];
        pack_number(packer, scratch_file_number(block->slab->extent.file));
        pack_number(packer, block->slab->extent.offset);
        pack_number(packer, block->slab->salt);
        pack_number(packer, block->offset);
        pack_number(packer, block->size);
    }
}

void kept_runs_save(const struct runs *runs, struct packer *packer)
{
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++)
        count += is_new(&runs->list[i]);
    pack_number(packer, count);
    for (size_t i = 0; i < runs->count; i++)
        if (is_new(&runs->list[i]))
            save_run(&runs->list[i], packer);
}

/* A slab that two runs shared comes back as two, which is harmless: its space is never released. */
static faro_status restore_block(struct job *job, struct spill *spill, struct unpacker *unpacker)
{
    unsigned file = unpack_at_most(unpacker, SCRATCH_NAMED_FILES - 1);
    struct extent extent = scratch_extent(job->spills.scratch, file, unpack_number(unpacker));
    uint64_t salt = unpack_number(unpacker);
    struct spill_block *block = &spill->blocks[spill->block_count];
    block->offset = unpack_at_most(unpacker, SLAB_BYTES_MAX);
    block->size = unpack_at_most(unpacker, UINT32_MAX);
    unpacker->bad |= !scratch_is_kept(extent) || block->offset % BLOCK_ALIGN ||
                     block->size <= sizeof(struct block_header);
    TRY(unpack_check(unpacker));

    if (spill->block_count && block[-1].slab->salt == salt) {
        block->slab = block[-1].slab;
        block->slab->references++;
    } else {
        TRY(slab_new(&job->spills, 0, &block->slab));
        block->slab->extent = extent;
        block->slab->salt = salt;
    }
    spill->block_count++;
    return FARO_OK;
}

static faro_status restore_spill(struct job *job, struct spill *spill, struct unpacker *unpacker)
{
    spill->record_count = unpack_number(unpacker);
    spill->bytes = unpack_number(unpacker);
    spill->largest_load_bytes = unpack_number(unpacker);
    size_t count = unpack_count(unpacker, BLOCK_NUMBERS);
    if (!count)
        return fail(FARO_E_CORRUPT, "a run has no blocks");
    spill->blocks = calloc(count, sizeof *spill->blocks);
    if (!spill->blocks)
        return fail_memory();
    while (spill->block_count < count)
        TRY(restore_block(job, spill, unpacker));
    return FARO_OK;
}

static faro_status restore_run(struct runs *runs, struct unpacker *unpacker)
{
    struct run run = {.spill = {.counted = true}};
    struct spill listed = {.counted = true};
    run.position.input = unpack_number(unpacker);
    run.position.record = unpack_number(unpacker);
    run.records = unpack_number(unpacker);
    faro_status status = restore_spill(runs->job, &listed, unpacker);
    /* Splicing is what charges the budget for the list. */
    status = status ?: spill_splice(runs->job, &run.spill, &listed);
    spill_free(runs->job, &listed);
    return status ?: runs_adopt(runs, &run);
}

faro_status kept_runs_restore(struct runs *runs, struct unpacker *unpacker)
{
    for (size_t count = unpack_count(unpacker, RUN_NUMBERS); count; count--)
        TRY(restore_run(runs, unpacker));
    return unpack_check(unpacker);
}
