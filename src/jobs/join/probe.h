/* Joins rows with the tables of the other side, and one pair of piles with each other. */
#ifndef JOBS_JOIN_PROBE_H
#define JOBS_JOIN_PROBE_H

#include "jobs/join/emit.h"
#include "jobs/join/scatter.h"

/* Moves a pile's rows into a table at `memory`, which is pile_table_bytes() long. */
faro_status probe_build(const struct join *join, struct worker *worker, struct pile *pile,
                        uint64_t salt, uint8_t *memory, struct join_table *table);
/* Looks up a group of `side`'s rows, and emits what comes of them. */
faro_status probe_group(struct emitter *emitter, enum join_side side, const struct records *rows,
                        struct table_probe *probes, size_t count);
/* Emits the rows of `side`'s table that come out alone, once all probing is over. */
faro_status probe_sweep(struct emitter *emitter, enum join_side side,
                        const struct join_table *table);

/* All three, on one worker. It uses up the piles, and grows `memory` for the table of `build`. */
faro_status probe_piles(struct emitter *emitter, struct pile *piles[2], enum join_side build,
                        uint64_t salt, struct region *memory);

/* Whether probe_sweep() has anything to do. */
static inline bool probe_needs_sweep(const struct join *join, enum join_side side)
{
    return join->alone[side][false] || join->alone[side][true];
}

#endif
