/*
 * Which parts of a scratch file are in use. The file is divided into chunks, and a chunk counts the
 * references to the extents in it, so nothing is kept in memory for an extent itself. Chunks far
 * into a file are larger, which makes the table grow with the logarithm of the file's size.
 *
 * It does no I/O and takes no lock.
 */
#ifndef IO_SCRATCH_CHUNKS_H
#define IO_SCRATCH_CHUNKS_H

#include "base/status.h"

/* The chunk size doubles after every so many chunks, and at first after twice as many. */
#define CHUNKS_PER_SIZE 8192

struct scratch_chunk {
    struct scratch_user *user; /* NULL while it is free */
    uint32_t references;
    uint32_t link; /* in use: its place among the user's open chunks; free: see `free_list` */
};

/* Set the first two fields and zero the rest. */
struct chunk_table {
    size_t smallest_bytes;
    uint64_t first_offset;
    struct scratch_chunk *list;
    uint32_t count, capacity;
    uint32_t free_list; /* a chunk's index plus one, continued in each `link`; 0 ends it */
};

uint32_t chunk_at(const struct chunk_table *table, uint64_t offset);
uint64_t chunk_offset(const struct chunk_table *table, uint32_t index);

/* Gives a chunk that has been freed, or else one at the end of the file. */
faro_status chunk_take(struct chunk_table *table, uint32_t *index);
void chunk_free(struct chunk_table *table, uint32_t index);
/* Never again gives a chunk that begins before `offset`. Returns where the next one begins. */
uint64_t chunk_table_skip(struct chunk_table *table, uint64_t offset);

#endif
