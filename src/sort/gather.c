#include "sort/gather.h"

/* Shorter stretches of neighbours are not worth looking for. */
#define STRETCH_MIN 32

/* How many entries from `index` on are neighbours in one part, if that is STRETCH_MIN or more. */
static size_t stretch_at(const struct selection *selection, size_t index, size_t most)
{
    const uint64_t *entries = selection->entries + index;
    if (most < STRETCH_MIN || entries[STRETCH_MIN - 1] != entries[0] + STRETCH_MIN - 1)
        return 0;
    size_t length = 1;
    while (length < most && entries[length] == entries[0] + length)
        length++;
    return length;
}

/* Copies whole values from *index on, for as long as they fit. */
static size_t gather_whole(struct selection selection, size_t end, size_t *index, uint8_t *out,
                           size_t capacity)
{
    size_t used = 0, at = *index;
    while (at < end) {
        size_t stretch = stretch_at(&selection, at, MIN(8 * STRETCH_MIN, end - at));
        if (stretch) {
            struct bytes first = selection_value(&selection, at);
            struct bytes last = selection_value(&selection, at + stretch - 1);
            size_t size = last.data + last.size - first.data;
            if (size <= capacity - used) {
                memcpy(out + used, first.data, size);
                used += size;
                at += stretch;
                continue;
            }
        }
        for (size_t stop = MIN(at + STRETCH_MIN, end); at < stop; at++) {
            gather_prefetch(&selection, at, false);
            struct bytes value = selection_value(&selection, at);
            if (UNLIKELY(value.size > capacity - used))
                goto full;
            copy_loosely(out + used, value.data, value.size);
            used += value.size;
        }
    }
full:
    *index = at;
    return used;
}

size_t gather_values_until(const struct selection *selection, size_t end, struct gather *progress,
                           uint8_t *out, size_t capacity)
{
    size_t used = 0;
    while (progress->index < end) {
        if (!progress->within) {
            used += gather_whole(*selection, end, &progress->index, out + used, capacity - used);
            if (progress->index == end)
                break;
        }
        struct bytes value = selection_value(selection, progress->index);
        size_t size = MIN(value.size - progress->within, capacity - used);
        memcpy(out + used, value.data + progress->within, size);
        used += size;
        progress->within += size;
        if (progress->within < value.size)
            break;
        *progress = (struct gather){.index = progress->index + 1};
    }
    return used;
}

size_t gather_values(const struct selection *selection, struct gather *progress, uint8_t *out,
                     size_t capacity)
{
    return gather_values_until(selection, selection->count, progress, out, capacity);
}
