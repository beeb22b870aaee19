/* Copies selected values into a buffer, prefetching ahead. */
#ifndef SORT_GATHER_H
#define SORT_GATHER_H

#include "sort/entry.h"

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

#endif
