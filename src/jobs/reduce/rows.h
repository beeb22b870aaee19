/* Prints groups as rows in the query's `row_format`, through one worker's port. */
#ifndef JOBS_REDUCE_ROWS_H
#define JOBS_REDUCE_ROWS_H

#include "jobs/output.h"
#include "jobs/reduce/query.h"
#include "sort/table.h"

struct rows {
    struct port port;

    /* Private. */
    const struct query *query;
    struct budget *budget;
    struct region decoded;
    size_t frame_bytes; /* the most that a row takes, apart from its key and texts */
    bool quotes_numbers;
};

/* Writes the input's leading comments and, if it had a header, one for the rows. */
faro_status rows_write_top(const struct query *query, struct output *output);

/* `piece_bytes` is as for port_open(). Close it even after a failure. */
faro_status rows_open(struct rows *rows, const struct query *query, struct output *output,
                      struct worker *worker, size_t piece_bytes);
void rows_close(struct rows *rows);

/* Each partial must be the whole of its group. */
faro_status rows_write_partials(struct rows *rows, const struct selection *partials);
faro_status rows_write_table(struct rows *rows, const struct table *table);

#endif
