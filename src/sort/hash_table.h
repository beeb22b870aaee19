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
#define TABLE_STRETCH 256

struct table {
    struct budget *budget;
    size_t memory_bytes;
    /* These two may be set after table_open(); the salt only while the table is empty. */
    size_t spare_bytes; /* that it may use beside `memory_bytes`, for as long as it takes to grow */
    uint64_t salt[2];

    struct region slots;
    size_t slot_bytes, slot_count;
    size_t count;   /* keys held */
    uint64_t finds; /* since it was last empty */

    /* Long keys and table_allocate(). Each chunk opens with the region of the one before it. */
    struct region chunk;
    size_t chunk_used, heap_bytes;
};

size_t table_slot_bytes(size_t state_bytes);

/* With a salt that nobody knows, no input can be made to collide. A table opens with its own. */
faro_status table_make_salt(uint64_t salt[static 2]);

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

typedef void table_combine_fn(const void *context, void *state, const void *other);

/*
 * Cuts the keys of `from` into `range_count` ranges by their hashes, and adds those of one range
 * to `table`, which grows as far as it must. A key that is there already has its states combined.
 *
 * Tables with one salt put a key in the same range. `table` must take only from such tables, have
 * another salt itself, and never be given to table_find(). It points into their memory.
 */
faro_status table_add_range(struct table *table, const struct table *from, size_t range,
                            size_t range_count, table_combine_fn *combine, const void *context);

#endif
