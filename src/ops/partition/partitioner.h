/* The partitioners: by hash, by range, by value and in rotation. */
#ifndef OPS_PARTITION_PARTITIONER_H
#define OPS_PARTITION_PARTITIONER_H

#include "ops/partition/state.h"

/* One worker's. Set the first two fields and zero the rest. */
struct assigner {
    struct partition *partition;
    struct worker *worker;
    struct region known_values;
};

/*
 * Sets partitions[i] for each record. `serial` is the first one's number in the whole input. After
 * a failure *done is the bad record's ordinal.
 */
faro_status assign_partitions(struct assigner *assigner, const struct records *records,
                              uint64_t serial, uint32_t *partitions, uint32_t *done);
/* Offers the records' keys to the sample for range bounds. *done is as above. */
faro_status sample_keys(struct assigner *assigner, const struct records *records,
                        struct position first, uint32_t *done);

#endif
