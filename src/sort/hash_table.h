/*
 * The combiner's table: from a key to a state of fixed size, for one thread.
 *
 * It is open addressing with linear probing, and a slot holds both the state and, if it is short,
 * the key, so that a record costs one cache miss. Keys are looked up a stretch at a time, which
 * lets those misses overlap. An index into dense rows would be smaller, and would miss twice.
 *
 *     open, { find, and when that stops short: grow, or else { next }, clear }, close
 */
#ifndef SORT_HASH_TABLE_H
#define SORT_HASH_TABLE_H

#include "base/records.h"

/* The most keys in one table_find(): their slots all stay in the first-level cache. */
#define TABLE_STRETCH 128

struct table {
    struct budget *budget;
    size_t memory_bytes;
    uint64_t salt[2];

    struct region slots;
    size_t slot_bytes, slot_count;
    size_t count;   /* keys held */
    uint64_t finds; /* since it was last empty */

    /* Long keys and table_allocate(). Each chunk opens with the region of the one before it. */
    struct region chunk;
    size_t chunk_used, heap_bytes;
};

/* `state_bytes` is a multiple of 8. The table starts small and stays within `memory_bytes`. */
faro_status table_open(struct table *table, struct budget *budget, size_t state_bytes,
                       size_t memory_bytes);
/* Takes a zeroed table. */
void table_close(struct table *table);

/*
 * Finds or adds each key of `records`, at most TABLE_STRETCH, and points `states` at their states
 * until the table grows or is cleared. A new state is zeroes. *found falls short when the table is
 * full; an empty one takes a key of any size.
 */
faro_status table_find(struct table *table, const struct records *records, void **states,
                       uint32_t *found);
/* Unaligned memory for a state to point at, until the table is cleared. It helps to fill it. */
faro_status table_allocate(struct table *table, size_t size, uint8_t **data);

/* Makes room in a full table, if its memory allows. */
faro_status table_grow(struct table *table, bool *grown);
/*
 * Whether the keys of a full table have repeated so seldom that it would not pay its way even at
 * its largest.
 */
bool table_is_futile(const struct table *table);

/* Visits the keys in no set order; *cursor starts at 0. SLACK_BYTES after a key are readable. */
bool table_next(const struct table *table, size_t *cursor, struct bytes *key, void **state);
void table_clear(struct table *table);

#endif
