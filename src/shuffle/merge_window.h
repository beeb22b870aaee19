/*
 * The merge's bookkeeping: which blocks are loaded, and where the next slice ends. It does no I/O
 * and takes no lock; merge.c holds one around every call.
 *
 * Each run has a cursor in its current block, and a fence a short stride beyond. The cursor with
 * the lowest fence takes its stride, and the last record taken becomes the bound. Once enough is
 * taken, every other cursor takes what it has up to the bound, which lies before its fence:
 *
 *     run 0   taken taken taken|bound . . fence
 *     run 1   taken . . . . |  . . . fence              | is where the slice is cut
 *     run 2   taken taken . . .|. fence
 *
 * So a slice is known without looking at more than a few records of each run, and no index of keys
 * is ever stored. Records compare by key and then by run, so a slice can end among equal keys.
 */
#ifndef SHUFFLE_MERGE_WINDOW_H
#define SHUFFLE_MERGE_WINDOW_H

#include "shuffle/runs.h"

/* A block in memory, held by its cursor and by each slice that has a part of it. */
struct held {
    struct region buffer;
    struct records records;
    size_t weight_bytes; /* what it counts for in `held_bytes` */
    uint32_t begin;      /* the first record that is in no slice yet */
    unsigned references;
    struct held *next; /* among the spent, or the free */
};

struct cursor {
    struct run *run;
    size_t blocks_claimed;
    bool loading, ended, wanted;
    struct held *spent;   /* taken to their ends but not yet in a slice, latest first */
    struct held *current; /* NULL while the cursor starves, and after its run */
    struct held *ahead;
    uint32_t position, fence, stride;
    struct cursor *next_wanted;
};

/* The parts of one slice, in the order of their runs. One more part is left for a fold. */
struct cut {
    size_t part_count, record_count;
    struct records *parts;
    struct held **blocks;
};

struct window {
    struct faro_engine *engine;
    const struct order *order;
    bool whole_keys;
    size_t slice_bytes, slice_records, spent_max;

    struct cursor *cursors;
    size_t cursor_count;
    struct cursor **heap; /* by fence */
    size_t heap_count;
    size_t starving;                           /* cursors that lack a block and whose runs go on */
    struct cursor *wanted_first, *wanted_last; /* in need of a block, the starving ones first */

    size_t taken_bytes, taken_records, spent_count;
    struct cursor *bound_cursor;
    const struct records *bound_block;
    uint32_t bound_at;

    size_t held_bytes;
    struct held *free_blocks;
};

/* The first two groups of fields are set. Every cursor begins starving. */
void window_start(struct window *window);
void window_free(struct window *window);

/* Takes strides until a slice is due, which it says, or a cursor starves. */
bool window_advance(struct window *window);
/* Ends the slice at the bound. Something has been taken. */
void window_cut(struct window *window, struct cut *cut);
void window_release(struct window *window, struct cut *cut);

/* Takes the first wanted cursor off the list, and gives it an empty block to load. */
faro_status window_claim(struct window *window, size_t weight_bytes, struct held **block);
/* Hands over the loaded block. One without records ends the run. */
void window_deliver(struct window *window, struct cursor *cursor, struct held *block);

#endif
