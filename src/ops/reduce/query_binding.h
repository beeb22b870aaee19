/* Binds a reduce job's key and aggregates to its input, and names the columns of its rows. */
#ifndef OPS_REDUCE_QUERY_BINDING_H
#define OPS_REDUCE_QUERY_BINDING_H

#include "ops/reduce/query.h"

/* Close it even after a failure. */
faro_status query_open(struct query *query, const struct input *input,
                       const struct query_request *request);
void query_close(struct query *query);

#endif
