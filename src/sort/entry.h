/*
 * Entries: the 8-byte words that move while the records stay where they were read.
 *
 *      63         40 39    26 25          0
 *     | partition   | part   | ordinal     |
 *                    \_____ pointer ______/
 *
 * The pointer is an ordinal in one of several `struct records`. A batch is part 0; a merge has a
 * part for each block that it draws on.
 */
#ifndef SORT_ENTRY_H
#define SORT_ENTRY_H

#include "base/records.h"

#define ENTRY_ORDINAL_BITS RECORDS_BITS
#define ENTRY_POINTER_BITS 40
#define PARTS_MAX ((uint32_t)1 << (ENTRY_POINTER_BITS - ENTRY_ORDINAL_BITS))
#define PARTITIONS_MAX ((uint32_t)1 << (64 - ENTRY_POINTER_BITS))

static inline uint64_t entry_make(uint32_t partition, uint32_t part, uint32_t ordinal)
{
    return (uint64_t)partition << ENTRY_POINTER_BITS | (uint64_t)part << ENTRY_ORDINAL_BITS |
           ordinal;
}

static inline uint32_t entry_partition(uint64_t entry)
{
    return entry >> ENTRY_POINTER_BITS;
}

static inline uint32_t entry_part(uint64_t entry)
{
    return (entry >> ENTRY_ORDINAL_BITS) & (PARTS_MAX - 1);
}

static inline uint32_t entry_ordinal(uint64_t entry)
{
    return entry & (RECORDS_MAX - 1);
}

/* Records in the order of their entries. */
struct selection {
    const struct records *parts;
    const uint64_t *entries;
    size_t count;
};

static inline struct bytes selection_value(const struct selection *selection, size_t index)
{
    uint64_t entry = selection->entries[index];
    return records_value(&selection->parts[entry_part(entry)], entry_ordinal(entry));
}

static inline struct bytes selection_key(const struct selection *selection, size_t index)
{
    uint64_t entry = selection->entries[index];
    return records_key(&selection->parts[entry_part(entry)], entry_ordinal(entry));
}

static inline struct selection selection_range(const struct selection *all, size_t begin,
                                               size_t end)
{
    return (struct selection){all->parts, all->entries + begin, end - begin};
}

#endif
