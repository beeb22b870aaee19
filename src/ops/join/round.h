/* A round of a hash join (ops/join/hash_join.h), and the passes that a team makes in it. */
#ifndef OPS_JOIN_ROUND_H
#define OPS_JOIN_ROUND_H

#include "ops/join/row_reader.h"
#include "ops/join/spilled_rows.h"

struct round {
    struct join *join;
    unsigned depth;
    uint64_t salt;
    uint32_t fanout; /* how many partitions go by hash; one more holds the hot key */
    struct row_source sources[2];
    enum join_side build;
    size_t long_bytes; /* of the longest row in its spills, or 0 if all fit in usual blocks */

    bool has_hot_key;
    struct bytes hot_key;
    uint64_t hot_key_hash;

    pthread_mutex_t mutex;
    struct spilled_rows *spilled[2]; /* by side, then by partition */
    struct join_table *tables;       /* by partition; those without slots are not there */
    struct region table_memory;
};

static inline uint32_t round_partitions(const struct round *round)
{
    return round->fanout + 1;
}

/* How many workers a pass can have, given the longest row that the round has met. */
unsigned round_workers(const struct round *round);
/* The memory for tables, given the same. */
size_t round_table_bytes(const struct round *round);

/* Where a pass over an input stops short. */
struct pass_limits {
    uint64_t input_bytes;
    uint64_t table_bytes; /* for this pass's rows */
    bool refuse;          /* exceeding `table_bytes` is an error: a forced broadcast */
};

#define PASS_UNLIMITED ((struct pass_limits){UINT64_MAX, UINT64_MAX, false})

/* Probes with the rows of `source` whose partitions have tables, and spills the others. */
faro_status round_read_rows(struct round *round, struct row_source *source,
                            struct pass_limits limits);
/* Makes tables of as many of the build side's partitions as fit in `memory_bytes`. */
faro_status round_build(struct round *round, uint64_t memory_bytes);
/* Emits the tables' rows that come out alone, and frees the tables. */
faro_status round_sweep(struct round *round);

#endif
