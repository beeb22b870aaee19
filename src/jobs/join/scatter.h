/*
 * One worker's partitioning of rows into piles. Rows wait in an arena until there are enough to
 * give every pile a block that is worth reading, however small the batches in which they came.
 *
 *     scatter_open(); scatter_add() ...; scatter_finish(); scatter_close()
 */
#ifndef JOBS_JOIN_SCATTER_H
#define JOBS_JOIN_SCATTER_H

#include "jobs/join/table.h"
#include "shuffle/spill.h"

/* One side's rows in one partition. All zeroes is an empty pile. */
struct pile {
    struct spill spill;
    uint64_t row_bytes; /* as table_row_bytes() counts them */
};

static inline uint64_t pile_table_bytes(const struct pile *pile)
{
    return join_table_bytes(pile->spill.record_count, pile->row_bytes);
}

/* Moves the rows of `tail` to the end of `pile`. */
faro_status pile_splice(struct faro_engine *engine, struct pile *pile, struct pile *tail);
/* Frees the rows of `count` piles, and the array. Takes NULL. */
void piles_free(struct faro_engine *engine, struct pile *piles, uint32_t count);

struct scatter {
    struct worker *worker;
    struct pile *piles;
    uint32_t pile_count;
    size_t memory_bytes;
    struct arena waiting;
    struct region entries;
};

/* Call scatter_close() after a failure too. */
faro_status scatter_open(struct scatter *scatter, struct worker *worker, uint32_t pile_count,
                         size_t memory_bytes);
void scatter_close(struct scatter *scatter);

/* Each entry names a row, and its pile as the partition. */
faro_status scatter_add(struct scatter *scatter, const struct records *rows,
                        const uint64_t *entries, size_t count);
/* Moves all that was added to the ends of `piles`, which `mutex` guards. */
faro_status scatter_finish(struct scatter *scatter, struct pile *piles, pthread_mutex_t *mutex);

#endif
