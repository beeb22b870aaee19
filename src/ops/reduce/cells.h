/* Reads a record's cells as its aggregates need them. All bad cells are found here. */
#ifndef OPS_REDUCE_CELLS_H
#define OPS_REDUCE_CELLS_H

#include "ops/reduce/query.h"
#include "runtime/worker.h"

/* Set the first two fields, and the budget of `keys`. */
struct cell_reader {
    const struct query *query;
    struct worker *worker;
    struct key_buffer keys; /* of the aggregates' columns */
};

/* Adds the packed items of one record to the partial value of `out`. */
faro_status cells_pack_items(struct cell_reader *reader, const struct field *fields,
                             struct position position, struct record_buffer *out);
/* Appends a tally for each series that the record has a value in. Slack follows `group`. */
faro_status cells_add_tallies(struct cell_reader *reader, const struct field *fields,
                              struct bytes group, struct record_buffer *out);

#endif
