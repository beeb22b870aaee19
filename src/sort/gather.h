/* Copies selected values into a buffer, prefetching ahead. */
#ifndef SORT_GATHER_H
#define SORT_GATHER_H

#include "sort/entry.h"

#define GATHER_OFFSETS_AHEAD 32
#define GATHER_BYTES_AHEAD 16

/* How far a selection has been copied. Starts as zeroes. */
struct gather {
    size_t index;  /* the selection's count, when done */
    size_t within; /* bytes of that value that are already out */
};

/*
 * Fills `out`, which is followed by SLACK_BYTES, cutting the last value if need be. Returns the
 * bytes written: `capacity`, unless the selection ended.
 */
size_t gather_values(const struct selection *selection, struct gather *progress, uint8_t *out,
                     size_t capacity);
/* The same, stopping at index `end` but prefetching beyond it, for a run of short segments. */
size_t gather_values_until(const struct selection *selection, size_t end, struct gather *progress,
                           uint8_t *out, size_t capacity);

/*
 * For a loop that copies record `index` now. A record is two dependent loads away, so its offsets
 * are fetched first, and its bytes once those have had time to arrive.
 */
static ALWAYS_INLINE void gather_prefetch(const struct selection *selection, size_t index,
                                          bool with_keys)
{
    if (UNLIKELY(index + GATHER_OFFSETS_AHEAD >= selection->count))
        return;
    uint64_t far = selection->entries[index + GATHER_OFFSETS_AHEAD];
    const struct records *part = &selection->parts[entry_part(far)];
    __builtin_prefetch(part->value_at + entry_ordinal(far));
    struct bytes near = selection_value(selection, index + GATHER_BYTES_AHEAD);
    __builtin_prefetch(near.data);
    __builtin_prefetch(near.data + 63);
    __builtin_prefetch(near.data + near.size);
    if (with_keys && part->key_at) {
        __builtin_prefetch(part->key_at + entry_ordinal(far));
        const uint8_t *key = selection_key(selection, index + GATHER_BYTES_AHEAD).data;
        __builtin_prefetch(key);
        __builtin_prefetch(key + 31); /* a spill copies 32 bytes of any key */
    }
}

/* The same for a loop that reads only keys, of records that all have them. */
static ALWAYS_INLINE void gather_prefetch_key(const struct selection *selection, size_t index)
{
    if (UNLIKELY(index + GATHER_OFFSETS_AHEAD >= selection->count))
        return;
    uint64_t far = selection->entries[index + GATHER_OFFSETS_AHEAD];
    __builtin_prefetch(selection->parts[entry_part(far)].key_at + entry_ordinal(far));
    struct bytes near = selection_key(selection, index + GATHER_BYTES_AHEAD);
    __builtin_prefetch(near.data);
    __builtin_prefetch(near.data + near.size);
}

#endif
