/* What a partitioning is asked for, and what its workers share. */
#ifndef OPS_PARTITION_STATE_H
#define OPS_PARTITION_STATE_H

#include "ops/operator.h"
#include "ops/partition/ranges.h"
#include "spill/runs.h"

struct partition {
    enum partitioner partitioner;
    uint64_t count;      /* 0 for PARTITIONER_VALUE */
    const char *sort_by; /* NULL keeps the input order */
    bool files;          /* plain files in place of map outputs; always, for PARTITIONER_VALUE */

    /* Set by the operator. */
    struct job *job;
    struct input *input;
    struct sink *sink;
    struct conversion *conversion; /* or NULL */
    struct key_spec *sort_key;     /* or NULL */
    struct ranges ranges;
    struct runs kept_input; /* between the two passes of ranges, if it cannot be read again */

    bool appends; /* batches may go straight onto the plain files */
    bool cuts;    /* the files are cut into shards, so runs must keep single records */
    bool merges;  /* every batch is expected to be deferred */
    /* A reader could not rebuild the sort key to merge several maps, so there must be only one. */
    bool makes_one_map;
    struct runs deferred;
    /*
     * Taken in input order. In its turn, a batch for plain files gets a ticket or sets `deferring`.
     */
    struct turn turn;
    uint64_t tickets;
    bool deferring;
};

#endif
