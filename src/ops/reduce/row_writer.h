/* Prints groups as rows in the query's `row_format`. */
#ifndef OPS_REDUCE_ROW_WRITER_H
#define OPS_REDUCE_ROW_WRITER_H

#include "ops/reduce/query.h"
#include "sink/sink_writer.h"
#include "sort/hash_table.h"

struct row_writer {
    const struct query *query;
    struct sink_writer *writer;
    size_t frame_bytes; /* the most that a row takes, apart from its key and texts */
    bool quotes_numbers;
};

struct row_writer rows_for(const struct query *query, struct sink_writer *writer);
faro_status rows_write_group(struct row_writer *rows, struct bytes key, void *state);

/* Makes the input's leading comments and, if it had a header, one for the rows, in `text`. */
faro_status rows_make_preamble(const struct query *query, struct region *text,
                               struct bytes *preamble);

/* Each partial must be the whole of its group. */
faro_status rows_write_partials(const struct query *query, const struct selection *partials,
                                struct sink_writer *writer);
faro_status rows_write_table(const struct query *query, const struct table *table,
                             struct sink_writer *writer);

#endif
