/*
 * The merge's bookkeeping: which blocks are loaded, and where the next slice ends. merge_pass.c
 * holds a lock around every call that changes the window.
 *
 * Each run has a cursor in its current block, and a fence some way ahead. The cursor with the
 * lowest fence moves up to it, and the last record that it passed becomes the bound. Once enough
 * has been passed, the slice is cut. In every other run it ends between the cursor and its fence:
 *
 *     run 0   passed passed passed|bound . . fence
 *     run 1   passed . . . .  |  . . . fence              | is where the slice is cut
 *     run 2   passed passed . . . .|. fence
 *
 * Records compare by key and then by run, so a slice can end among equal keys.
 *
 * A block has a fence at its end, and one where its run's next block should be asked for. The
 * others are a random sample of its records, from which the slice's size is estimated. So the work
 * under the lock is a few steps for each block, however many runs there are. The worker that loads
 * a block notes how its fences' keys begin, and the rest is done after the cut (merge/merge_cut.h).
 */
#ifndef MERGE_MERGE_WINDOW_H
#define MERGE_MERGE_WINDOW_H

#include <sys/queue.h>

#include "merge/merge_cut.h"

struct cursor {
    struct fence fence;
    struct loaded_block *current; /* NULL while it waits for a block (starves), and at the end */
    const struct fence *next_fence;
    /* Comparing with a head may read megabytes, so the last result is kept. */
    uint64_t fence_number, compared_number;
    int compared_sign;

    struct run *run;
    struct loaded_block *ahead, *ahead_last; /* loaded or on their way, in order */
    struct loaded_block *head;               /* of a large record whose turn has come */
    unsigned ahead_count;
    bool exhausted; /* no block is left to claim */
    bool blocked;   /* no block may be claimed, because a page or a large record comes first */
    bool wanted;
    TAILQ_ENTRY(cursor) link;
};

struct window {
    struct job *job;
    const struct order *order;
    bool defers_large; /* a large record is loaded only when its turn comes */
    size_t slice_bytes, slice_records, spent_max;
    unsigned depth;           /* blocks to load ahead in each run; 0 for one, as late as will do */
    double prefetch_fraction; /* how much of a block is left when the next is asked for */

    struct cursor *cursors;
    struct run_range *ranges; /* what the next cut has of each run */
    size_t cursor_count;
    struct cursor **heap; /* by fence */

    struct worker *worker; /* who has the lock; it reads pieces when two heads tie */
    struct failure failure;
    size_t heap_count;
    size_t starving;             /* cursors that lack a block and whose runs go on */
    TAILQ_HEAD(, cursor) wanted; /* in need of a block, the starving ones first */

    size_t taken_bytes, taken_records, spent_count;
    struct bound bound; /* it has no block until something has been passed */
    uint64_t cuts, fences, random;

    size_t held_bytes;
    struct region large_buffer; /* of the last deferred record, reused to avoid page faults */
    struct loaded_block *free_blocks, *all_blocks;
};

/* The first two groups of fields are set. Every cursor begins starving. */
void window_start(struct window *window);
void window_free(struct window *window);

/* Moves cursors until a slice is due, which it says, or one of them starves. */
bool window_advance(struct window *window);
/* Ends the slice at the bound, which there is. */
void window_cut(struct window *window, struct cut *cut);
/* Takes back the blocks that cut_release() gave. */
void window_recycle(struct window *window, struct loaded_block *blocks);

/* The memory that the first wanted cursor's next load needs. */
size_t window_wanted_bytes(const struct window *window);
/*
 * Takes that cursor off the list, and gives the block to load. *entry, if it has a size, has been
 * taken from the run's spill. Otherwise the run is a stream, or the block is a head to complete.
 */
faro_status window_claim(struct window *window, struct loaded_block **block,
                         struct spill_block *entry);
/* Sets the fences of a block that has its records. Needs no lock. */
void window_set_fences(const struct window *window, struct loaded_block *block);
/* Hands over such a block; they may come in any order. One without records ends a stream. */
void window_deliver(struct window *window, struct cursor *cursor, struct loaded_block *block);

#endif
