/*
 * A spill's blocks, in order. They are added at the back and taken from the front.
 *
 * A long list keeps most of itself in the spill: a stretch of entries is written as a block of its
 * own, a page, and one entry stands for it. Pages are listed in pages in turn, so a list's memory
 * grows with the logarithm of its length.
 */
#ifndef SPILL_BLOCK_LIST_H
#define SPILL_BLOCK_LIST_H

#include "runtime/worker.h"
#include "spill/spill_block.h"

#define PAGE_ENTRIES 32

/* All zeroes is an empty list. */
struct block_list {
    struct spill_block *entries;
    size_t begin, end;
    size_t capacity;   /* 0 if `entries` is another list's */
    size_t compact_at; /* the length at which it is next worth looking for stretches */
    bool is_view;
};

static inline size_t block_list_length(const struct block_list *list)
{
    return list->end - list->begin;
}

/* A view reads the same blocks, and releases none. `list` must not change meanwhile. */
struct block_list block_list_view(const struct block_list *list);
/* The blocks in a page that was never read are released when the job closes. */
void block_list_free(struct job *job, struct block_list *list);

/* Makes room for `more` entries at `end`. */
faro_status block_list_reserve(struct job *job, struct block_list *list, size_t more);
/* Writes pages of the blocks that have reached a disk. Unless `thorough`, it may wait for more. */
faro_status block_list_compact(struct worker *worker, struct block_list *list, bool thorough);

/* Puts the entries of a page, which was the last one taken, at the front. */
faro_status block_list_expand(struct job *job, struct block_list *list, const struct records *page);
/* Takes the next entry that is not a page, reading pages into `buffer`. There must be one. */
faro_status block_list_take(struct worker *worker, struct block_list *list, struct region *buffer,
                            struct spill_block *block);
/* Gives up the space of a block that was taken from `list`. Safe from any thread. */
void block_list_release(struct job *job, const struct block_list *list,
                        const struct spill_block *block);
/* Takes, loads and releases the next block. */
faro_status block_list_read(struct worker *worker, struct block_list *list, struct region *buffer,
                            struct records *records);

#endif
