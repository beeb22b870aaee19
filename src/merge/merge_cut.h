/*
 * A cut: the parts of the loaded blocks that make one slice. The window (merge/merge_window.h) says
 * only between which two records it ends in each run. Everything here is done without its lock.
 *
 *     window_cut(); cut_search(); in the cuts' order { cut_exchange_ends() }; cut_make_parts();
 *     cut_release()
 */
#ifndef MERGE_MERGE_CUT_H
#define MERGE_MERGE_CUT_H

#include "spill/runs.h"

#define BLOCK_FENCES 12

/* A position in a block, with the first bytes of the key before it. On a tie, compare records. */
struct fence {
    uint64_t words[4];
    uint32_t end;
    bool is_sample;
};

/* A block in memory. It is held by every cut that is made while its cursor is in it. */
struct loaded_block {
    /* Each of those cuts subtracts one. Their count is added when the cursor leaves the block. */
    _Atomic int64_t references;
    uint64_t first_cut;
    struct records records;
    struct loaded_block *next; /* among those ahead, the spent, or the free */

    /* Only merge_window.c uses these. */
    enum block_kind kind; /* a head that has been completed is BLOCK_RECORDS */
    bool loaded, blocks_cursor, was_deferred;
    uint32_t want_at, random;
    double prefetch_fraction;
    size_t sample_records, sample_bytes; /* that each sample stands for */
    size_t weight_bytes;                 /* what it counts for in `held_bytes` */
    size_t whole_bytes;                  /* of a head's record */

    struct region buffer;
    struct region larger; /* optional: takes the place of `buffer` when a head is completed */
    struct loaded_block *next_of_all;
    struct fence fences[BLOCK_FENCES];
};

/* What a cut has of one run. In `current` it ends from `end` to `most`, until it is searched. */
struct run_range {
    struct loaded_block *spent; /* blocks that the cut reaches the end of, the latest first */
    struct loaded_block *current;
    uint32_t end, most;
};

/* A slice's last record is the one before `end`. */
struct bound {
    const struct loaded_block *block;
    size_t run;
    uint32_t end;
};

struct cut {
    const struct runs *runs;
    uint64_t number;
    struct bound bound; /* without a block once the cut is released */
    struct run_range *ranges;
    uint32_t *ends; /* in each run: this cut's, and after the exchange, those of the one before */

    size_t part_count, record_count;
    struct records *parts; /* in the order of the runs, with room for a fold's */
};

#define CUT_BYTES_PER_RUN (sizeof(struct run_range) + sizeof(uint32_t) + 2 * sizeof(struct records))

/* `spent_max` is the most spent blocks that a cut may have. Close it after a failure too. */
faro_status cut_open(struct cut *cut, const struct runs *runs, size_t spent_max);
void cut_close(struct cut *cut);

void cut_search(struct cut *cut);
/* Swaps `ends` with the last cut's. False if that one had all its records, as when runs fold. */
bool cut_exchange_ends(struct cut *cut, uint32_t **ends);
void cut_make_parts(struct cut *cut);
/* Returns the blocks that no other cut has, as a list. */
struct loaded_block *cut_release(struct cut *cut);

#endif
