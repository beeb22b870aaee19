/*
 * A set of sorted runs, waiting for their merge.
 *
 * Workers add runs at the same time and in any order. Each comes with the position of its first
 * record, which settles ties between runs, so a run must be one unbroken stretch of the input
 * wherever ties matter.
 */
#ifndef SPILL_RUNS_H
#define SPILL_RUNS_H

#include "sort/fold.h"
#include "sort/key_sort.h"
#include "spill/spill.h"

/*
 * Gives the next records of a run that comes from elsewhere, or none at its end. They lie wholly in
 * `buffer`, which comes with spill_load_bytes() and grows only for a single larger record. Called
 * by any worker, one at a time.
 */
typedef faro_status run_read_fn(void *context, struct worker *worker, struct region *buffer,
                                struct records *records);

struct run {
    struct position position;
    uint64_t records; /* that runs_add() or runs_add_segments() was given */
    unsigned merges;  /* how often its records have been through a merge from a disk */
    bool is_short;    /* it was added while `makes_long_runs` was set */
    bool is_listed;   /* in a journal */
    struct spill spill;
    run_read_fn *read; /* in place of the spill */
    void *context;
};

/* Set the first group of fields and zero the rest. */
struct runs {
    struct job *job;
    struct order order;
    struct fold fold;
    bool to_disk;            /* as in struct spill */
    bool is_growing;         /* input is still coming: merges spill, and do not count as progress */
    bool makes_long_runs;    /* small runs are kept in memory, to be merged into long ones */
    bool prefers_short_runs; /* long runs are begun only when they are surely needed */
    unsigned max_open; /* the most `read` runs that may be under way at once; 0 for no limit */

    pthread_mutex_t mutex;
    struct run *list;
    size_t count, capacity;
    _Atomic uint64_t bytes; /* of all the spills */
};

/* The rest of PARTS_MAX is for a slice's further blocks, and for a fold. */
#define FAN_IN_MAX (PARTS_MAX / 4 * 3)

/* What a merge holds for each run: a block, and a page or two of its list. */
static inline size_t runs_resident_bytes(const struct job *job)
{
    return spill_load_bytes(job) + PAGE_BYTES + 3 * KIB;
}

/* How much more its largest record may need. */
static inline size_t run_oversize_bytes(const struct job *job, const struct run *run)
{
    return MAX(run->spill.largest_load_bytes, spill_load_bytes(job)) - spill_load_bytes(job);
}

/* How many runs of usual blocks one pass of a merge can take in `memory_bytes`. */
size_t runs_fan_in(const struct job *job, size_t memory_bytes);

/* An empty set with the same settings. */
struct runs runs_like(const struct runs *runs);
void runs_free(struct runs *runs);

/*
 * How much memory each of `workers` should give its next batch, KEY_SORT_BYTES a record included,
 * out of `memory_bytes` for them all. Batches stay within the processor's cache until the input
 * (0 or UINT64_MAX if unknown) proves so large that one merge could not take them all.
 */
size_t runs_batch_bytes(const struct runs *runs, size_t memory_bytes, unsigned workers,
                        uint64_t input_bytes);

/* Sorts and folds `batch` in the worker's space. *sorted uses `parts`, and lasts until the next. */
faro_status runs_sort(const struct runs *runs, struct worker *worker, const struct records *batch,
                      struct records parts[2], struct selection *sorted);
/* Sorts and folds `batch`, and copies it as one run. */
faro_status runs_add(struct runs *runs, struct worker *worker, const struct records *batch,
                     struct position position);
/* Copies runs_sort()'s result, perhaps filtered, as one run that stands for `records` of input. */
faro_status runs_add_sorted(struct runs *runs, struct worker *worker,
                            const struct selection *sorted, struct position position,
                            uint64_t records);
/* Copies a selection in partition order as one run: see spill_append_segments(). */
faro_status runs_add_segments(struct runs *runs, struct worker *worker,
                              const struct selection *selection, struct position position);
/* Takes over a run that is in order already, and folded if the set folds. Frees it on failure. */
faro_status runs_adopt(struct runs *runs, struct run *run);
/* How many of `workers` can each hold two of the largest blocks at once. */
unsigned runs_readers(const struct runs *runs, unsigned workers);
/* Moves the runs from `begin` up to `end` to the new set `taken`. No worker is adding any. */
faro_status runs_extract(struct runs *runs, size_t begin, size_t end, struct runs *taken);
/* Puts a run in the place of some that were extracted. */
void runs_put_back(struct runs *runs, size_t begin, const struct run *run);
/* Moves the earliest runs, one at least and about `bytes` in all, to the new set `front`. */
faro_status runs_take(struct runs *runs, uint64_t bytes, struct runs *front);

#endif
