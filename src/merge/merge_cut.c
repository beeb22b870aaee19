#include "merge/merge_cut.h"

#include <stdlib.h>

faro_status cut_open(struct cut *cut, const struct runs *runs, size_t spent_max)
{
    *cut = (struct cut){
        .runs = runs,
        .ranges = calloc(runs->count + 1, sizeof *cut->ranges),
        .ends = calloc(runs->count + 1, sizeof *cut->ends),
        .parts = calloc(runs->count + spent_max + 1, sizeof *cut->parts),
    };
    return cut->ranges && cut->ends && cut->parts ? FARO_OK : fail_memory();
}

void cut_close(struct cut *cut)
{
    free(cut->ranges);
    free(cut->ends);
    free(cut->parts);
}

/* With presorted input most runs have nothing to give, so the first look is at the start. */
static uint32_t probe_of(const struct run_range *range, bool first)
{
    return first ? range->end : range->end + (range->most - range->end) / 2;
}

static void prefetch_probe(const struct run_range *range, bool first)
{
    const struct records *records = &range->current->records;
    uint32_t at = probe_of(range, first);
    __builtin_prefetch(records->key_at ? records->keys + records->key_at[at]
                                       : records->values + records->value_at[at]);
}

/* Binary searches, one step in each at a time, so that their cache misses overlap. */
static void search_together(const struct cut *cut, struct run_range **open, size_t count)
{
    const struct run_range *bound_range = &cut->ranges[cut->bound.run];
    for (bool first = true; count; first = false) {
        for (size_t i = 0; i < count; i++)
            prefetch_probe(open[i], first);
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            struct run_range *range = open[left] = open[i];
            uint32_t at = probe_of(range, first);
            int limit = cut->runs->fold.enabled || range < bound_range ? 1 : 0;
            bool within = order_compare(&cut->runs->order, &range->current->records, at,
                                        &cut->bound.block->records, cut->bound.end - 1) < limit;
            range->end = within ? at + 1 : range->end;
            range->most = within ? range->most : at;
            left += range->end < range->most;
        }
        count = left;
    }
}

void cut_search(struct cut *cut)
{
    struct run_range *open[64];
    size_t count = 0;
    for (size_t run = 0; run < cut->runs->count; run++) {
        if (cut->ranges[run].current && run != cut->bound.run)
            open[count++] = &cut->ranges[run];
        if (count == COUNT_OF(open) || run + 1 == cut->runs->count) {
            search_together(cut, open, count);
            count = 0;
        }
    }
    for (size_t run = 0; run < cut->runs->count; run++)
        cut->ends[run] = cut->ranges[run].end;
}

static uint32_t begin_in(const struct cut *cut, size_t run, const struct loaded_block *block)
{
    return block->first_cut < cut->number ? cut->ends[run] : 0;
}

bool cut_exchange_ends(struct cut *cut, uint32_t **ends)
{
    uint32_t *earlier = *ends;
    *ends = cut->ends;
    cut->ends = earlier;
    return begin_in(cut, cut->bound.run, cut->bound.block) < cut->bound.end;
}

static void add_part(struct cut *cut, size_t run, const struct loaded_block *block, uint32_t end)
{
    uint32_t begin = begin_in(cut, run, block);
    if (begin >= end)
        return;
    cut->parts[cut->part_count++] = records_range(&block->records, begin, end);
    cut->record_count += end - begin;
}

void cut_make_parts(struct cut *cut)
{
    cut->part_count = cut->record_count = 0;
    for (size_t run = 0; run < cut->runs->count; run++) {
        struct run_range *range = &cut->ranges[run];
        size_t first = cut->part_count;
        for (const struct loaded_block *block = range->spent; block; block = block->next)
            add_part(cut, run, block, block->records.count);
        for (size_t low = first, high = cut->part_count; low + 1 < high; low++) {
            struct records part = cut->parts[--high];
            cut->parts[high] = cut->parts[low];
            cut->parts[low] = part;
        }
        if (range->current)
            add_part(cut, run, range->current, range->end);
    }
}

static void release(const struct cut *cut, struct loaded_block *block, struct loaded_block **freed)
{
    if (--block->references)
        return;
    if (!block->was_deferred)
        region_shrink(&block->buffer, spill_load_bytes(cut->runs->job));
    block->next = *freed;
    *freed = block;
}

struct loaded_block *cut_release(struct cut *cut)
{
    struct loaded_block *freed = NULL;
    for (size_t run = 0; run < cut->runs->count; run++) {
        for (struct loaded_block *block = cut->ranges[run].spent, *next; block; block = next) {
            next = block->next;
            release(cut, block, &freed);
        }
        if (cut->ranges[run].current)
            release(cut, cut->ranges[run].current, &freed);
    }
    cut->bound.block = NULL;
    return freed;
}
