/*
 * The merge's bookkeeping: which blocks are loaded, and where the next slice ends. It does no I/O
 * and takes no lock; merge.c holds one around every call that changes the window.
 *
 * Each run has a cursor in its current block, and a fence a short stride beyond. The cursor with
 * the lowest fence takes its stride, and the last record taken becomes the bound. Once enough is
 * taken, the slice is cut. In every other run it ends between the cursor and its fence:
 *
 *     run 0   taken taken taken|bound . . fence
 *     run 1   taken . . . . |  . . . fence              | is where the slice is cut
 *     run 2   taken taken . . .|. fence
 *
 * So a slice is known without looking at more than a few records of each run, and no index of keys
 * is ever stored. Records compare by key and then by run, so a slice can end among equal keys.
 *
 * Looking at a record misses the cache, which is too slow for work that workers do in turn. So the
 * worker that loads a block notes how its fences begin, and the one that cuts a slice searches for
 * its ends after it has let go of the lock.
 */
#ifndef MERGE_MERGE_WINDOW_H
#define MERGE_MERGE_WINDOW_H

#include "spill/runs.h"

/* Enough for every fence in the largest usual block, unless memory keeps strides short. */
#define BLOCK_MARKS 32

/* A stride's size, and how its last key begins. Where that cannot tell the order, the records do.
 */
struct mark {
    uint64_t words[4];
    size_t stride_bytes;
};

/* A block in memory, held by its cursor and by each slice that may have a part of it. */
struct loaded_block {
    unsigned references;
    uint32_t begin; /* the first record that is in no slice yet */
    struct records records;
    uint32_t stride;
    bool loaded;
    struct loaded_block *next; /* among those ahead, the spent, or the free */
    size_t weight_bytes;       /* what it counts for in `held_bytes` */
    struct region buffer;
    struct mark marks[BLOCK_MARKS];
};

struct cursor {
    struct mark mark;
    struct loaded_block *current; /* NULL while the cursor starves, and after its run */
    struct loaded_block *spent;   /* taken to their ends but not yet in a slice, latest first */
    uint32_t position, fence;
    uint32_t count, stride; /* the current block's, at hand */

    struct run *run;
    size_t blocks_claimed;
    struct loaded_block *ahead, *ahead_last; /* loaded or on their way, in order */
    unsigned ahead_count;
    bool exhausted; /* no block is left to claim */
    bool wanted;
    struct cursor *next_wanted;
};

/* A block's share of a slice ends from `end` to `most`, and after cut_search() at `end`. */
struct share {
    struct loaded_block *block;
    uint32_t end, most;
};

/* One slice, in the order of the runs. One more part is left for a fold. */
struct cut {
    size_t share_count;
    struct share *shares;
    size_t bound_share; /* which ends with the bound */

    size_t part_count, record_count;
    struct records *parts;
};

struct window {
    struct job *job;
    const struct order *order;
    bool whole_keys;
    size_t slice_bytes, slice_records, spent_max;
    unsigned depth; /* blocks to load ahead in each run; 0 for one, as late as will do */

    struct cursor *cursors;
    size_t cursor_count;
    struct cursor **heap; /* by fence */
    size_t heap_count;
    size_t starving;                           /* cursors that lack a block and whose runs go on */
    struct cursor *wanted_first, *wanted_last; /* in need of a block, the starving ones first */

    size_t taken_bytes, taken_records, spent_count;
    const struct loaded_block *bound_block; /* the bound ends what has been taken of it */

    size_t held_bytes;
    struct loaded_block *free_blocks;
};

/* The first two groups of fields are set. Every cursor begins starving. */
void window_start(struct window *window);
void window_free(struct window *window);

/* Takes strides until a slice is due, which it says, or a cursor starves. */
bool window_advance(struct window *window);
/* Ends the slice at the bound. Something has been taken. */
void window_cut(struct window *window, struct cut *cut);
/* Needs no lock. */
void cut_search(const struct window *window, struct cut *cut);
/* Makes the parts, which may be none. Cuts take turns at this, in the order they were made. */
void cut_make_parts(struct cut *cut);
void window_release(struct window *window, struct cut *cut);

/* Takes the first wanted cursor off the list, and gives it an empty block to load. */
faro_status window_claim(struct window *window, size_t weight_bytes, struct loaded_block **block);
/* Sets the fences of a block that has its records. Needs no lock. */
void loaded_block_mark(const struct window *window, struct loaded_block *block);
/* Hands over a marked block; they may come in any order. One without records ends the run. */
void window_deliver(struct window *window, struct cursor *cursor, struct loaded_block *block);

#endif
