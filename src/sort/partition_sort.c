#include "sort/partition_sort.h"

/* Beyond this the counters, and the cache lines being filled, outgrow the second-level cache. */
#define DIGIT_BITS_MAX 12

static void sort_by_digit(const uint64_t *from, uint64_t *to, size_t count, unsigned shift,
                          unsigned bits)
{
    uint32_t next[1 << DIGIT_BITS_MAX];
    uint32_t mask = ((uint32_t)1 << bits) - 1;
    memset(next, 0, sizeof next[0] << bits);
    for (size_t i = 0; i < count; i++)
        next[(from[i] >> shift) & mask]++;
    for (uint32_t digit = 0, start = 0; digit <= mask; digit++) {
        uint32_t size = next[digit];
        next[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[next[(from[i] >> shift) & mask]++] = from[i];
}

uint64_t *partition_sort(uint64_t *entries, uint64_t *spare, size_t count, uint32_t partitions)
{
    unsigned bits = bit_width(partitions - 1);
    unsigned digit_bits = bits > DIGIT_BITS_MAX ? (bits + 1) / 2 : bits;
    for (unsigned done = 0; done < bits; done += digit_bits) {
        sort_by_digit(entries, spare, count, ENTRY_POINTER_BITS + done, digit_bits);
        uint64_t *sorted = spare;
        spare = entries;
        entries = sorted;
    }
    return entries;
}

size_t partition_end(const struct selection *sorted, size_t begin)
{
    /* Gallops, since partitions may hold one record or millions. */
    uint32_t partition = entry_partition(sorted->entries[begin]);
    size_t step = 1;
    while (begin + step < sorted->count &&
           entry_partition(sorted->entries[begin + step]) == partition) {
        begin += step;
        step *= 2;
    }
    for (step /= 2; step; step /= 2)
        if (begin + step < sorted->count &&
            entry_partition(sorted->entries[begin + step]) == partition)
            begin += step;
    return begin + 1;
}

struct selection partition_batch(const struct records *batch, const uint32_t *partitions,
                                 void *space)
{
    uint64_t *entries = space;
    uint32_t count = batch->count, highest = 0;
    for (uint32_t i = 0; i < count; i++) {
        entries[i] = entry_make(partitions[i], 0, i);
        highest |= partitions[i];
    }
    return (struct selection){batch, partition_sort(entries, entries + count, count, highest + 1),
                              count};
}

void entries_set_partitions(const struct selection *selection)
{
    uint64_t *entries = (uint64_t *)selection->entries;
    for (size_t i = 0; i < selection->count; i++)
        entries[i] |= entry_make(load_be32(selection_key(selection, i).data), 0, 0);
}
