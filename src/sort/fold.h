/* Leaves one record for each key of a sorted selection. */
#ifndef SORT_FOLD_H
#define SORT_FOLD_H

#include "base/record_buffer.h"
#include "sort/order.h"

/*
 * Appends to `out` one record that stands for `group`: two or more records with one key, in input
 * order. Must be associative, as it runs on every batch and again in every merge, on any thread.
 */
typedef faro_status fold_combine_fn(void *context, const struct selection *group,
                                    struct record_buffer *out);

struct fold {
    bool enabled;
    fold_combine_fn *combine; /* NULL keeps a key's first record */
    void *context;
};

/*
 * Rewrites `entries`, whose ties are marked, and *count in place. Combined records go to `out`,
 * which is cleared first and becomes parts[spare_part].
 */
faro_status fold_entries(const struct fold *fold, struct records *parts, uint32_t spare_part,
                         uint64_t *entries, size_t *count, struct record_buffer *out);

#endif
