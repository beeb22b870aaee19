#include "spill/block_list.h"

#include <stdlib.h>

#include "spill/spill_load.h"
#include "spill/spill_writer.h"

/* What the budget is charged for each entry: itself, and its share of a slab. */
static size_t entry_bytes(const struct job *job)
{
    return sizeof(struct spill_block) +
           sizeof(struct slab) * slab_stripes(&job->spills) / BLOCKS_PER_SLAB;
}

static void free_entries(struct job *job, const struct block_list *list)
{
    if (!list->capacity)
        return;
    budget_release(job->budget, list->capacity * entry_bytes(job));
    free(list->entries);
}

/* Moves the entries to a new array, with room before and after them. */
static faro_status reallocate(struct job *job, struct block_list *list, size_t before, size_t after)
{
    size_t length = block_list_length(list), capacity = before + length + after;
    TRY(budget_charge(job->budget, capacity * entry_bytes(job)));
    struct spill_block *entries = reallocarray(NULL, capacity, sizeof *entries);
    if (!entries) {
        budget_release(job->budget, capacity * entry_bytes(job));
        return fail_memory();
    }
    if (length)
        memcpy(entries + before, list->entries + list->begin, length * sizeof *entries);
    free_entries(job, list);
    list->entries = entries;
    list->begin = before;
    list->end = before + length;
    list->capacity = capacity;
    return FARO_OK;
}

struct block_list block_list_view(const struct block_list *list)
{
    return (struct block_list){list->entries, list->begin, list->end, .is_view = true};
}

void block_list_release(struct job *job, const struct block_list *list,
                        const struct spill_block *block)
{
    if (list->is_view)
        return;
    if (block->slab)
        slab_release(block->slab);
    else
        scratch_release(job->spills.scratch, block_extent(job->spills.scratch, block));
}

void block_list_free(struct job *job, struct block_list *list)
{
    for (size_t at = list->begin; at < list->end && !list->is_view; at++)
        block_list_release(job, list, &list->entries[at]);
    free_entries(job, list);
    *list = (struct block_list){0};
}

faro_status block_list_reserve(struct job *job, struct block_list *list, size_t more)
{
    if (list->end + more <= list->capacity)
        return FARO_OK;
    return reallocate(job, list, 0, more + block_list_length(list) / 2);
}

static unsigned level_of(const struct spill_block *block)
{
    return block->kind < BLOCK_PAGE ? 0 : block->kind - BLOCK_PAGE + 1;
}

/*
 * Whether the next PAGE_ENTRIES can become a page. All must be on a disk, and none may have a
 * higher level than the first and the last, or the tree of pages would grow deep.
 */
static bool makes_page(const struct spill_block *entries)
{
    unsigned level = level_of(entries);
    for (size_t i = PAGE_ENTRIES; i--;)
        if (level_of(&entries[i]) > level || !block_is_on_disk(&entries[i]))
            return false;
    return level_of(&entries[PAGE_ENTRIES - 1]) == level && BLOCK_PAGE + level < BLOCK_KINDS;
}

/* Each block in a page takes its own reference to its extent, so that its slab can be freed. */
static faro_status write_page(struct worker *worker, const struct spill_block *entries,
                              struct spill_block *page)
{
    struct scratch *scratch = worker->job->spills.scratch;
    struct spill_block listed[PAGE_ENTRIES];
    struct spill_writer *writer;
    for (size_t i = 0; i < PAGE_ENTRIES; i++)
        listed[i] = block_without_slab(&entries[i]);
    TRY(spill_writer_get(worker, &writer));
    TRY(spill_writer_put(writer, &(struct bytes){(const uint8_t *)listed, sizeof listed}, 1, true,
                         page));
    page->kind = BLOCK_PAGE + level_of(entries);
    for (size_t i = 0; i < PAGE_ENTRIES; i++) {
        if (!entries[i].slab)
            continue;
        scratch_retain(scratch, block_extent(scratch, &listed[i]));
        slab_release(entries[i].slab);
    }
    return FARO_OK;
}

faro_status block_list_compact(struct worker *worker, struct block_list *list, bool thorough)
{
    if (block_list_length(list) < (thorough ? 1 : MAX(list->compact_at, 4 * PAGE_ENTRIES)))
        return FARO_OK;
    faro_status status = FARO_OK;
    size_t kept = list->begin;
    for (size_t at = list->begin; at < list->end; kept++) {
        struct spill_block entry = list->entries[at], page;
        bool paged = !status && at + PAGE_ENTRIES <= list->end && makes_page(&list->entries[at]) &&
                     !(status = write_page(worker, &list->entries[at], &page));
        list->entries[kept] = paged ? page : entry;
        at += paged ? PAGE_ENTRIES : 1;
    }
    list->end = kept;
    size_t length = block_list_length(list);
    list->compact_at = length + length / 2;
    bool shrinks = !status && list->capacity > length + (thorough ? 0 : length);
    return shrinks ? reallocate(worker->job, list, 0, 0) : status;
}

faro_status block_list_expand(struct job *job, struct block_list *list, const struct records *page)
{
    if (!list->capacity || list->begin < PAGE_ENTRIES)
        TRY(reallocate(job, list, PAGE_ENTRIES, 0));
    list->begin -= PAGE_ENTRIES;
    memcpy(list->entries + list->begin, page->values, PAGE_ENTRIES * sizeof *list->entries);
    return FARO_OK;
}

static faro_status load_and_release(struct worker *worker, const struct block_list *list,
                                    const struct spill_block *block, struct region *buffer,
                                    struct records *records)
{
    faro_status status = spill_load(worker, block, buffer, records);
    block_list_release(worker->job, list, block);
    return status;
}

faro_status block_list_take(struct worker *worker, struct block_list *list, struct region *buffer,
                            struct spill_block *block)
{
    while ((*block = list->entries[list->begin++]).kind >= BLOCK_PAGE) {
        struct records page;
        TRY(load_and_release(worker, list, block, buffer, &page));
        TRY(block_list_expand(worker->job, list, &page));
    }
    return FARO_OK;
}

faro_status block_list_read(struct worker *worker, struct block_list *list, struct region *buffer,
                            struct records *records)
{
    struct spill_block block;
    TRY(block_list_take(worker, list, buffer, &block));
    return load_and_release(worker, list, &block, buffer, records);
}
