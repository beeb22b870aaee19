/* Joins rows with the tables of the other side, or one pair of spilled partitions. */
#ifndef OPS_JOIN_PROBE_H
#define OPS_JOIN_PROBE_H

#include "ops/join/emit.h"
#include "ops/join/spilled_rows.h"

#define PROBE_GROUP 512 /* keys looked up at once, enough to hide the first misses */

/* One key's lookup. */
struct table_probe {
    const struct join_table *table;
    uint64_t hash;
    uint32_t ordinal;       /* of the key */
    _Atomic uint32_t *slot; /* private: how far the search has come */
};

/* Moves spilled rows into a table at `memory`, which is spilled_rows_table_bytes() long. */
faro_status probe_build(const struct join *join, struct worker *worker,
                        struct spilled_rows *spilled, uint64_t salt, uint8_t *memory,
                        struct join_table *table);
/* Looks up some of `side`'s rows, and emits what comes of them. */
faro_status probe_rows(struct emitter *emitter, enum join_side side, const struct records *rows,
                       struct table_probe *probes, size_t count);
/* Emits the rows of `side`'s table that come out alone, once all probing is over. */
faro_status probe_sweep(struct emitter *emitter, enum join_side side,
                        const struct join_table *table);

/* All three, on one worker. It uses up the spills, and grows `memory` for the table of `build`. */
faro_status probe_spilled(struct emitter *emitter, struct spilled_rows *spilled[2],
                          enum join_side build, uint64_t salt, struct region *memory);

/* Whether probe_sweep() has anything to do. */
static inline bool probe_needs_sweep(const struct join *join, enum join_side side)
{
    return join->alone[side][false] || join->alone[side][true];
}

#endif
