#include "jobs/resume/kept_runs.h"

#include "io/scratch_named.h"

#define RUN_NUMBERS 7
#define BLOCK_NUMBERS 6

static void save_run(const struct run *run, struct packer *packer)
{
    const struct spill *spill = &run->spill;
    pack_number(packer, run->position.input);
    pack_number(packer, run->position.record);
    pack_number(packer, run->records);
    pack_number(packer, spill->record_count);
    pack_number(packer, spill->bytes);
    pack_number(packer, spill->largest_load_bytes);
    pack_number(packer, block_list_length(&spill->blocks));
    for (size_t at = spill->blocks.begin; at < spill->blocks.end; at++) {
        struct spill_block block = block_without_slab(&spill->blocks.entries[at]);
        pack_number(packer, block.kind);
        pack_number(packer, block.file);
        pack_number(packer, block.offset);
        pack_number(packer, block.size);
        pack_number(packer, block.loaded_bytes);
        pack_number(packer, block.check);
    }
}

void kept_runs_save(struct runs *runs, struct packer *packer)
{
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++)
        count += !runs->list[i].is_listed;
    pack_number(packer, runs->job->block_bytes);
    pack_number(packer, count);
    for (size_t i = 0; i < runs->count; i++) {
        if (!runs->list[i].is_listed)
            save_run(&runs->list[i], packer);
        runs->list[i].is_listed = true;
    }
}

static faro_status restore_block(struct job *job, struct block_list *list,
                                 struct unpacker *unpacker)
{
    struct spill_block block = {0};
    block.kind = unpack_at_most(unpacker, BLOCK_KINDS - 1);
    block.file = unpack_at_most(unpacker, FILES_PER_DIR - 1);
    block.offset = unpack_number(unpacker);
    block.size = unpack_at_most(unpacker, SLAB_BYTES_MAX);
    block.loaded_bytes = unpack_at_most(unpacker, UINT32_MAX);
    block.check = unpack_at_most(unpacker, UINT32_MAX);
    TRY(unpack_check(unpacker));
    unpacker->bad |= !scratch_is_kept(block_extent(job->spills.scratch, &block)) ||
                     block.offset % BLOCK_ALIGN || block.size <= sizeof(struct block_header);
    TRY(unpack_check(unpacker));
    list->entries[list->end++] = block;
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
    TRY(block_list_reserve(job, &spill->blocks, count));
    while (count--)
        TRY(restore_block(job, &spill->blocks, unpacker));
    return FARO_OK;
}

static faro_status restore_run(struct runs *runs, struct unpacker *unpacker)
{
    struct run run = {.is_listed = true, .spill.counted = true};
    run.position.input = unpack_number(unpacker);
    run.position.record = unpack_number(unpacker);
    run.records = unpack_number(unpacker);
    faro_status status = restore_spill(runs->job, &run.spill, unpacker);
    if (status)
        spill_free(runs->job, &run.spill);
    return status ?: runs_adopt(runs, &run);
}

faro_status kept_runs_restore(struct runs *runs, struct unpacker *unpacker)
{
    size_t block_bytes = unpack_at_most(unpacker, SLAB_BYTES_MAX / BLOCKS_PER_SLAB);
    runs->job->block_bytes = MAX(runs->job->block_bytes, block_bytes);
    for (size_t count = unpack_count(unpacker, RUN_NUMBERS); count; count--)
        TRY(restore_run(runs, unpacker));
    return unpack_check(unpacker);
}
